"""`synthgrid augment` and `synthgrid match`, on files as a researcher would give them."""

import base64
import json
import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROLES, Resampling, awkward, cli, trial
from lifelines import CoxPHFitter

import synthgrid
from synthgrid.data import SynthgridError, load_dataset
from synthgrid.harness.html.axes import shortened
from synthgrid.harness.render import as_csv

TRIAL = "--arm treatment --treated drug --time months --event died --id patient --order enrolled"
COHORT = "--arm treated --model logistic --outcome event --confounders x1,x2,x3 --resamples 5"
ODD = "=<script>$\\alpha$ 年齢</script>"


def drawn(name, **params):
    return load_dataset({"use": f"sim-{name}", "params": params}).simulation.draw(0)


def figures(page):
    """The text of each figure."""
    images = map(base64.b64decode, re.findall(r"svg\+xml;base64,([^\"]+)", page))
    return ["|".join(ElementTree.fromstring(image).itertext()) for image in images]


def test_augment_fills_the_plan_and_reports_what_its_tables_hold(tmp_path):
    frame = trial(150)
    frame.to_csv(tmp_path / "trial.csv", index=False, sep=";", decimal=",")
    options = f"{TRIAL} --strata site --target-size 300 --allocation 2:1 --published --json"
    done = cli("augment", tmp_path / "trial.csv", *options.split(), "--out", tmp_path / "out")
    assert done.exit_code == 0
    found = {row["method"]: row for row in json.loads(done.stdout)["estimates"]}

    def cox(rows):
        rows = rows[["months", "died"]].assign(drug=rows["treatment"] == "drug")
        fit = CoxPHFitter().fit(rows, "months", "died")
        return fit.params_["drug"], fit.standard_errors_["drug"]

    tables = [pd.read_csv(path) for path in sorted(tmp_path.glob("out/augmented-*.csv"))]
    assert len(tables) == 10
    for table in tables:
        assert table["treatment"].value_counts().to_dict() == {"drug": 200, "placebo": 100}
        assert table["patient"].is_unique
        real = table[~table["synthetic"]].astype({"enrolled": "datetime64[ns]"})
        pd.testing.assert_frame_equal(real[frame.columns], frame)
        sites = [t[t["treatment"] == "drug"].value_counts("site", True) for t in (table, frame)]
        assert (sites[0] - sites[1]).abs().max() < 0.01
    fits = np.array([*map(cox, tables)])
    published = (fits[:, 1] ** 2).mean() + fits[:, 0].var(ddof=1) / 10
    assert (found["real"]["estimate"], found["real"]["se"]) == pytest.approx(cox(frame), abs=1e-4)
    assert found["calibrated"]["estimate"] == pytest.approx(fits[:, 0].mean(), abs=1e-4)
    assert found["published"]["se"] == pytest.approx(published**0.5, abs=1e-4)
    assert found["calibrated"]["se"] == pytest.approx(found["real"]["se"], rel=0.1)

    page = (tmp_path / "out/report.html").read_text()
    forest, curves = figures(page)
    assert "Hazard ratio" in forest
    assert "Treated, augmented" in curves
    assert not re.search(r"P0\d\d\d|https?:", page + curves)
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.glob("out/*.csv"))


