"""The table of the report's figures. A function that has nothing to show yields nothing."""

from collections.abc import Callable, Iterator

from dashboards.figures import (
    accuracy,
    comparisons,
    confusion,
    cost,
    effects,
    impairments,
    learning,
    mismatch,
    samples,
    search,
    stress,
)
from dashboards.figures.spec import Figure
from dashboards.sources import Study

# By the name of its files: the heading, and what draws it.
SECTIONS: dict[str, tuple[str, Callable[[Study], Iterator[Figure]]]] = {
    "effects": ("Accuracy against each parameter", effects.against_values),
    "accuracy": ("Accuracy against SNR", accuracy.accuracy_curves),
    "impairments": ("Accuracy against each impairment", impairments.sweeps),
    "stress": ("How far each axis can go", stress.limits),
    "train-test": ("Training against test conditions", mismatch.heat_map),
    "mismatch": ("Accuracy under mismatch", mismatch.box_plots),
    "comparisons": ("Paired comparisons with the baseline", comparisons.paired_differences),
    "confusion": ("Confusion matrices", confusion.confusion_matrices),
    "parameters": ("Trials against each searched parameter", search.parameter_effects),
    "importance": ("Parameter importance", search.importance),
    "search": ("Search progress", search.progress),
    "cost": ("Accuracy against cost", cost.methods_by_cost),
    "search-cost": ("Accuracy against cost in the search", cost.trials_by_cost),
    "learning": ("Learning curves", learning.learning_curves),
    "inputs": ("Inputs as the models see them", samples.sample_inputs),
}
