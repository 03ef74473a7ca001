"""What the report reads: a study's plan, tables and sample inputs."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from search_spaces.space import Value
from study.findings.wording import failures, some
from study.storage.folder import Folder
from study.storage.plan import Arm
from study.storage.store import Store
from study.tables.columns import parameter_column
from study.tables.sql import connect


def _typed(value: Any, kind: type[Value]) -> Value:
    """A column is text if two arms give its parameter different types."""
    return value == "True" if kind is bool and isinstance(value, str) else kind(value)


class Study:
    """A study's plan and tables as the report shows them, with failed seeds noted in the labels."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self._store = folder, Store(folder)
        self.plan = self._store.plan()
        self._database = connect([folder])
        self.runs = self.ask("FROM runs WHERE NOT superseded")
        lost = self.ask(
            "SELECT series, max(seeds_failed), max(seeds_planned) FROM robustness "
            "WHERE seeds_failed > 0 GROUP BY ALL ORDER BY series"
        )
        self._failures = {series: failures(*counts) for series, *counts in lost.values}
        """What is added to the name of each series that has failed seeds."""
        self.seeds_planned: dict[str, int] = dict(
            self.ask("SELECT DISTINCT arm, seeds_planned FROM summary").values
        )
        self.summary = self._named(self.ask("FROM summary WHERE accuracy IS NOT NULL"))
        self.robustness = self._named(self.ask("FROM robustness WHERE mean_accuracy IS NOT NULL"))
        self.comparisons = self._named(self.ask("FROM comparisons"))
        self.stress = self.ask("FROM stress")
        for table in (self.summary, self.stress):
            counts = zip(table["seeds_failed"], table["arm"].map(self.seeds_planned), strict=True)
            table["label"] += pd.Series([failures(*each) for each in counts], dtype=str)

    def ask(self, sql: str, parameters: Sequence[Any] = ()) -> pd.DataFrame:
        """Run `sql` on the study's tables, with `parameters` for its question marks."""
        return self._database.execute(sql, parameters).df()

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        """Wherever a series is named, the name says if it lost seeds, or was given the channel."""
        for name in ("series", "baseline") if "baseline" in table else ("series",):
            table[name] += (
                table[name].map(lambda series: self._failures.get(series, "")).astype(str)
            )
        for name in ("series", "variant"):
            table.loc[table["given_channel"], name] += " (given the channel)"
        return table

    @cached_property
    def failures_note(self) -> str:
        """A sentence for wherever means over seeds are shown; empty if no seed has failed."""
        named = [f"“{name}”{note}" for name, note in self._failures.items()]
        return f"Means leave out the seeds that failed or diverged: {some(named)}." if named else ""

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The search runs that have a result to judge their settings by."""
        runs = self.runs
        return runs[(runs["stage"] == "search") & runs["status"].isin(["complete", "pruned"])]

    @cached_property
    def finals(self) -> pd.DataFrame:
        """The final runs whose results the tables show."""
        return self.runs[(self.runs["stage"] == "final") & self.runs["selected"]]

    def draws(self, runs: pd.DataFrame) -> list[dict[str, Value]]:
        """For each row of `runs`, the values that its search drew."""
        found = []
        spaces = (self.plan.arms[arm].space for arm in runs["arm"].unique())
        wanted = {parameter_column(c) for s in spaces for d in s.dimensions for c in d.columns}
        for row in runs[["arm", *wanted]].to_dict("records"):
            space = self.plan.arms[row["arm"]].space
            # A column that is null in some rows has lost its type on the way through pandas.
            settings = {
                column: _typed(row[parameter_column(column)], type(each.default))
                for each in space.dimensions
                for column in each.columns
                if pd.notna(row[parameter_column(column)])
            }
            found.append(space.draws(settings))
        return found

    @cached_property
    def winners(self) -> dict[str, dict[str, Value]]:
        """The values that the winning trial drew, for each arm that searched."""
        runs = self.trials[self.trials["selected"]]
        return dict(zip(runs["arm"], self.draws(runs), strict=True))

    def samples(self, arm: Arm) -> np.ndarray | None:
        """None if they are missing or damaged, since they only illustrate the report."""
        first = self.finals.query("arm == @arm.id and seed == 0")["run_id"]
        # A run that was kept from another arm has that arm's id at the start of its own.
        born_in = (each for each in self.plan.all_arms if first.str.startswith(each).any())
        try:
            with np.load(self._store.samples_path(next(born_in, arm.id))) as file:
                return np.asarray(file["inputs"])
        except (OSError, EOFError, ValueError, BadZipFile, zlib.error):
            return None
