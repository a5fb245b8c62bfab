"""A single-precision matrix product for one core with AVX-512.

On such a core torch's own product reaches half of the peak where the maker is AMD, and the public
way to oneDNN copies every operand and result. Our matrices fit in the cache, so one tile of sums
held in registers is all that it takes.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

ROWS, COLUMNS = 8, 32
_BYTES = 4
_PACKED_BYTES = 300_000
"""This much of the right matrix stays in the cache while the left one streams past."""
_FLOAT = ir.FloatType()
_LINE = ir.VectorType(_FLOAT, COLUMNS)

Matrix = NDArray[np.float32]


@intrinsic  # type: ignore[untyped-decorator]
def _tile(typing: Any, left: Any, panel: Any, start: Any, out: Any) -> Any:
    """ROWS x COLUMNS of out = left @ panel + start. numba's own loops keep the sums in memory.

    In bytes, `left` is (address, step down, step along, last row to read), `panel` is (address,
    rows), and `start` and `out` are (address, step down).
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        (left, down, along, last), (panel, depth), start, out = (
            [code.extract_value(values, i) for i in range(len(values.type))] for values in arguments
        )

        def at(kind: Any, address: Any, step: Any, index: Any) -> Any:
            return code.inttoptr(code.add(address, code.mul(index, step)), kind.as_pointer())

        number, first_lane = left.type, ir.VectorType(ir.IntType(32), COLUMNS)(None)
        rows = [number(i) for i in range(ROWS)]
        read = (code.select(code.icmp_signed("<", i, last), i, last) for i in rows)
        lefts = [code.add(left, code.mul(i, down)) for i in read]
        starts = [code.load(at(_LINE, start[0], start[1], i), align=_BYTES) for i in rows]
        before, loop, after = code.block, code.append_basic_block(), code.append_basic_block()
        code.branch(loop)

        code.position_at_end(loop)
        k, *sums = (code.phi(kind) for kind in [number, *[_LINE] * ROWS])
        line = code.load(at(_LINE, panel, number(COLUMNS * _BYTES), k), align=_BYTES)
        following = [code.add(k, number(1))]
        for row, total in zip(lefts, sums, strict=True):
            one = code.insert_element(_LINE(None), code.load(at(_FLOAT, row, along, k)), rows[0])
            term = code.fmul(code.shuffle_vector(one, one, first_lane), line, flags=["contract"])
            following.append(code.fadd(total, term, flags=["contract"]))
        for variable, *values in zip([k, *sums], [rows[0], *starts], following, strict=True):
            variable.add_incoming(values[0], before)
            variable.add_incoming(values[1], loop)
        code.cbranch(code.icmp_signed("<", following[0], depth), loop, after)

        code.position_at_end(after)
        for i, total in zip(rows, following[1:], strict=True):
            code.store(total, at(_LINE, out[0], out[1], i), _BYTES)

    return types.void(*(types.UniTuple(types.intp, n) for n in (4, 2, 2, 2))), generate


@njit(inline="always")  # type: ignore[untyped-decorator]
def _place(x: Matrix, i: int, j: int) -> tuple[Any, int]:
    return np.intp(x.ctypes.data) + i * x.strides[0] + j * x.strides[1], x.strides[0]


@njit  # type: ignore[untyped-decorator]
def _pack(b: Matrix, left: int, panel: Matrix) -> None:
    """COLUMNS columns of `b`, padded with zeros. An unsigned index needs no check of its sign."""
    width, first = np.uintp(min(COLUMNS, b.shape[1] - left)), np.uintp(left)
    if width < COLUMNS:
        panel[:] = 0
    for k in range(np.uintp(len(b))):
        for j in range(width):
            panel[k, j] = b[k, first + j]


@njit(  # type: ignore[untyped-decorator]
    [f"void(f4[:, :], {b}, f4[:, ::1], f4[:, ::1])" for b in ("f4[:, ::1]", "f4[:, :]")],
    cache=True,
    nogil=True,
)
def multiply(a: Matrix, b: Matrix, start: Matrix, out: Matrix) -> None:
    """out = a @ b + start, where `start` is one row or `out` itself, and `b` has rows."""
    (m, depth), n, size = a.shape, b.shape[1], len(b) * COLUMNS
    count = max(min(_PACKED_BYTES // (size * _BYTES), -(-n // COLUMNS)), 1)
    space = np.empty(count * size + COLUMNS, np.float32)
    panels = space[-_place(space[None], 0, 0)[0] % 64 // _BYTES :][: count * size]
    panels, spare = panels.reshape(count, depth, COLUMNS), np.zeros((ROWS, COLUMNS), np.float32)
    step = start.strides[0] if len(start) > 1 else 0
    for block in range(0, n, count * COLUMNS):
        lefts = range(block, min(block + count * COLUMNS, n), COLUMNS)
        for p, left in enumerate(lefts):
            _pack(b, left, panels[p])
        for top in range(0, m, ROWS):
            rows, first = (*_place(a, top, 0), a.strides[1], m - 1 - top), top if step else 0
            for p, left in enumerate(lefts):
                panel = np.intp(panels.ctypes.data) + p * size * _BYTES, depth
                height, width = min(ROWS, m - top), min(COLUMNS, n - left)
                if height == ROWS and width == COLUMNS:
                    begin = _place(start, first, left)[0], step
                    _tile(rows, panel, begin, _place(out, top, left))
                    continue
                for i in range(np.uintp(height)):
                    row = np.uintp(first) + i if step else np.uintp(0)
                    for j in range(np.uintp(width)):
                        spare[i, j] = start[row, np.uintp(left) + j]
                _tile(rows, panel, _place(spare, 0, 0), _place(spare, 0, 0))
                for i in range(np.uintp(height)):
                    for j in range(np.uintp(width)):
                        out[np.uintp(top) + i, np.uintp(left) + j] = spare[i, j]
