"""`synthgrid score`: what every metric must withstand, and the report."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, trial
from typer.testing import CliRunner

import synthgrid
from synthgrid.harness.cli import app
from synthgrid.metrics import METRICS


def tables():
    return [cohort(300), pd.concat([cohort(220, 1), cohort(300)[:30]]), cohort(200, 2)]


def scored(frames, target="died", sensitive="female"):
    return synthgrid.score(*frames, target=target, sensitive=sensitive)


@pytest.fixture(scope="module")
def plain():
    return scored(tables())


def retyped(frame):
    types = {"age": "Int64", "weight": "float32", "dose": "Float32", "stage": "category"}
    frame = frame.astype({**types, "site": "string", "female": int, "died": object})
    return frame.assign(seen=frame["seen"].dt.strftime("%d %b %Y"))


def as_saved(frame):
    return frame.assign(
        female=frame["female"].map({True: "yes", False: "No"}),
        stage=frame["stage"].str.lower() + " ",
        age=frame["age"].astype(str),
    ).rename(columns=str.upper)


CHANGES = {
    "dtypes": lambda frames: [retyped(frame) for frame in frames],
    "the synthetic table's dtypes": lambda f: [f[0], retyped(f[1]), f[2]],
    "the other tables' spelling": lambda f: [f[0], *map(as_saved, f[1:])],
    "column order": lambda f: [t.sample(frac=1, axis=1, random_state=i) for i, t in enumerate(f)],
    "row order": lambda frames: [frame.sort_values("dose") for frame in frames],
    "identifiers": lambda f: [f[0].assign(id=np.arange(300) * 3), f[1], f[2].assign(id=7)],
}


@pytest.mark.parametrize("change", CHANGES)
def test_scores_do_not_depend_on(change, plain):
    card = scored(CHANGES[change](tables()))
    assert card.scores == pytest.approx(plain.scores, abs=1e-9)
    assert card.holdout == pytest.approx(plain.holdout, abs=1e-9)


def test_scores_do_not_depend_on_column_names(plain):
    names = {name: f"`{9 - j}' x.y" for j, name in enumerate(cohort())}
    card = scored([t.rename(columns=names) for t in tables()], names["died"], names["female"])
    assert card.scores == plain.scores


def check_complete(card):
    for metric in card.metrics:
        value = card.scores[metric.name]
        if value is None:
            assert card.reasons[metric.name], metric.name
        else:
            assert metric.range[0] - 1e-12 <= value <= metric.range[1] + 1e-12, metric.name
    assert {m.name for m in METRICS.all().values() if m.compute} <= set(card.scores)


AWKWARD = {
    "a level lost": lambda r, s, h: (r, s[s["stage"] != "I"], h),
    "a new level and new gaps": lambda r, s, h: (r, s.assign(stage="IV", age=np.nan), h),
    "a column empty in the real table": lambda r, s, h: (r.assign(dose=np.nan), s, h),
    "columns empty in all": lambda *all: [t.assign(dose=np.nan, site=None) for t in all],
    "constants": lambda *all: [t.assign(dose=1.5, site="Lyon") for t in all],
    "one row repeated": lambda r, s, h: (r, s.iloc[[0] * 99], h),
    "absurd numbers": lambda r, s, h: (r, s.assign(marker=s["marker"] * 1e300), h),
    "five rows": lambda *all: [t[:5] for t in all],
    "one row": lambda *all: [t[:1] for t in all],
    "one column": lambda *all: [t[["age"]] for t in all],
    "yes and no alone": lambda *all: [t[["female", "died"]] for t in all],
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_every_metric_has_a_value_in_its_range_or_a_reason(case):
    check_complete(synthgrid.score(*AWKWARD[case](*tables())))


def test_a_lost_level_and_a_new_gap_count_against_the_table():
    real = pd.DataFrame({"x": list("abc") * 10, "y": range(100, 130)})
    scores = synthgrid.score(real, real[real["x"] != "a"][["y", "x"]]).details
    assert scores.set_index(["metric", "part"])["value"]["column_shapes", "x"] == pytest.approx(
        2 / 3
    )
    scores = synthgrid.score(real, real.assign(y=real["y"].where(real.index >= 6))).scores
    assert (scores["validity"], scores["missing_rate_gap"]) == pytest.approx((0.9, 0.1))


def test_twins_leave_the_ratio_undefined_and_too_few_rows_name_the_minimum():
    real = cohort()[["female", "died"]]
    card = synthgrid.score(real, real[:5], real)
    assert (card.scores["dcr_ratio"], card.scores["detection_auc"]) == (None, None)
    assert "twin" in card.reasons["dcr_ratio"]
    assert "needs 10 rows" in card.reasons["detection_auc"]


def test_patients_with_several_rows_are_scored_whole():
    real = trial(60).merge(pd.DataFrame({"week": [0, 4]}), how="cross").drop(columns="enrolled")
    real["pain"] = np.random.default_rng(0).normal(size=120)
    mixed = real.assign(pain=real["pain"].where(real["week"] == 0, np.roll(real["pain"], 2)))
    cards = [
        synthgrid.score(real, t, metrics="new_rows", id="patient", visit="week")
        for t in (real, mixed)
    ]
    assert [card.scores["new_rows"] for card in cards] == [0, pytest.approx(1, abs=0.02)]
    assert cards[0].rows == {"real": 60, "synthetic": 60}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip(("real", "synthetic", "holdout"), tables(), strict=True):
        frame.to_csv(f"{name}.csv", index=False)

    def run(*arguments):
        return CliRunner().invoke(app, ["score", *arguments], catch_exceptions=False)

    return run


def test_the_command_prints_a_report_or_json(cli, plain):
    files = ["real.csv", "synthetic.csv", "--holdout", "holdout.csv"]
    files += ["--target", "died", "--sensitive", "female"]
    printed = json.loads(cli(*files, "--json").stdout)
    assert printed["scores"] == pytest.approx(plain.scores)
    assert printed["details"]["column_shapes"].keys() == set(cohort())
    text = cli(*files).stdout
    assert "12.0% of the synthetic rows repeat a training row. So do 0.0% of the holdout's" in text
    assert all(metric.name in text for metric in plain.metrics)
    assert "Lyon" not in text
    assert "it needs a holdout" in cli("real.csv", "synthetic.csv").stdout


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda s: s.drop(columns="age"), [], "dataset 'synthetic': there is no column 'age'"),
        (lambda s: s.assign(age="secret"), [], "'age' holds numbers, but not in row 1"),
        (lambda s: s.assign(seen=3), [], "'seen' holds dates"),
        (lambda s: s[:0], [], "no rows"),
        (lambda s: s, ["--metrics", "privcy"], "Did you mean 'privacy'"),
        (lambda s: s, ["--target", "died"], "Give a holdout"),
        (lambda s: s, ["--sensitive", "femal"], "Did you mean 'female'"),
    ],
)
def test_bad_input_is_named(cli, change, options, message):
    change(tables()[1]).to_csv("bad.csv", index=False)
    done = cli("real.csv", "bad.csv", *options)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert "secret" not in done.stderr
