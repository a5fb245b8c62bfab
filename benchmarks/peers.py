"""The same work as plain code on the usual libraries: lifelines, scikit-learn and stock pgmpy.

Run as a script, it computes the accrual grid serially. synthgrid only loads the trials.
"""

import math
import sys
import warnings

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.exceptions import ConvergenceError
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator
from pgmpy.sampling import BayesianModelSampling
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from synthgrid.data import load_dataset

REFILLS = 10


def is_label(column):
    return column.dtype.kind not in "iuf" or column.nunique() <= 10


def codes(frame, bins=None):
    """Integer states. With `bins`, numbers are cut at their quantiles."""
    return pd.DataFrame(
        {
            name: pd.factorize(
                column if is_label(column) else pd.qcut(column, bins, duplicates="drop"),
                use_na_sentinel=False,
            )[0]
            for name, column in frame.items()
        }
    )


def donors(real, synthetic, rng):
    """For each synthetic group, the position of a random real row in the same group."""
    rows = np.empty(len(synthetic), dtype=int)
    for group in np.unique(synthetic):
        wanted = synthetic == group
        rows[wanted] = rng.choice(np.flatnonzero(real == group), wanted.sum())
    return rows


class Bootstrap:
    def __init__(self, frame):
        self.frame = frame

    def sample(self, n, rng):
        return self.frame.sample(n, replace=True, random_state=rng, ignore_index=True)


class Trees:
    def __init__(self, frame):
        self.frame, self.trees = frame, []
        self.x = np.column_stack(
            [
                pd.factorize(column)[0] if is_label(column) else column.fillna(column.mean())
                for _, column in frame.items()
            ]
        )
        for j, name in enumerate(frame.columns[1:], start=1):
            model = DecisionTreeClassifier if is_label(frame[name]) else DecisionTreeRegressor
            tree = model(min_samples_leaf=5).fit(self.x[:, :j], self.x[:, j])
            self.trees.append((tree, tree.apply(self.x[:, :j])))

    def sample(self, n, rng):
        rows = [rng.integers(len(self.x), size=n)]
        for tree, leaves in self.trees:
            x = np.column_stack([self.x[chosen, j] for j, chosen in enumerate(rows)])
            rows.append(donors(leaves, tree.apply(x), rng))
        columns = zip(self.frame.items(), rows, strict=True)
        return pd.DataFrame({name: column.array[chosen] for (name, column), chosen in columns})


class Network:
    def __init__(self, frame):
        self.frame = frame
        self.states = codes(frame, min(10, math.ceil(len(frame) ** (1 / 3))))
        search = HillClimbSearch("bic-d", max_indegree=3, return_type="dag", show_progress=False)
        model = DiscreteBayesianNetwork(search.fit(self.states).causal_graph_.edges())
        model.add_nodes_from(frame.columns)
        model.fit(self.states, DiscreteBayesianEstimator(prior_type="BDeu"))
        self.sampler = BayesianModelSampling(model)

    def sample(self, n, rng):
        states = self.sampler.forward_sample(n, show_progress=False, n_jobs=1)
        return pd.DataFrame(
            {
                name: column.array[donors(self.states[name].to_numpy(), states[name].values, rng)]
                for name, column in self.frame.items()
            }
        )


def cox(frame, analysis):
    arm, event = analysis.arm, analysis.event
    if arm.others == "omit":
        frame = frame[frame[arm.column].isin([*arm.treated, *arm.control])]
    table = frame[list({analysis.time, *analysis.covariates, *analysis.strata})].assign(
        treated=frame[arm.column].isin(arm.treated),
        event=frame[event.column].isin(event.value or [1]),
    )
    strata = list(analysis.strata) or None
    try:
        fit = CoxPHFitter().fit(table.dropna(), analysis.time, "event", strata=strata)
    except ConvergenceError:
        return np.nan, np.nan
    return fit.params_["treated"], fit.standard_errors_["treated"]


def hellinger(real, tables):
    distances = []
    for name, column in real.items():
        columns = [column, *(table[name] for table in tables)]
        if not is_label(column):
            cuts = column.quantile(np.arange(1, 10) / 10).unique()
            columns = [pd.Series(np.where(c.isna(), -1, np.searchsorted(cuts, c))) for c in columns]
        first, *others = (c.value_counts(normalize=True, dropna=False) ** 0.5 for c in columns)
        distances += [math.sqrt((first.sub(q, fill_value=0) ** 2).sum() / 2) for q in others]
    return np.mean(distances)


def cell(dataset, generator, r, rng):
    frame, roles = dataset.frame, dataset.schema.roles
    order = rng.permutation(len(frame)) if dataset.order is None else np.argsort(dataset.order)
    early, late = (frame.iloc[part] for part in np.split(order, [int((1 - r) * len(frame))]))
    model = generator(early.reset_index(drop=True))
    pool = model.sample(REFILLS * len(early), rng)
    tables = [pool.iloc[i * len(early) : (i + 1) * len(early)] for i in range(REFILLS)]
    by = [*roles.arms, *roles.strata]
    needed = late.groupby(by, observed=True).size()
    needed = needed[needed.index.isin(early.groupby(by, observed=True).size().index)]
    while True:
        found = pool.groupby(by, observed=True).indices
        if all(len(found.get(group, ())) >= REFILLS * count for group, count in needed.items()):
            break
        pool = pd.concat([pool, model.sample(REFILLS * len(early), rng)], ignore_index=True)
    refills = [
        pool.iloc[np.concatenate([found[g][i * n : (i + 1) * n] for g, n in needed.items()])]
        for i in range(REFILLS)
    ]
    analysis = dataset.analyses["primary"]
    fits = np.array(
        [cox(pd.concat([early, part], ignore_index=True), analysis) for part in refills]
    )
    return fits[:, 0].mean(), hellinger(early, refills), hellinger(early, tables)


def grid(trials, seeds):
    for name in trials:
        dataset = load_dataset(name)
        cox(dataset.frame, dataset.analyses["primary"])
        for generator in (Bootstrap, Trees, Network):
            for r in (0.1, 0.2, 0.3, 0.4, 0.5):
                for seed in range(seeds):
                    scores = cell(dataset, generator, r, np.random.default_rng(seed))
                    print(name, generator.__name__, r, seed, *scores)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    grid(sys.argv[2:], int(sys.argv[1]))
