"""The analyses of trials: each estimates treated against control."""

from .analyser import Analyser, Estimate, analyse
from .checks import check_analyses
from .model import MODELS, Undefined, effect_of, model_of

__all__ = [
    "MODELS",
    "Analyser",
    "Estimate",
    "Undefined",
    "analyse",
    "check_analyses",
    "effect_of",
    "model_of",
]
