"""The tables of docs/papers.md, from the results of a study's spec in examples/.

`python benchmarks/papers.py STUDY FOLDER`. STUDY is `el-kababji`, `kabir`, `kang` or `bouvarel`.
"""

import sys

import pandas as pd

import synthgrid

CRITERIA = ["estimate_agreement", "decision_agreement", "standardized_difference", "ci_overlap"]


def show(title, table, digits=3):
    print(f"{title}\n{table.round(digits).to_string()}\n")


def el_kababji(folder):
    """A failed or undefined cell counts as 0 in every criterion."""
    scores = synthgrid.load(folder)
    criteria = scores[scores["metric"].isin(CRITERIA) & (scores["status"] != "skipped")]
    criteria = criteria.fillna({"value": 0})
    table = criteria.pivot_table("value", "generator", ["metric", "variant"])
    show("All r", table[CRITERIA].T.swaplevel().sort_index(level=0, sort_remaining=False))
    published = criteria[criteria["variant"] == "published"]
    show("Published rule, by r", published.pivot_table("value", ["metric", "generator"], "r"))
    overlap = published[published["metric"] == "ci_overlap"]
    lacking = overlap.assign(value=overlap["status"] != "ok")
    show("Cells with no estimate", lacking.pivot_table("value", "dataset", "generator", "sum"))
    for name in ("hellinger", "hellinger_train_size"):
        show(name, scores[scores["metric"] == name].pivot_table("value", "generator", "r"))
    print(synthgrid.trials(folder).filter(regex="dataset|order_int").drop_duplicates().to_string())


def kabir(folder):
    scores = synthgrid.load(folder)
    table = scores.pivot_table("value", ["dataset", "generator"], "metric", sort=False)
    fidelity = ["sdmetrics_column_shapes", "sdmetrics_pair_trends_all", "validity"]
    privacy = ["new_rows", "dcr_ratio", "nndr", "membership_auc"]
    show("Scores", table[[*fidelity, *privacy, "detection_auc", "auc", "fit_seconds"]])


def kang(folder):
    scores = synthgrid.load(folder).query("metric == 'auc'")
    scores = scores.assign(value=100 * scores["value"].fillna(0))
    index = ["dataset", "generator"]
    show("AUC by learner", scores.pivot_table("value", index, "variant", sort=False), 1)
    seeds = scores.pivot_table("value", index, "seed", sort=False)
    bare = seeds.loc[[(dataset, name.partition(" + ")[0]) for dataset, name in seeds.index]]
    gain = seeds - bare.to_numpy()
    columns = {"mean": seeds.mean(axis=1), "error": seeds.sem(axis=1)}
    columns |= {"gain over no converter": gain.mean(axis=1), "its error": gain.sem(axis=1)}
    show("Over learners, and then seeds", pd.DataFrame(columns), 1)


def bouvarel(folder):
    rates = synthgrid.error_rates(folder).query("generator != 'independent'")
    measures = ["studies", "lacking", "bias", "mean_se", "empirical_se"]
    measures += ["false_positive_rate", "power", "coverage"]
    show("Error rates", rates.set_index(["task", "dataset", "generator", "variant"])[measures])
    kept = synthgrid.load(folder).query("metric in ['pairs', 'patients_lost']")
    show("Patients", kept.pivot_table("value", ["dataset", "generator", "variant"], "metric"), 4)


if __name__ == "__main__":
    studies = {"el-kababji": el_kababji, "kabir": kabir, "kang": kang, "bouvarel": bouvarel}
    studies[sys.argv[1]](sys.argv[2])
