"""What the report reads: a study's plan, tables and sample inputs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from study.analysis.importance import Importance, importances
from study.folder import Folder
from study.plan import MAXIMISED, Arm
from study.store import Store
from study.tables.sql import connect


class Study:
    def __init__(self, folder: Folder) -> None:
        self.folder, self._store = folder, Store(folder)
        self.plan = self._store.plan()
        self._database = connect([folder])
        self.runs = self.ask("FROM runs")
        self.summary = self._named(self.ask("FROM summary WHERE accuracy IS NOT NULL"))
        self.robustness = self._named(self.ask("FROM robustness WHERE mean_accuracy IS NOT NULL"))
        self.comparisons = self._named(self.ask("FROM comparisons"))
        self.objective = next((o for o in self.plan.objectives if o in MAXIMISED), "val_accuracy")

    def ask(self, sql: str, parameters: Sequence[Any] = ()) -> pd.DataFrame:
        return self._database.execute(sql, parameters).df()

    @staticmethod
    def _named(table: pd.DataFrame) -> pd.DataFrame:
        """Wherever a reference that was given the channel is named, the name says so."""
        for name in ("series", "variant"):
            table.loc[table["given_channel"], name] += " (given the channel)"
        return table

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The search runs that have a result to judge their settings by."""
        runs = self.runs
        return runs[(runs["stage"] == "search") & runs["status"].isin(["complete", "pruned"])]

    @cached_property
    def finals(self) -> pd.DataFrame:
        return self.runs[(self.runs["stage"] == "final") & self.runs["selected"]]

    @cached_property
    def importances(self) -> dict[str, list[Importance]]:
        """By method. A trial that diverged ranks last."""
        runs = self.runs[self.runs["stage"] == "search"]
        runs = runs[runs["status"].isin(["complete", "pruned", "diverged"])]
        found = {}
        for method, trials in runs.groupby("method", sort=False):
            arms = (self.plan.arms[arm] for arm in trials["arm"].unique())
            names = {d.name: d.columns[0] for arm in arms for d in arm.space.searched}
            values = pd.DataFrame({name: trials[column] for name, column in names.items()})
            result = trials[self.objective].where(trials["status"] != "diverged", -1)
            found[str(method)] = importances(values, result.to_numpy(), trials["arm"].to_numpy())
        return found

    def samples(self, arm: Arm) -> np.ndarray | None:
        path = self._store.samples_path(arm.id)
        if not path.exists():
            return None
        with np.load(path) as file:
            return np.asarray(file["inputs"])
