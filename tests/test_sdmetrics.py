"""Our metrics against SDMetrics' own."""

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, shuffled_columns, value
from sdmetrics.reports import DiagnosticReport, QualityReport
from sdmetrics.single_table import DCRBaselineProtection, DCROverfittingProtection, NewRowSynthesis

from synthgrid.data import Schema, load_dataset
from synthgrid.generators import create
from synthgrid.metrics import Comparison, measure

pytestmark = pytest.mark.filterwarnings("ignore")
SDTYPES = {"boolean": "boolean", "categorical": "categorical", "date": "datetime"}


def metadata(frame):
    kinds = {
        c.name: {"sdtype": SDTYPES.get(c.kind, "numerical")} for c in Schema.infer(frame).columns
    }
    return {"tables": {"t": {"columns": kinds}}}


def report(cls, real, synthetic, **settings):
    made = cls()
    vars(made).update(settings)
    made.generate({"t": real.copy()}, {"t": synthetic.copy()}, metadata(real), verbose=False)
    return made


def drifted():
    frame = cohort(300, 1)
    frame.loc[:30, ["site", "marker", "stage"]] = ["Bern", np.nan, None]
    return cohort(), frame.assign(age=frame["age"] + 9, weight=frame["weight"] * 1.2)


def trees_on_a_trial():
    real = load_dataset("pbc").frame
    real = real.astype(dict.fromkeys(real.select_dtypes("category"), object))
    trees = create("sequential-trees")
    trees.fit(real, Schema.infer(real), 0)
    return real, trees.sample(400, 0)


CASES = {
    "fresh": lambda: (cohort(), cohort(400, 1)),
    "shuffled": lambda: (cohort(), shuffled_columns(cohort())),
    "drifted": drifted,
    "degenerate": lambda: (cohort(), cohort(99, 1).assign(marker=1.0, weight=np.nan, stage="I")),
    "trees on a trial": trees_on_a_trial,
}


@pytest.mark.parametrize("case", CASES)
def test_the_quality_and_diagnostic_reports(case):
    real, synthetic = CASES[case]()
    tables = Comparison.of(real, synthetic)
    quality = report(QualityReport, real, synthetic)
    loose = report(
        QualityReport, real, synthetic, real_correlation_threshold=0, real_association_threshold=0
    )
    diagnostic = report(DiagnosticReport, real, synthetic)

    def score(made, name):
        return made.get_properties().set_index("Property")["Score"][name]

    expected = {
        "sdmetrics_column_shapes": score(quality, "Column Shapes"),
        "sdmetrics_pair_trends": score(quality, "Column Pair Trends"),
        "sdmetrics_pair_trends_all": score(loose, "Column Pair Trends"),
        "sdmetrics_quality": quality.get_score(),
        "validity": score(diagnostic, "Data Validity"),
    }
    if case != "degenerate":
        expected["column_shapes"] = expected["sdmetrics_column_shapes"]
    ours = {name: measure(name, tables).value for name in expected}
    assert ours == pytest.approx(expected, abs=1e-6)
    for name, details, keys in (
        ("sdmetrics_column_shapes", quality.get_details("Column Shapes"), ["Column"]),
        (
            "sdmetrics_pair_trends_all",
            loose.get_details("Column Pair Trends"),
            ["Column 1", "Column 2"],
        ),
    ):
        parts = dict(zip(map(tuple, details[keys].values), details["Score"], strict=True))
        assert measure(name, tables).parts() == pytest.approx(parts, abs=1e-6, nan_ok=True)


def test_new_rows():
    real = cohort(60)
    rng = np.random.default_rng(0)
    synthetic = real.assign(
        marker=real["marker"] * rng.uniform(0.985, 1.015, 60),
        weight=real["weight"] / rng.choice([0.99, 1, 1.01], 60),  # On the very edge.
        seen=real["seen"] + pd.to_timedelta(rng.choice([0, 100], 60), "D"),
    )
    for name, columns in (("sdmetrics_new_rows", list(real)), ("new_rows", list(real)[:7])):
        tables = real[columns].copy(), synthetic[columns].copy()
        ours = value(name, *tables)
        assert 0.2 < ours < 0.8
        assert ours == pytest.approx(NewRowSynthesis.compute(*tables, metadata(tables[0]), "t"))
    assert value("new_rows", real, synthetic) > value("sdmetrics_new_rows", real, synthetic)


def test_distances_to_the_closest_record():
    (real, synthetic), holdout = drifted(), cohort(250, 2)
    peer = DCRBaselineProtection.compute_breakdown(real, synthetic, metadata(real), "t")
    median = peer["median_DCR_to_real_data"]["synthetic_data"]
    assert value("dcr_synthetic", real, synthetic) == pytest.approx(median, abs=1e-9)
    # Its random rows are unseeded.
    assert value("sdmetrics_dcr_baseline", real, synthetic) == pytest.approx(
        peer["score"], rel=0.12
    )
    peer = DCROverfittingProtection.compute(real, synthetic, holdout, metadata(real), "t")
    assert value("sdmetrics_dcr_overfitting", real, synthetic, holdout) == pytest.approx(peer)


def test_the_sound_forms_see_what_sdmetrics_misses():
    real = cohort()[["marker", "stage"]]
    moved = real.assign(marker=real["marker"] * 4 + 100)
    assert value("sdmetrics_pair_trends_all", real, moved) > 0.99
    assert value("pair_trends", real, moved) < 0.2
    emptied = real.assign(marker=np.nan)
    assert value("sdmetrics_column_shapes", real, emptied) == 1
    assert value("column_shapes", real, emptied) == 0.5
