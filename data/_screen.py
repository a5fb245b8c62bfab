"""Ruling out 64 rows at a time by a byte for each value, at a hundredth of their distances' cost.

The compiler does not keep such sums in vector registers by itself, so the loop is written in its
own terms, which hold for any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64
STEPS = 127
"""A distance of 1. The bytes of numbers run up to it, and that of a gap is as far again."""

_BYTES, _SUMS = (ir.VectorType(ir.IntType(bits), BLOCK) for bits in (8, 16))


def _everywhere(builder: Any, value: Any, vector: Any) -> Any:
    one = builder.insert_element(
        vector(None), builder.trunc(value, vector.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), BLOCK)(None))


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", a, b), a, b)


def _excess(builder: Any, a: Any, b: Any) -> Any:
    return builder.sub(a, _least(builder, a, b))


@intrinsic  # type: ignore[untyped-decorator]
def screen(typing: Any, blocks: Any, block: Any, tests: Any, counts: Any, most: Any) -> Any:
    """A bit for each row of a block that misses the tests by at most `most` steps in all.

    A test is a column, with its lowest and highest byte. Those of numbers come first, and count
    the steps outside that range, up to `STEPS`. Those of labels come last, and count `STEPS` for
    any byte but the lowest. `counts` says how many there are of each. A sum that overflows is too
    low, which rules out no row wrongly.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blocks, block, tests, counts, most = arguments
        blocks = context.make_array(signature.args[0])(context, builder, blocks)
        tests = context.make_array(signature.args[2])(context, builder, tests)
        numbers, labels = cgutils.unpack_tuple(builder, counts)
        data = builder.gep(
            blocks.data, [builder.mul(block, builder.extract_value(blocks.strides, 0))]
        )

        def read(test: Any) -> list[Any]:
            first = builder.gep(tests.data, [builder.mul(test, test.type(3))])
            column, *ends = (builder.load(cgutils.gep(builder, first, i)) for i in range(3))
            values = builder.gep(data, [builder.mul(column, column.type(BLOCK))])
            loaded = builder.load(builder.bitcast(values, _BYTES.as_pointer()), align=1)
            return [loaded, *(_everywhere(builder, end, _BYTES) for end in ends)]

        steps, misses = (cgutils.alloca_once_value(builder, v(None)) for v in (_SUMS, _BYTES))
        with cgutils.for_range(builder, numbers) as loop:
            values, low, high = read(loop.index)
            apart = builder.or_(_excess(builder, low, values), _excess(builder, values, high))
            apart = builder.zext(_least(builder, apart, _BYTES(STEPS)), _SUMS)
            builder.store(builder.add(builder.load(steps), apart), steps)
        end = builder.extract_value(tests.shape, 0)
        with cgutils.for_range(builder, end, start=builder.sub(end, labels)) as loop:
            values, code, _ = read(loop.index)
            differs = builder.zext(builder.icmp_unsigned("!=", values, code), _BYTES)
            builder.store(builder.add(builder.load(misses), differs), misses)
        missed = builder.mul(builder.zext(builder.load(misses), _SUMS), _SUMS(STEPS))
        limit = _everywhere(builder, _least(builder, most, most.type(2**16 - 1)), _SUMS)
        passed = builder.icmp_unsigned("<=", builder.add(builder.load(steps), missed), limit)
        return builder.bitcast(passed, ir.IntType(BLOCK))

    given = types.uint8[:, :, ::1], types.intp, types.intp[:, ::1], types.UniTuple(types.intp, 2)
    return types.int64(*given, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate
