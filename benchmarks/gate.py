"""How often the gate fails: `python benchmarks/gate.py FOLDER`. It resumes in FOLDER.

Each comparison has one dataset and 10 seeds, and sets a changed generator against the same method
with other random streams.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import synthgrid
from synthgrid.data import load_dataset

DATASETS = ["colon", "gbsg", "pbc", "lalonde"]
BASES = ["gaussian-copula", "sequential-trees"]
BLOCKS, STREAMS, SEEDS = 5, 5, 10
TASKS = [
    "quality",
    {"use": "accrual", "r": [0.3]},
    {"use": "prediction", "params": {"learners": "linear", "augment": False}},
]


def related(name, low, high):
    """The columns whose largest rank correlation with another is in this range, over and over."""
    dataset = load_dataset(name)
    table = pd.DataFrame(dataset.values, columns=[c.name for c in dataset.schema.modelled])
    strongest = table.corr("spearman").abs().mask(np.eye(table.shape[1], dtype=bool)).max()
    return itertools.cycle(strongest.index[strongest.between(low, high, "left")])


def changes(salt, strong, weak):
    yield "unchanged", {"salt": salt + 1}
    yield "copies 10%", {"salt": salt, "copies": 0.1}
    yield "shuffles, correlation from 0.5", {"salt": salt, "shuffles": next(strong)}
    if salt < 2 and (column := next(weak, None)):
        yield "shuffles, correlation 0.3 to 0.5", {"salt": salt, "shuffles": column}


def comparisons(folder, name):
    strong, weak = related(name, 0.5, 2), related(name, 0.3, 0.5)
    for block in range(BLOCKS):
        params, pairs = {}, []
        for base, salt in itertools.product(BASES, range(STREAMS)):
            # The unchanged generator of one comparison is the baseline of the next.
            for change, own in [(None, {"salt": salt}), *changes(salt, strong, weak)]:
                label = f"{base} {own}"
                params[label] = {"base": base, **own}
                pairs += [(change, base, label, f"{base} { {'salt': salt} }")] * bool(change)
        use = f"{Path(__file__).with_name('changed.py')}:Changed"
        generators = [{"name": label, "use": use, "params": p} for label, p in params.items()]
        seeds = list(range(block * SEEDS, (block + 1) * SEEDS))
        spec = {"generators": generators, "datasets": [name], "tasks": TASKS, "seeds": seeds}
        out = Path(folder, f"{name}-{block}")
        synthgrid.run(spec, out, progress=False)
        for change, base, new, old in pairs:
            verdict = synthgrid.check(out, generator=new, against=old)
            yield {"change": change, "base": base, "dataset": name, "fails": not verdict.passed}


if __name__ == "__main__":
    table = pd.DataFrame(row for name in DATASETS for row in comparisons(sys.argv[1], name))
    print(table.groupby("change")["fails"].agg(["size", "sum", "mean"]))
    print(table.pivot_table("fails", ["base", "dataset"], "change").to_string())
