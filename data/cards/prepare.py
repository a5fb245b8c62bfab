"""What the cards' `where` cannot say: joins, derived outcomes and recruitment order."""

import numpy as np
import pandas as pd

from ..table import read_source


def _within_site(frame: pd.DataFrame, site: str, number: str) -> "pd.Series[float]":
    """Each site numbers its own patients, so sites are taken to recruit side by side."""
    numbers = frame[number].astype(float).groupby(frame[site])
    return (numbers.rank(method="dense") - 0.5) / numbers.transform("nunique")


def bladder(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[(frame["enum"] == 1) & (frame["stop"] > 0)]


def udca(frame: pd.DataFrame) -> pd.DataFrame:
    entry = read_source("rdatasets/survival/udca").set_index("id")["entry.dt"]
    return frame.assign(entered=frame["id"].astype(int).map(entry), log_bili=np.log(frame["bili"]))


def indomethacin(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(recruited=_within_site(frame, "site", "id"))


def periodontal(frame: pd.DataFrame) -> pd.DataFrame:
    early = frame["Preg.ended...37.wk"] == "Yes"
    return frame.assign(
        recruited=_within_site(frame, "Clinic", "PID"),
        preterm=early & (frame["Birth.outcome"] != "Elective abortion"),
        days=frame["GA.at.outcome"].clip(0, 259),
    )


def licorice(frame: pd.DataFrame) -> pd.DataFrame:
    pain = frame["pacu30min_throatPain"]
    return frame.assign(sore_throat=(pain > 0).astype(float).where(pain.notna()))