@pytest.mark.parametrize("command", ["augment colon --target-size 700", "match lalonde"])
def test_the_published_rules_appear_only_on_request(command, tmp_path):
    quick = [*command.split(), *["--resamples", 5] * ("match" in command)]
    done = cli(*quick, "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert done.exit_code == 0
    assert "calibrated" in done.stdout
    assert "published" not in "".join([done.stdout, page, *figures(page)])
    assert "Warning: The published rule" in cli(*quick, "--published").stdout
    again = cli(*quick, "--seed", 1, "--out", tmp_path)
    assert (again.exit_code, (tmp_path / "report.html").read_text()) == (2, page)


def test_augment_warns_of_drift_and_of_an_order_that_it_lacks():
    roles = {"arm": "treated", "analysis": {"model": "linear", "outcome": "response"}}
    steady, drifting = (drawn("continuous", drift=drift) for drift in (0, 2))
    assert synthgrid.augment(steady, 600, order="recruited", **roles).warnings == []
    (warning,) = synthgrid.augment(drifting, 600, order="recruited", **roles).warnings
    assert "The effect changes over recruitment" in warning
    assert "was not tested" in synthgrid.augment(drifting, 600, **roles).warnings[0]


@pytest.mark.parametrize(
    ("allocation", "sizes"),
    [
        (None, [100, 100, 100]),
        ("A=1, b=2,c=3", [50, 100, 150]),
        ({"a": 1, "b": 9, "c": 5}, [40, 166, 94]),
    ],
)
def test_allocations_of_several_arms(allocation, sizes):
    frame = trial(120).assign(treatment=np.resize(["a", "b", "c"], 120))
    roles = ROLES | {"arm": {"column": "treatment", "treated": "a", "control": "b"}}
    table = synthgrid.augment(frame, 300, allocation, m=2, **roles).tables["augmented-1"]
    assert table["treatment"].value_counts().sort_index().tolist() == sizes
    assert len(table) == 300
    with pytest.raises(synthgrid.InputError, match="has 3 arms"):
        synthgrid.augment(frame, 300, "1:1", **roles)


def test_a_synthetic_patient_keeps_one_identifier_over_visits():
    table = synthgrid.augment("epilepsy", 80, m=2).tables["augmented-2"]
    assert table.groupby(["synthetic", "subject"]).size().value_counts().to_dict() == {4: 80}


def test_match_reports_what_its_tables_hold(tmp_path):
    frame = drawn("h1b", treated=0.3, patients=600).assign(pair="mine")
    frame.to_parquet(tmp_path / "cohort.parquet")
    done = cli(
        "match",
        tmp_path / "cohort.parquet",
        *COHORT.split(),
        "--partial",
        "--json",
        "--out",
        tmp_path,
    )
    assert done.exit_code == 0
    for row in json.loads(done.stdout)["estimates"]:
        table = pd.read_parquet(tmp_path / f"matched-{row['method'].partition('-')[0]}.parquet")
        risks = smf.wls("event ~ 0 + C(treated)", table, weights=table["pair_weight"]).fit().params
        assert row["estimate"] == pytest.approx(np.diff(np.log(risks / (1 - risks)))[0])
        real = table[~table["synthetic"]]
        assert len(real) == pytest.approx(row["real_patients"])
        assert (real[frame.columns].to_numpy() == frame.iloc[real["row"] - 1].to_numpy()).all()
        assert table.loc[table["synthetic"], "x6"].isna().all()
        assert (table.groupby("_pair")["treated"].sum() == 1).all()
    assert len(figures((tmp_path / "report.html").read_text())) == 3


def test_match_warns_from_the_balance_table_and_names_stay_text(tmp_path):
    frame = load_dataset("lalonde").frame.rename(columns={"race": ODD})
    frame[ODD] = frame[ODD].map({"black": "=1+1", "hispan": "+", "white": "w"})
    roles = {"arm": "treat", "analysis": {"model": "logistic", "outcome": "employed"}}
    found = synthgrid.match(frame, confounders=[ODD, "age", "re74"], out=tmp_path, **roles)
    assert any("the arms differ in" in warning for warning in found.warnings)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert shortened(ODD) in figures(page)[1]
    assert set(pd.read_csv(tmp_path / "matched-full.csv")[f"'{ODD}"]) == {"'=1+1", "+", "w"}


def test_match_imputes_and_binarises(tmp_path):
    frame = drawn("h0b", patients=300, covariates="normal")
    frame.assign(x1=frame["x1"].mask(frame.index % 5 == 0)).to_csv(tmp_path / "c.csv", index=False)
    options = f"{COHORT} --threshold x1=0.5 --pool 2000 --generator sequential-trees"
    done = cli(
        "match", tmp_path / "c.csv", *options.split(), "--param", "min_leaf=9", "--out", tmp_path
    )
    assert "Gaps (x1 20.0%) are imputed 10 times" in done.stdout
    assert "only whether it is at least 0.5" in done.stdout
    assert "Before you rely on sequential-trees" in done.stdout
    table = pd.read_csv(tmp_path / "matched-full.csv")
    assert (set(table["x1 >= 0.5"]), set(table["imputation"])) == ({0, 1}, set(range(1, 11)))
    real = table[~table["synthetic"]]
    assert (real["imputed"] == real["x1"].isna()).all()


def test_match_leaves_out_the_method_that_small_differences_bias_and_warns_of_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(4000, 6)), columns=list("abcdef"))
    total = frame.sum(axis=1)
    frame = frame.assign(t=rng.logistic(0.25 * total) > 0, y=rng.normal(0.4 * total))
    analysis = {"model": "linear", "outcome": "y"}
    found = synthgrid.match(frame, arm="t", confounders=[*"abcdef"], analysis=analysis, resamples=9)
    ordinary, full = found.estimates.itertuples()
    assert ordinary.ci_low > 0 > full.ci_low
    assert "After ordinary matching the arms' scores differ" in found.warnings[-1]


