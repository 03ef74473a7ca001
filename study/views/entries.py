"""What MLflow is told of a run, as plain values."""

import json
import math
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass

from study.analysis.series import correct_of
from study.storage.plan import Arm, Cell, Plan, digest
from study.storage.records import Run, Stress
from study.tables.columns import condition_values
from study.tables.stress import stress_row

_CURVES = ("train_loss", "train_accuracy", "val_loss", "val_accuracy", "worst_val_accuracy")
_TAG_LENGTH = 5000
_MORE = "The report has more findings."
_STATUSES = {
    "running": "RUNNING",
    "interrupted": "SCHEDULED",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}


def _saved_view(only: str, *metrics: str) -> str:
    columns = [f"metrics.`{name}`" for name in metrics]
    view = {"searchFilter": only, "orderByKey": columns[0], "orderByAsc": False}
    return json.dumps({**view, "selectedColumns": [*columns, "tags.`study`", "tags.`status`"]})


EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    # Left to itself, the table of runs shows no metric.
    "mlflow.sharedViewState.all": _saved_view(
        "tags.superseded = 'false'", "best_val_accuracy", "n_parameters"
    ),
    "mlflow.sharedViewState.finals": _saved_view(
        "tags.stage = 'final' and tags.selected = 'true'",
        "test_accuracy_mean",
        "test_accuracy_worst",
        "n_parameters",
    ),
}


@dataclass(frozen=True)
class Entry:
    name: str
    status: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]
    """Name, value and step."""


def entry(plan: Plan, run: Run, status: str, *, selected: bool, superseded: bool) -> Entry:
    arm = plan.all_arms[run.arm]
    which = f"seed {run.seed}" if run.trial is None else f"trial {run.trial}"
    tags = {
        **_arm_tags(plan, arm),
        "stage": run.stage,
        "status": status,
        "reason": run.reason or "",
        "selected": str(selected).lower(),
        "superseded": str(superseded).lower(),
        "run_id": run.id,
    }
    params = {
        "model": arm.model.name,
        "seed": run.seed,
        "train_frames": arm.train_frames,
        **{f"train_{key}": value for key, value in condition_values(arm.signal).items()},
        **run.settings,
    }
    metrics = [(name, getattr(e, name), e.epoch) for e in run.epochs for name in _CURVES]
    if run.status != "running":
        metrics += [
            ("best_val_accuracy", run.objective("val_accuracy"), len(run.epochs)),
            ("n_parameters", run.n_parameters, 0),
            ("macs", run.macs, 0),
            ("inference_us", run.inference_us, 0),
            *_test_metrics(plan, arm, run),
        ]
    return Entry(
        f"{arm.label[:200]} | {which}",
        _STATUSES[status],
        {key: value[:1000] for key, value in tags.items()},
        {key: str(value)[:1000] for key, value in params.items() if value is not None},
        [metric for metric in metrics if metric[1] is not None],
    )


def stress_entry(plan: Plan, stress: Stress) -> Entry:
    arm = plan.arms[stress.arm]
    metrics = []
    for finding in stress.findings:
        row = stress_row(stress, finding)
        if finding.axis is None:
            metrics += [
                (f"worst/{key}", row[f"test_{key}"])
                for key in stress.request.ranges_for(finding.found)
            ]
            metrics += [(f"worst/{key}", row[key]) for key in ("accuracy", "accuracy_drop")]
        else:
            way = f"{finding.axis}_{'up' if row['axis_end'] > row['axis_start'] else 'down'}"
            metrics += [(f"limit/{way}", row["axis_limit"]), (f"drop/{way}", row["accuracy_drop"])]
    tags = {**_arm_tags(plan, arm), "stage": "stress", "status": "complete", "stress_id": stress.id}
    tags["superseded"] = "false"
    return Entry(
        f"{arm.label[:200]} | stress",
        _STATUSES["complete"],
        tags,
        {"model": arm.model.name[:1000], "ranges": stress.request.text},
        [(name, value, 0) for name, value in metrics],
    )


def findings_text(findings: list[str]) -> str:
    """As many as fit an experiment's tag, as a Markdown code block, so that users' text stays text."""
    text = ""
    for sentence in findings:
        lines = textwrap.indent(textwrap.fill(sentence, 120, break_on_hyphens=False), "    ")
        if len(text) + len(lines) > _TAG_LENGTH - len(_MORE) - 2:
            return text + _MORE
        text += lines + "\n\n"
    return text


def _arm_tags(plan: Plan, arm: Arm) -> dict[str, str]:
    names = {"study": plan.name, "arm": arm.id, "label": arm.label, "method": arm.method}
    return {key: value[:1000] for key, value in {**names, "train": arm.train}.items()}


def _test_metrics(plan: Plan, arm: Arm, run: Run) -> list[tuple[str, float, int]]:
    scores = {c.id: run.scores[c.id] for c in plan.cells_of(arm) if c.id in run.scores}
    accuracy = {cell: correct_of(arm, counts) / sum(counts) for cell, counts in scores.items()}
    if not accuracy:
        return []
    # MLflow shows the highest step, so an extended study shows the figures over all its cells.
    metrics = [
        ("test_accuracy_mean", sum(accuracy.values()) / len(accuracy), len(accuracy)),
        ("test_accuracy_worst", min(accuracy.values()), len(accuracy)),
    ]
    for name, steps in curves(plan.cells_of(arm)).items():
        metrics += [
            (name, accuracy[cell], step) for cell, step in steps.items() if cell in accuracy
        ]
    return metrics


def curves(cells: tuple[Cell, ...]) -> dict[str, dict[str, int]]:
    """For each test condition a metric's name, and the step at which each of its cells is logged.

    The step is the SNR in dB. Steps are whole numbers, so finer levels are in tenths of a dB, or
    finer still, and the name says so.
    """
    grouped: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        level = cell.signal.level_db
        grouped[f"{cell.condition} clean" if level == math.inf else cell.condition].append(cell)
    found = {}
    for condition, members in grouped.items():
        name = _metric_name(condition)
        levels = {c.id: x for c in members if isinstance(x := c.signal.level_db, float)}
        if len(levels) < len(members) or math.inf in levels.values():
            found[f"accuracy/{name}"] = {members[0].id: 0}
            continue
        scale = next(
            (10**n for n in range(6) if all(round(x, n) == x for x in levels.values())), 10**6
        )
        axis = members[0].signal.level_key + (f"_x{scale}" if scale > 1 else "")
        found[f"accuracy_by_{axis}/{name}"] = {c: round(x * scale) for c, x in levels.items()}
    return found


def _metric_name(text: str) -> str:
    """Legal in MLflow, and distinct for distinct texts."""
    pair = r"\w+=[\w-]+(\.\d+)?"
    if len(text) <= 150 and re.fullmatch(rf"(\w+( \w+)*|{pair})(, {pair})*", text):
        return text.replace("=", ":").replace(", ", " ")
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text)[:100]}-{digest(text, 6)}"
