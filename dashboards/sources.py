"""What the report reads: a study's plan, tables and sample inputs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from search_spaces.space import Value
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
        self.runs = self.ask("FROM runs WHERE NOT superseded")
        self.summary = self._named(self.ask("FROM summary WHERE accuracy IS NOT NULL"))
        self.robustness = self._named(self.ask("FROM robustness WHERE mean_accuracy IS NOT NULL"))
        self.comparisons = self._named(self.ask("FROM comparisons"))
        self.stress = self.ask("FROM stress")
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
            values = pd.DataFrame(self.draws(trials))
            result = trials[self.objective].where(trials["status"] != "diverged", -1)
            found[str(method)] = importances(values, result.to_numpy(), trials["arm"].to_numpy())
        return found

    def draws(self, runs: pd.DataFrame) -> list[dict[str, Value]]:
        """For each row of `runs`, the values that its search drew."""
        found = []
        for row in runs.to_dict("records"):
            space = self.plan.arms[row["arm"]].space
            # A column that is null in some rows has lost its type on the way through pandas.
            settings = {
                column: type(each.default)(row[column])
                for each in space.dimensions
                for column in each.columns
                if pd.notna(row[column])
            }
            found.append(space.draws(settings))
        return found

    @cached_property
    def winners(self) -> dict[str, dict[str, Value]]:
        """By searching arm, what its winner drew."""
        runs = self.trials[self.trials["selected"]]
        return dict(zip(runs["arm"], self.draws(runs), strict=True))

    def samples(self, arm: Arm) -> np.ndarray | None:
        path = self._store.samples_path(arm.id)
        if not path.exists():
            return None
        with np.load(path) as file:
            return np.asarray(file["inputs"])
