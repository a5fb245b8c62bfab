"""The leaderboard and the report on large results: `python benchmarks/boards.py [DEMO_RESULTS]`.

A small real run is copied to more generators, datasets and seeds, with noise on its values.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import SYNTHGRID

import synthgrid

SPEC = {
    "generators": ["bootstrap"],
    "datasets": ["colon", {"use": "sim-survival", "params": {"effect": 0}}],
    "tasks": ["accrual", "quality"],
    "seeds": 1,
}
SIZES = {
    "10 million rows": (25, 5, 200),
    "10 million rows, 250 generators": (250, 5, 20),
    "a million cells": (25, 10, 330),
}
"""Generators, copies of each dataset, and seeds."""


def enlarged(small, folder, generators, copies, seeds):
    manifest = json.loads((small / "provenance.json").read_text())
    scores, rng = synthgrid.load(small), np.random.default_rng(0)
    names = {"real": "real", "independent": "independent"}
    names |= {f"generator-{i}": "bootstrap" for i in range(generators - 2)}
    datasets = {f"{d}-{i}": d for d in manifest["datasets"] for i in range(copies)}
    (folder / "scores").mkdir(parents=True)
    series, rows = [], 0
    for part, (name, model) in enumerate(names.items()):
        tables = []
        for dataset, origin in datasets.items():
            own = scores[(scores["generator"] == model) & (scores["dataset"] == origin)]
            table = pa.Table.from_pandas(
                own.assign(generator=name, dataset=dataset), preserve_index=False
            )
            table = table.take(np.tile(np.arange(len(own)), seeds))
            value = table["value"].to_numpy() * rng.uniform(0.9, 1, len(table))
            for column, values in (("seed", np.arange(seeds).repeat(len(own))), ("value", value)):
                table = table.set_column(table.column_names.index(column), column, pa.array(values))
            tables.append(table)
            series += [
                {**s, "generator": name, "dataset": dataset}
                for s in manifest["series"]
                if (s["generator"], s["dataset"]) == (model, origin)
            ]
        for i, batch in enumerate(itertools.batched(tables, 2, strict=False)):
            pq.write_table(pa.concat_tables(batch), folder / f"scores/part-{part}-{i}.parquet")
        rows += sum(map(len, tables))
    described = {name: manifest["datasets"][origin] for name, origin in datasets.items()}
    manifest |= {"series": series, "seeds": [*range(seeds)], "datasets": described}
    (folder / "provenance.json").write_text(json.dumps(manifest))
    return rows, seeds * sum(len(s["r"]) for s in series)


def measure(label, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen([SYNTHGRID, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{label:<52}{seconds:>7.1f} s{cpu:>7.1f} s of CPU{usage.ru_maxrss / 1e6:>7.2f} GB")


def boards():
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "small")
        synthgrid.run(SPEC, small, progress=False)
        for label, size in SIZES.items():
            folder = Path(scratch, label)
            print("{:,} rows, {:,} cells".format(*enlarged(small, folder, *size)))
            measure(f"leaderboard, {label}", "leaderboard", folder)
            measure(f"report, {label}", "report", folder)
            print(f"report.html has {(folder / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    for demo in sys.argv[1:]:
        measure("leaderboard of the demo", "leaderboard", demo)
    boards()
