"""A task's recorded curves, as a CSV file beside this one."""

import csv
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.curves.tasks import SearchTask


@dataclass(frozen=True)
class Curve:
    """One configuration, trained to its end."""

    seconds: float
    """Of CPU time, for all its epochs."""
    test_accuracy: float
    """Of the epoch that is kept. No policy sees it."""
    val_accuracy: tuple[float, ...]
    """For each epoch."""


def _path(task: SearchTask) -> Path:
    return Path(__file__).with_name(f"{task.name}.csv")


def write(task: SearchTask, curves: Iterable[Curve]) -> None:
    """`curves` are in the order of the task's grid. The file counts the correct validation frames."""
    rows = [[*task.space, "seconds", "test_accuracy", "val_correct"]]
    for draws, curve in zip(task.grid(), curves, strict=True):
        correct = " ".join(str(round(each * task.val_frames)) for each in curve.val_accuracy)
        rows.append(
            [*draws.values(), f"{curve.seconds:.2f}", f"{curve.test_accuracy:.4f}", correct]
        )
    with _path(task).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


class Table:
    def __init__(self, task: SearchTask) -> None:
        self.task = task
        self._axes = {name: task.axis(name) for name in task.space}
        with _path(task).open(newline="") as file:
            self.curves = {
                tuple(float(row[name]) for name in task.space): Curve(
                    float(row["seconds"]),
                    float(row["test_accuracy"]),
                    tuple(int(each) / task.val_frames for each in row["val_correct"].split()),
                )
                for row in csv.DictReader(file)
            }

    def nearest(self, draws: Mapping[str, Any]) -> Curve:
        """The curve of the recorded configuration that is nearest on logarithmic axes."""

        def snapped(name: str) -> float:
            return min(self._axes[name], key=lambda each: abs(math.log(each / draws[name])))

        return self.curves[tuple(map(snapped, self._axes))]
