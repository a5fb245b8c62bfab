"""The metrics beside SDMetrics', and the whole quality task on large tables.

Run as a script, it scores one cell of a table of that many rows and prints its time and memory.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from timing import adult, seconds, show, tables

import synthgrid
from synthgrid.data import Schema, load_dataset
from synthgrid.generators import create
from synthgrid.metrics import Comparison, measure
from synthgrid.tasks import Sampler, Split
from synthgrid.tasks.quality import Quality

SDTYPES = {"boolean": "boolean", "categorical": "categorical"}
REPORTS = ["sdmetrics_quality", "validity"]
PEER_QUERIES, PEER_ROWS = 300, 1_000


def every_table():
    yield from tables()
    if "ADULT" in os.environ:
        yield adult().frame.head(30_000)


def metrics():
    from sdmetrics import reports, single_table

    for real in every_table():
        for_reports, for_dcr = (30, 200) if len(real) <= PEER_ROWS else (15, 1000)
        real = real.astype(dict.fromkeys(real.select_dtypes("category"), object))
        schema, trees = Schema.infer(real), create("sequential-trees")
        trees.fit(real, schema, 0)
        compare(
            real, trees.sample(len(real), 0), schema, reports, single_table, for_reports, for_dcr
        )


def compare(real, synthetic, schema, reports, single_table, for_reports, for_dcr):
    """Both sides start from DataFrames, and are told the kinds of the columns."""
    kinds = {c.name: {"sdtype": SDTYPES.get(c.kind, "numerical")} for c in schema.columns}
    metadata, n = {"tables": {"t": {"columns": kinds}}}, len(real)
    size = f"{n:,} x {real.shape[1]}"

    def ours(*names):
        def work():
            both = Comparison.of(real, synthetic, schema=schema)
            return [measure(name, both) for name in names]

        return seconds(work, 9)

    def peer_reports():
        for report in (reports.QualityReport(), reports.DiagnosticReport()):
            report.generate({"t": real}, {"t": synthetic}, metadata, verbose=False)

    peer = seconds(peer_reports, 3)
    show(f"quality and diagnostic reports, {size}", ours(*REPORTS), peer, for_reports)
    whole = seconds(lambda: synthgrid.score(real, synthetic, metrics=REPORTS), 5)
    show("  the same by score(), which cleans and infers too", whole, peer, 2)

    few = synthetic.head(PEER_QUERIES if n > PEER_ROWS else n)
    peer = seconds(lambda: single_table.NewRowSynthesis.compute(real, few, metadata, "t"))
    mark = " (peer extrapolated)" * (n > PEER_ROWS)
    show(f"new rows, {size}{mark}", ours("sdmetrics_new_rows"), peer * n / len(few), 1000)

    part = [table.head(2 * PEER_ROWS) for table in (real, synthetic)]
    peer = seconds(lambda: single_table.DCRBaselineProtection.compute(*part, metadata, "t"))
    peer *= (n / len(part[0])) ** 2
    show(f"DCR baseline, {size}{mark}", ours("sdmetrics_dcr_baseline"), peer, for_dcr)


def quality():
    for rows in (70_000, 700_000):
        subprocess.run([sys.executable, __file__, str(rows)], check=True)


def peak_gigabytes():
    """Of this process, since the last call. Only Linux lets one start the count anew."""
    if sys.platform != "linux":
        return float("nan")
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
    Path("/proc/self/clear_refs").write_text("5")
    return peak


def survey(rows):
    """22 columns: a labour survey drawn afresh by trees, beside a second one."""
    parts = []
    for source, columns in (("stevedata/gss_wages", 11), ("DAAG/nassCDS", 11)):
        frame = load_dataset({"name": "part", "source": f"rdatasets/{source}"}).frame
        frame, trees = frame.iloc[:, :columns], create("sequential-trees")
        trees.fit(frame, Schema.infer(frame), 0)
        parts.append(trees.sample(rows, 0))
    return parts[0].join(parts[1], rsuffix="_2")


if __name__ == "__main__":
    dataset = load_dataset({"name": "survey", "data": survey(int(sys.argv[1]))})
    task, generator = Quality(), create("independent")
    task.warm_up(dataset)
    started = time.perf_counter()
    split = Split(dataset, task.withholding(dataset)(dataset, 0.2, 0))
    generator.fit(split.frame, split.schema, 0)
    scores = list(task.score(split, Sampler(generator, split.schema, 0)))
    assert np.mean([score.status == "ok" for score in scores]) > 0.9
    peak = peak_gigabytes()
    label = f"quality task, {dataset.patients:,} x {dataset.frame.shape[1]}"
    print(f"{label:<52}{time.perf_counter() - started:>11.1f} s, peak of the process {peak:.2f} GB")
