"""What the matching task records of its pairs."""

from functools import partial

from .declaration import POSITIVE, declare

_declare = partial(declare, group="matching")
_declare("pairs", "How many pairs were made.")
_declare("patients_lost", "The share of real patients who are in no pair.", 0, 1)
_declare("max_smd", "The largest standardised difference of a confounder.", 0, 1, POSITIVE)
_declare("score_overlap", "The area that the arms' histograms of propensity scores share.", 1, 0)
_declare("max_smd_before", "The largest standardised difference before matching.")
_declare("score_overlap_before", "The overlap of the propensity scores before matching.")
_declare("patients_excluded", "How many patients have no outcome, or are in neither arm.")
_declare("ties_shuffled", "1 if ties were broken at random, as the rows' order tells the outcome.")
