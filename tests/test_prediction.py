"""The prediction task, and the cards that it runs on."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import lifelines
import numpy as np
import pandas as pd
import pytest
from helpers import Resampling, cohort, dataset, shuffled_columns, trial
from sklearn.datasets import _openml
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import synthgrid
from synthgrid.data import Card, Schema, card_names, load_dataset, origins
from synthgrid.data.learners import LEARNERS
from synthgrid.metrics.learners import LinearTerms, predict
from synthgrid.tasks import Sampler, Split
from synthgrid.tasks.prediction import Prediction

NUMBERS = ["age", "marker", "dose"]


def scores(real, synthetic, holdout, learner="linear", **card):
    return synthgrid.score(real, synthetic, holdout, metrics="validity", learner=learner, **card)


def cell(data, generator=None, **params):
    task = Prediction(**{"learners": ("linear",), **params})
    task.check(data, [0.2])
    split, generator = Split(data, task.withholding(data)(data, 0.2, 0)), generator or Resampling()
    generator.fit(split.frame.copy(), split.schema, 0)
    found = {s.metric: s for s in task.score(split, Sampler(generator, split.schema, 0))}
    assert set(found) == {slot.metric for slot in task.slots(data)}
    return found


@pytest.mark.parametrize(("target", "measure"), [("died", "auc"), ("stage", "auc"), ("age", "r2")])
def test_the_three_trainings_equal_plain_scikit_learn(target, measure):
    real, synthetic, holdout = (
        cohort(),
        cohort(200, 1).assign(marker=lambda f: f["marker"] ** 2),
        cohort(300, 2),
    )
    features = [name for name in NUMBERS if name != target]
    found = scores(real, synthetic, holdout, target=target, features=features).scores
    for end, table in (
        ("", synthetic),
        ("_real", real),
        ("_augmented", pd.concat([real, synthetic])),
    ):
        model = Ridge() if measure == "r2" else LogisticRegression(tol=1e-8)
        model = make_pipeline(StandardScaler(), model).fit(table[features], table[target])
        if measure == "r2":
            expected = r2_score(holdout[target], model.predict(holdout[features]))
        else:
            said = model.predict_proba(holdout[features])
            said = said[:, 1] if target == "died" else said
            expected = roc_auc_score(holdout[target], said, multi_class="ovr")
        assert found[measure + end] == pytest.approx(expected, abs=1e-3)
    assert found["utility_ratio"] == pytest.approx(found[measure] / found[f"{measure}_real"])


def test_the_linear_survival_learner_is_as_concordant_as_coxs_model():
    real, holdout = (trial(800, seed)[["age", "treatment", "months", "died"]] for seed in (0, 1))
    cox = lifelines.CoxPHFitter().fit(real, "months", "died", formula="age + treatment")
    found = scores(real, real, holdout, target={"time": "months", "event": "died"}).scores
    assert found["concordance"] == pytest.approx(cox.score(holdout, "concordance_index"), abs=0.005)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "target", ["died", "stage", "marker", {"time": "months", "event": "died"}], ids=str
)
def test_every_learner_learns_from_real_rows_and_not_from_shuffled_ones(
    learner, target, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frame = cohort(900).assign(months=lambda f: 20 / f["marker"] ** 3)
    frame = frame if isinstance(target, dict) else frame.drop(columns="months")
    card = scores(frame[:500], shuffled_columns(frame[:500]), frame[500:], learner, target=target)
    measure = next(m for m in ("auc", "r2", "concordance") if m in card.scores)
    chance = 0 if measure == "r2" else 0.5
    assert card.scores[f"{measure}_real"] > chance + 0.2
    assert card.scores[measure] < card.scores[f"{measure}_real"] - 0.1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("learner", ["boosting", "linear", "random-forest"])
def test_a_single_class_gets_the_chance_score_and_a_level_of_the_holdout_alone_is_no_fault(learner):
    holdout = cohort(200, 1)
    holdout.loc[0, ["site", "stage"]] = ["Bern", "IV"]
    for target, measure in (
        ("died", "auc"),
        ("stage", "auc"),
        ({"time": "dose", "event": "died"}, "concordance"),
    ):
        found = scores(
            cohort(), cohort().assign(died=0, stage="I"), holdout, learner, target=target
        )
        assert found.scores[measure] == 0.5
        assert found.scores[f"{measure}_real"] is not None


def test_nothing_fitted_sees_the_holdout(monkeypatch):
    fitted, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *a: fitted.append(a[1]) or fit(*a))
    for holdout in (cohort(200, 1), cohort(300, 2).assign(weight=900, site="Bern")):
        scores(cohort(seed=7), cohort(300, 3), holdout, target="died")
    assert len(fitted) == 6
    assert all(np.array_equal(a, b) for a, b in zip(fitted[:3], fitted[3:], strict=True))


def test_the_fairness_gaps_follow_their_definitions():
    real, holdout = (
        cohort(1500, s).assign(died=lambda f: f["died"] * (f["female"] | (f["age"] > 62)))
        for s in (0, 1)
    )
    features = [*NUMBERS, "female"]
    found = scores(real, real, holdout, target="died", features=features, sensitive="female").scores
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(real[features], real["died"])
    said = holdout.assign(yes=model.predict(holdout[features]))
    rates = said.groupby(["died", "female"])["yes"].mean().unstack()
    parity = np.ptp(said.groupby("female")["yes"].mean())
    assert found["demographic_parity_gap"] == pytest.approx(parity, abs=0.01)
    assert found["equalised_odds_gap"] == pytest.approx(
        (rates[True] - rates[False]).abs().max(), abs=0.01
    )
    assert parity > 0.05


def test_a_trial_predicts_its_outcome_and_never_from_it():
    data = dataset()
    assert data.features == ("site", "treatment", "age", "weight")
    assert cell(data)["concordance"].status == "ok"
    assert cell(load_dataset("respiratory"))["auc"].status == "ok"
    blank = cell(data, Resampling(lambda sample: sample.assign(months=-1)))["concordance"]
    assert (blank.status, blank.reason) == ("undefined", "no training row has a usable target")


OFFLINE = [
    name
    for name in card_names()
    if (card := Card.model_validate(name)).target and not origins.is_download(card.source)
]


@pytest.mark.parametrize("name", OFFLINE)
def test_each_offline_card_can_be_predicted_and_gives_its_target_away_in_no_column(name):
    assert len(OFFLINE) >= 8
    found = cell(load_dataset(name), augment=False)
    measure = next(m for m in ("auc", "r2", "concordance") if m in found)
    assert (0.1 if measure == "r2" else 0.55) < found[f"{measure}_real"].value < 0.93


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A server on loopback in place of OpenML and UCI. It serves the bytes in `files`."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(files.get(self.path, b"")))

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("SYNTHGRID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(origins, "UCI", url + "/uci/{}")
        for name in ("INFO", "FEATURES", "QUALITIES"):
            monkeypatch.setattr(_openml, f"_DATA_{name}", f"{url}/{name}/{{}}")
        yield url, files
        server.shutdown()


def as_openml(frame, number, url):
    nominal = {
        c: ",".join(map(str, frame[c].dropna().unique())) for c in frame if frame[c].nunique() < 4
    }
    header = "".join(
        f"@attribute {c} {f'{{{nominal[c]}}}' if c in nominal else 'numeric'}\n" for c in frame
    )
    rows = frame.to_csv(header=False, index=False, na_rep="?")
    arff = f"@relation t\n{header}@data\n{rows}".encode()
    info = {
        "id": number,
        "name": "t",
        "version": 1,
        "status": "active",
        "format": "ARFF",
        "description": "",
    }
    info |= {"url": f"{url}/t.arff", "md5_checksum": hashlib.md5(arff).hexdigest()}
    flags = dict.fromkeys(["is_target", "is_ignore", "is_row_identifier"], "false")
    features = [
        {"index": j, "name": c, "data_type": "nominal" if c in nominal else "numeric", **flags}
        for j, c in enumerate(frame)
    ]
    pages = {
        f"/INFO/{number}": {"data_set_description": info},
        f"/FEATURES/{number}": {"data_features": {"feature": features}},
        f"/QUALITIES/{number}": {"data_qualities": {"quality": []}},
    }
    return {"/t.arff": arff} | {path: json.dumps(page).encode() for path, page in pages.items()}


@pytest.mark.parametrize("name", ["adult", "cardio", "brfss-diabetes"])
def test_a_download_is_cached_equals_a_local_copy_and_offline_says_what_to_do(
    name, stand_in, tmp_path, monkeypatch
):
    (url, files), base = stand_in, cohort(80)
    died, female = base["died"], base["female"].astype(int)
    frame = base[["age"]].assign(
        **{
            "adult": {
                "sex": female,
                "race": base["site"],
                "class": died.map({0: "<=50K", 1: ">50K"}),
            },
            "cardio": {"gender": female + 1, "cardio": died},
            "brfss-diabetes": {"ID": range(80), "Sex": female, "Diabetes_binary": died},
        }[name]
    )
    with pytest.raises(synthgrid.InputError, match=r"Run once with a network.*or add the `path`"):
        load_dataset(name)
    library, number = Card.model_validate(name).source.split("/")
    text = frame.to_csv(index=False).encode()
    files |= as_openml(frame, number, url) if library == "openml" else {"/uci/891": text}
    monkeypatch.setitem(origins.UCI_SHA256, "891", hashlib.sha256(text).hexdigest())
    downloaded = load_dataset(name)
    files.clear()
    (tmp_path / "copy.csv").write_bytes(text)
    for again in (name, {"use": name, "path": "copy.csv"}):
        assert load_dataset(again, tmp_path).fingerprint() == downloaded.fingerprint()
    assert downloaded.patients == (2 * died.value_counts().min() if library == "uci" else 80)
    assert "ID" not in downloaded.frame


def test_the_booster_keeps_to_one_thread(monkeypatch):
    from sklearn.ensemble import HistGradientBoostingClassifier as Booster
    from threadpoolctl import threadpool_info, threadpool_limits

    def threads():
        pools = (pool for pool in threadpool_info() if "scikit_learn" in pool["filepath"])
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "openmp"}

    seen, fit, x = [], Booster.fit, np.arange(40.0)[:, None]
    monkeypatch.setattr(Booster, "fit", lambda *given: seen.append(threads()) or fit(*given))
    with threadpool_limits(2, "openmp"):
        if threads() != {2}:
            pytest.skip("this scikit-learn has no OpenMP of its own")
        predict("boosting", "auc", (), (x, x[:, 0] % 2, None), x, 0, max_iter=2)
        assert (seen, threads()) == ([{1}], {2})


@pytest.mark.parametrize("measure", ["auc", "r2", "concordance"])
def test_a_linear_model_of_many_levels_does_not_depend_on_how_its_terms_are_stored(
    measure, monkeypatch
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"code": rng.integers(150, size=900).astype(str), "x": rng.random(900)})
    schema = Schema.infer(frame[:600])
    x, test = np.split(schema.encode(frame.mask(rng.random((900, 2)) < 0.1)), [600])
    terms = LinearTerms(schema.columns, x)
    assert terms(test, True).nnz <= 3 * len(test)
    assert (terms(test, True).toarray() == terms(test, False)).all()
    assert (
        terms(x, False)[:, 1:100].sum(axis=0).tolist()
        == (pd.Series(x[:, 0]).value_counts(dropna=False).tolist()[1:100])
    )
    train = (x, rng.integers(2, size=600).astype(float), rng.random(600))
    sparse = predict("linear", measure, schema.columns, train, test, 0)
    monkeypatch.setattr("synthgrid.metrics.learners.SPARSE", 1000)
    assert sparse == pytest.approx(predict("linear", measure, schema.columns, train, test, 0))
