"""Studies: `run` one, `load` its results, or use a model with `load_classifier`."""

from study.api import load, load_classifier, run
from study.errors import BadInput, Stopped

__all__ = ["BadInput", "Stopped", "load", "load_classifier", "run"]
