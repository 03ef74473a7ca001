"""The searches whose curves are recorded, each on a grid over its space."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from benchmarks import links, task
from benchmarks.measuring import scratch, study_file
from study.planning.arms import make_plan
from study.planning.externals import Externals
from study.planning.history import History
from study.spec.document import read
from study.spec.schema import check
from study.storage.plan import Plan

TEST_FRAMES = 1000
"""For each class, so that the error of a test accuracy is small beside half a point."""


@dataclass(frozen=True)
class SearchTask:
    name: str
    signal: dict[str, Any]
    frames: dict[str, int]
    fixed: dict[str, Any]
    space: dict[str, dict[str, Any]]
    """As in a study file. Every range is logarithmic."""
    cells: dict[str, int]
    """Into how many equal parts each range is cut. The middle of each part is recorded."""

    @property
    def classes(self) -> int:
        return len(self.signal["modulations"])

    @property
    def val_frames(self) -> int:
        """Over all classes."""
        return self.frames["val"] * self.classes

    def plan(self, **search: Any) -> Plan:
        """Of the study that searches this space, with these keys under `search`."""
        study = {
            "signal": self.signal,
            "frames": self.frames,
            "parameters": self.fixed | self.space,
            "search": {"trials": task.TRIALS, **search},
        }
        with scratch() as directory:
            spec = check(document := read(study_file(directory, study)))
            return make_plan(document, spec, Externals.read(document, spec), History(None))[0]

    def axis(self, name: str) -> list[Any]:
        """The recorded values of one parameter."""
        domain = self.space[name]
        if "values" in domain:
            return list(domain["values"])
        points = np.geomspace(domain["min"], domain["max"], 2 * self.cells[name] + 1)
        return [float(f"{each:.3g}") for each in points[1::2]]

    def grid(self) -> list[dict[str, Any]]:
        points = product(*map(self.axis, self.space))
        return [dict(zip(self.space, point, strict=True)) for point in points]


DILNET = SearchTask(
    "dilnet",
    task.LINK,
    task.FRAMES,
    {"model": "dilnet", **task.FIXED, "precision": "bfloat16"},
    task.SPACE,
    {"lr": 10, "penalty_weights": 3},
)
GSENET = SearchTask(
    "gsenet",
    {
        "modulations": ["bpsk", "qpsk", "8psk", "16qam"],
        "symbols": 1000,
        "ebn0_db": {"min": -4, "max": 5},
    },
    {"train": 250, "val": 200},
    {"model": "gsenet", "width": 0.125, "pixels": 32, "epochs": 8, "reflect": True},
    {
        "lr": {"min": 5e-4, "max": 1e-1, "log": True},
        "batch_size": {"values": [32, 64, 128]},
        "se_reduction": {"values": [2, 4, 16]},
    },
    {"lr": 8},
)
POINTSET = SearchTask(
    "pointset",
    links.SINGLE,
    {"train": 150, "val": 250},
    {"model": "pointset", "epochs": 24},
    {
        "lr": {"min": 1e-4, "max": 0.3, "log": True},
        "weight_decay": {"min": 0.01, "max": 10, "log": True},
        "batch_size": {"values": [64, 128, 256, 512]},
        "width": {"values": [0.5, 1, 2]},
    },
    {"lr": 7, "weight_decay": 4},
)
"""Its best settings start slowly: a high learning rate and weight decay pay only as the rate falls."""
TASKS = (DILNET, GSENET, POINTSET)
