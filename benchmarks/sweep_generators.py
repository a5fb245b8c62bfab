"""The sweep of the generators: a fit, and a sample of as many rows. Names may follow the script's.

A network gets a few updates only, so its row shows the set-up, a step and the sampling.
"""

import os
import sys

os.environ.update(
    dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
)

from functools import cache, partial

from shapes import ROLES, SHAPES, Shape, table
from sweep import cpu_seconds, show_header, show_row

from synthgrid.data import InputError, load_dataset
from synthgrid.generators import GENERATORS, create
from synthgrid.generators.neural.base import Neural

UPDATES = 20
WARM_UP = Shape(60, columns=7)


@cache
def dataset(shape):
    return load_dataset({"name": "registry", "data": table(shape), **ROLES})


def fit_and_sample(name, frame, schema):
    neural = issubclass(GENERATORS.all()[name], Neural)
    generator = create(name, **({"updates": UPDATES} if neural else {}))
    generator.fit(frame, schema, 0)
    generator.sample(len(frame), 0)


def cell(name, shape):
    data = dataset(shape)
    try:
        return cpu_seconds(partial(fit_and_sample, name, data.frame, data.schema))
    except InputError:
        return "refused"


def generators(names=()):
    show_header(f"Fit and sample (networks: {UPDATES} updates)")
    for name in names or [name for name in GENERATORS.all() if not name.endswith("-reference")]:
        cell(name, WARM_UP)
        show_row(f"`{name}`", [cell(name, shape) for shape in SHAPES.values()])


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    generators(sys.argv[1:])
