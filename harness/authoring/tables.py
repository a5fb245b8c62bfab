"""The made-up tables that a generator is checked on."""

import numpy as np
import pandas as pd

from ...data import Roles, Schema

ROWS = 60
SMALL = 40
TINY = 5
_KINDS = {"age": "integer", "visits": "integer", "weight": "continuous", "months": "continuous"}
_ROLES = Roles(
    arms=("arm",),
    strata=("site",),
    outcomes=("died", "months"),
    sensitive=("female",),
    target="died",
)


def schema_of(frame: pd.DataFrame) -> Schema:
    kinds = {name: kind for name, kind in _KINDS.items() if name in frame}
    return Schema.infer(frame, kinds, _ROLES if "arm" in frame else None)


def trial(rows: int = ROWS) -> pd.DataFrame:
    """Numbers and levels, with no gaps."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "arm": np.resize(["drug", "placebo"], rows),
            "site": rng.choice(["Lyon", "Oslo", "Cork"], rows),
            "female": rng.permutation(rows) % 2 == 0,
            "age": rng.integers(40, 80, rows),
            "weight": rng.normal(75, 9, rows).round(1),
            "months": (1 + rng.exponential(12, rows)).round(2),
            "died": rng.permutation(rows) % 2,
        }
    )


def with_gaps() -> pd.DataFrame:
    frame, rng = trial(SMALL), np.random.default_rng(1)
    columns = {
        "weight": frame["weight"],
        "visits": pd.Series(rng.integers(50, size=SMALL), dtype="Int64"),
        "smokes": pd.Series(rng.random(SMALL) < 0.5, dtype="boolean"),
        "stage": pd.Series(rng.choice(["I", "II"], SMALL), dtype="category"),
        "blood": pd.Series(rng.choice(["A", "B", "O"], SMALL)),
    }
    return frame.assign(**{k: c.mask(rng.random(SMALL) < 0.3) for k, c in columns.items()})


def with_dates() -> pd.DataFrame:
    days = pd.date_range("2020-01-01", periods=SMALL, freq="9D")
    return trial(SMALL).assign(
        diagnosed=days.where(np.arange(SMALL) % 3 > 0),
        seen=pd.date_range("2021-03-01 08:30", periods=SMALL, freq="7h", tz="Europe/Oslo"),
    )


def with_constants() -> pd.DataFrame:
    return trial(SMALL).assign(dose=7, country="Ireland", unrecorded=np.nan)


def narrow() -> list[pd.DataFrame]:
    frame = with_constants()
    sets = (["age"], ["site"], ["age", "months"], ["female", "died"], ["dose", "country"])
    return [frame[names] for names in sets]
