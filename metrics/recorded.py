"""Figures that tasks and the harness record beside the scores."""

from .declaration import declare

declare(
    "estimate", "Treated against control in the augmented or matched study, on the model's scale."
)
declare("se", "The standard error of the estimate.")
declare("ci_low", "The lower confidence limit of the estimate.")
declare("ci_high", "The upper confidence limit of the estimate.")
declare("full_estimate", "The estimate from the full real trial.")
declare("full_se", "The standard error in the full real trial.")
declare("full_ci_low", "The lower confidence limit in the full real trial.")
declare("full_ci_high", "The upper confidence limit in the full real trial.")
declare("order_interaction", "The change in the effect from the first patient to the last.")
declare("order_interaction_se", "The standard error of that change.")
declare("order_interaction_ci_low", "The lower confidence limit of that change.")
declare("order_interaction_ci_high", "The upper confidence limit of that change.")
declare("patients_withheld", "How many patients the generator did not see.")
declare("withheld_at_random", "1 if the trial has no recruitment order to withhold by.")
declare("reallocated", "Places moved out of strata that the early patients never reached.")
declare("invalid_share", "Sampled values outside the training bounds or levels.", 0, 1)
declare("clipped_share", "Sampled numbers that the generator had to clip to the bounds.", 0, 1)
declare("fit_seconds", "Wall time of one fit of the generator.")
declare("on_gpu", "1 if a neural generator was fitted on a GPU.")
declare("sample_seconds", "Wall time of all the sampling for one cell.")
declare("adversary_accuracy", "How well the last forest of `arf` told its fakes from real rows.")
declare(
    "truth", "The known effect of a simulated study, in the patients that a variant stands for."
)
declare("error", "The estimate less the truth.")
declare("rejects", "1 if the interval excludes no effect.")
declare("covers", "1 if the interval holds the truth.", 1, 0)
declare("epsilon", "The privacy budget that one fit of a private generator spent.")
declare("delta", "The delta that goes with the `epsilon` of a private generator.")
declare("domain_from_data", "1 if the guarantee is conditional on bounds or levels read from rows.")
