"""The predictive models of the usual libraries, by name. Metrics and converters both use them."""

import importlib.util
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from .errors import suggest


class Learner(NamedTuple):
    """Classes of one module, and the settings that turn the regressor into a Poisson one."""

    module: str
    classifier: str
    regressor: str
    poisson: dict[str, Any]
    settings: dict[str, Any]

    def make(self, kind: str, settings: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(self.module), kind)(**settings)


_ONE_THREAD = {"n_jobs": 1}
LEARNERS = {
    "boosting": Learner(
        "sklearn.ensemble",
        "HistGradientBoostingClassifier",
        "HistGradientBoostingRegressor",
        # Unpenalised, a leaf of early deaths takes a step that overflows.
        {"loss": "poisson", "l2_regularization": 1.0},
        {"early_stopping": False},
    ),
    "linear": Learner("sklearn.linear_model", "LogisticRegression", "Ridge", {}, {}),
    "random-forest": Learner(
        "sklearn.ensemble",
        "RandomForestClassifier",
        "RandomForestRegressor",
        {},  # Under either loss, a leaf predicts its events over its exposure.
        {"min_samples_leaf": 5, "max_features": "sqrt"},
    ),
    "xgboost": Learner(
        "xgboost", "XGBClassifier", "XGBRegressor", {"objective": "count:poisson"}, _ONE_THREAD
    ),
    "lightgbm": Learner(
        "lightgbm",
        "LGBMClassifier",
        "LGBMRegressor",
        {"objective": "poisson"},
        {"verbose": -1, "deterministic": True, "force_col_wise": True, **_ONE_THREAD},
    ),
    "catboost": Learner(
        "catboost",
        "CatBoostClassifier",
        "CatBoostRegressor",
        {"loss_function": "Poisson"},
        # It would write its logs to the current folder.
        {"iterations": 300, "verbose": False, "allow_writing_files": False, "thread_count": 1},
    ),
}


def _installed(name: str) -> str:
    if name not in LEARNERS:
        raise ValueError(f"unknown learner '{name}'. {suggest(name, LEARNERS)}")
    if importlib.util.find_spec(LEARNERS[name].module.partition(".")[0]) is None:
        raise ValueError(f"{name} is not installed. Install synthgrid with its extra `boosters`")
    return name


LearnerName = Annotated[str, AfterValidator(_installed)]