def test_augment_warns_of_an_allocation_that_the_arms_contradict():
    assert "do not fit the planned" in synthgrid.augment(trial(), 260, "2:1", **ROLES).warnings[-1]


def test_a_generators_error_quotes_no_patient():
    class Telling(Resampling):
        def fit(self, data, schema, seed):
            raise ValueError(f"cannot take {data['site'][0]} at {data['months'][0]}")

    with pytest.raises(SynthgridError, match=r"Telling failed: ValueError: cannot take \* at #"):
        synthgrid.augment(trial(), 300, generator=Telling, **ROLES)
    with pytest.raises(SynthgridError, match="the analysis failed: ZeroDivisionError"):
        synthgrid.augment(trial(), 300, **ROLES | {"analysis": {"model": lambda frame: 1 / 0}})


def test_no_estimate_is_a_failure_with_a_reason(tmp_path):
    trial().assign(died=0).to_csv(tmp_path / "t.csv", index=False)
    done = cli(
        "augment", tmp_path / "t.csv", *TRIAL.split(), "--target-size", 300, "--out", tmp_path
    )
    assert done.exit_code == 1
    assert "has no estimate: no events" in done.stdout


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("augment colon --target-size 600", "from 620 to 61,900"),
        ("augment colon --target-size 900 --allocation half", "such as 2:1"),
        ("augment colon --target-size 900 --allocation 1:0", "such as 2:1"),
        ("augment colon --target-size 900 --outcome status", "--model logistic"),
        ("augment colon --target-size 900 --treated Obs", "--arm"),
        ("augment colon --target-size 900 --generator real", "name one generator"),
        ("augment colon --target-size 900 --param leaf", "name=value"),
        ("augment absent.csv --target-size 900", "there is no file"),
        ("match colon", "`confounders`"),
        ("match nhefs --confounders age,wieght", "there is no column 'wieght'"),
        ("match nhefs --threshold age=650", "one side of its threshold"),
        ("match nhefs --resamples 1", "resamples"),
    ],
)
def test_bad_input_names_the_cause(command, words):
    done = cli(*command.split())
    assert done.exit_code == 2
    assert words in done.stderr


def test_tables_are_spelt_as_pandas_would_with_whole_codes_and_no_formulas():
    frame = awkward().assign(single=np.float32(0.1), quoted='a,"b"\n')
    assert as_csv(frame) == frame.to_csv(index=False, lineterminator="\n")
    odd = {"=a": pd.Categorical([1, None]), "b": [1, True], "c": ["=A1", "++"], "d": [-0.0, 0.0]}
    assert as_csv(pd.DataFrame(odd)) == "'=a,b,c,d\n1,1,'=A1,0.0\n,True,++,0.0\n"
