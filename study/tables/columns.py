"""The names and types of the tables' columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from amccore.evaluation.metrics import AUROC, OF_CONFUSION, OF_SCORES
from amccore.signals.draws import Between, Drawn, OneOf
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.keys import NAMES, NUMBERS
from amccore.sources.conditions import Source

Types = dict[str, type]
Row = Mapping[str, Any]

ARM: Types = {"study": str, "arm": str, "label": str, "method": str, "model": str, "ablated": str}
CONDITION: Types = {
    "modulations": str,
    "symbols": int,
    "samples_per_symbol": int,
    "pulse": str,
    "rolloff": float,
    "snr_db": float,
    "ebn0_db": float,
    "beta": float,
    "tx": int,
    "rx": int,
    "channel": str,
    "channel_seed": int,
    **dict.fromkeys(IMPAIRMENTS, float),
    "noise": str,
    "impairment": str,
    **dict.fromkeys((*NAMES, "channel_matrix"), str),
    **dict.fromkeys(NUMBERS, float),
    "added_snr_db": float,
    "sha256": str,
}
TRAIN: Types = {"train": str, "train_frames": int} | {f"train_{k}": v for k, v in CONDITION.items()}
TEST: Types = {
    "cell": str,
    "test": str,
    "test_condition": str,
    "matched": bool,
    "unknown_classes": str,
} | {f"test_{key}": kind for key, kind in CONDITION.items()}
SERIES: Types = {"series": str, "variant": str, "is_reference": bool, "given_channel": bool}

RUN: Types = {
    "run_id": str,
    "stage": str,
    "trial": int,
    "seed": int,
    "status": str,
    "reason": str,
    "selected": bool,
    "best_so_far": bool,
    "superseded": bool,
    "pareto": bool,
    "val_accuracy": float,
    "worst_val_accuracy": float,
    "best_epoch": int,
    "epochs_done": int,
    "n_parameters": int,
    "macs": int,
    "seconds": float,
    "inference_us": float,
    "node": str,
    "device": str,
    "precision_used": str,
}
EPOCH: Types = {
    "epoch": int,
    "train_loss": float,
    "train_accuracy": float,
    "val_loss": float,
    "val_accuracy": float,
    "worst_val_accuracy": float,
    "seconds": float,
}
SCORE: Types = {"frames": int, "correct": int, "accuracy": float}
BUILT_IN_METRICS = (*OF_CONFUSION, *OF_SCORES, AUROC)
PAIR: Types = {"true_class": str, "predicted_class": str, "count": int}
SEEDS: Types = {
    "seeds": int,
    "seeds_planned": int,
    "seeds_failed": int,
    "seeds_at_chance": int,
    "ci_over": str,
}
INTERVAL: Types = {"ci_low": float, "ci_high": float}
ROBUSTNESS: Types = {
    "level": str,
    "levels": int,
    "mean_accuracy": float,
    **INTERVAL,
    "worst_accuracy": float,
    "worst_db": float,
    "mismatch_loss": float,
    "mismatch_ci_low": float,
    "mismatch_ci_high": float,
    "db_for_90": float,
    "db_for_90_or_less": bool,
}
COMPARISON: Types = {
    "baseline": str,
    "metric": str,
    "seeds": int,
    "seeds_failed": int,
    "seeds_at_chance": int,
    "levels": int,
    "difference": float,
    **INTERVAL,
    "ci_level": float,
    "p_unadjusted": float,
    "p_value": float,
    "verdict": str,
    "seeds_needed": int,
}

EFFECT: Types = {
    "parameter": str,
    "value": str,
    "reference": str,
    "accuracy": float,
    "reference_accuracy": float,
}

IMPORTANCE: Types = {
    "study": str,
    "method": str,
    "parameter": str,
    "trials": int,
    "fraction": float,
    "p_value": float,
}
FINDING: Types = {"study": str, "finding": str}

STRESS: Types = {
    "stress_id": str,
    "ranges": str,
    "finding": str,
    "axis": str,
    "axis_start": float,
    "axis_end": float,
    "axis_limit": float,
    "breaks_at": float,
    "seeds": int,
    "seeds_failed": int,
    "search_accuracy": float,
    "start_accuracy": float,
    "accuracy": float,
    **INTERVAL,
    "accuracy_drop": float,
    "drop_ci_low": float,
    "drop_ci_high": float,
    "drop_at_break": float,
    "confirmed": bool,
    "test": str,
    **{f"test_{key}": kind for key, kind in CONDITION.items()},
}

PREDICTION = ("frame", "confidence", "probabilities")

_GROUPS = (
    PREDICTION,
    ARM,
    SERIES,
    TRAIN,
    TEST,
    RUN,
    EPOCH,
    SCORE,
    PAIR,
    SEEDS,
    ROBUSTNESS,
    COMPARISON,
    STRESS,
)


def metric_columns(name: str) -> tuple[str, str, str]:
    """In `summary`: the mean and its interval."""
    return name, f"{name}_ci_low", f"{name}_ci_high"


_FIXED = {
    column for group in (*_GROUPS, *map(metric_columns, BUILT_IN_METRICS)) for column in group
}


def is_reserved(parameter: str) -> bool:
    """SQL ignores case, so a column's name is taken in any."""
    return parameter.lower() in _FIXED


def parameter_column(name: str) -> str:
    """A stored study may have a parameter whose name a column has taken since."""
    return f"parameter_{name}" if name != "model" and is_reserved(name) else name


def parameter_columns(values: Row) -> dict[str, Any]:
    return {parameter_column(name): value for name, value in values.items()}


def condition_values(signal: Source) -> dict[str, Any]:
    """A drawn quantity has no value."""
    values = {
        key: None if isinstance(value, Drawn) else value for key, value in signal.columns.items()
    }
    return dict.fromkeys(CONDITION) | values | {"modulations": ",".join(signal.modulations)}


def condition_types(conditions: Iterable[Source]) -> Types:
    """With the arguments of users' noises and impairments."""
    steps = {step for each in conditions for step in each.user_steps}
    kinds: dict[str, set[type]] = {}
    for name, value in (argument for step in steps for argument in step.arguments):
        kinds.setdefault(name, set()).add(
            float if isinstance(value, OneOf | Between) else type(value)
        )
    return CONDITION | {name: _common(kinds[name]) for name in sorted(kinds)}


def prefixed(prefix: str, values: Row) -> dict[str, Any]:
    return {f"{prefix}_{key}": value for key, value in values.items()}


def _common(kinds: set[type]) -> type:
    return next(iter(kinds)) if len(kinds) == 1 else float if kinds == {int, float} else str


def parameter_types(rows: Iterable[Row]) -> Types:
    """One type for each parameter, although two models may declare it differently."""
    seen: dict[str, set[type]] = {}
    for row in rows:
        for name, value in row.items():
            seen.setdefault(parameter_column(name), set()).add(type(value))
    return {name: _common(kinds) for name, kinds in seen.items()}


def column(rows: Sequence[Row], name: str, kind: type) -> list[Any]:
    return [None if (value := row.get(name)) is None else kind(value) for row in rows]
