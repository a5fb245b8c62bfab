"""Plain words for the columns of a leaderboard."""

from ...metrics import METRICS

_OWN = {
    "rank": "Its place. Those marked = share it: a lower one is given only to the clearly beaten.",
    "mean_score": "The metric that ranks each task, scaled from 0 at its worst to 1 at its ideal, "
    "and averaged.",
    "mean_rank": "Its rank in each cell, averaged. 1 is best, and a failed cell is last.",
    "win_rate": "How often it beats another entry in the same cell. A draw counts as half.",
    "gain_over_real": "Its score less that of the real patients alone, cell by cell.",
    "replication_gain": "Overlap with the full study's interval, less that of the real patients "
    "alone. Above 0, the synthetic patients help.",
    "false_positive_rate": "How often it finds an effect in simulated studies that have none. It "
    "should be 5%.",
    "power": "How often it finds the effect in simulated studies that have one.",
    "coverage": "How often the interval holds the truth of a simulated study. It should be 95%.",
    "cells": "How many of its cells are done. A cell is one task, dataset, r and seed.",
    "failed": "Cells that raised an error, crashed, or ran out of time or memory.",
    "undefined": "Cells in which one of these values does not exist.",
}
_CAPITALS = {"auc": "AUC", "ci": "CI", "smd": "SMD", "dcr": "DCR", "nndr": "NNDR", "r2": "R²"}


def label(name: str) -> str:
    text = " ".join(_CAPITALS.get(word, word) for word in name.split("_"))
    return text[:1].upper() + text[1:]


def meaning(name: str) -> str:
    metric = METRICS.all().get(name)
    if metric is None:
        return _OWN.get(name, "A metric that the authors of this run defined.")
    better = f" {(metric.direction or '').capitalize()} is better." * bool(metric.direction)
    return metric.summary + better
