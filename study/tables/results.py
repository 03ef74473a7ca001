"""A study's tables as DataFrames."""

from os import PathLike
from pathlib import Path

import pandas as pd

from study.storage.folder import Folder
from study.tables.freshness import read_findings, table_path
from study.tables.refreshing import ensure_tables


class Results:
    """Each table is read anew when it is asked for. `docs/tables.md` describes the columns."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._folder = Folder.existing(folder)
        ensure_tables(self._folder)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        return self._folder.path

    def _read(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(table_path(self._folder, name))

    @property
    def runs(self) -> pd.DataFrame:
        return self._read("runs")

    @property
    def epochs(self) -> pd.DataFrame:
        return self._read("epochs")

    @property
    def scores(self) -> pd.DataFrame:
        return self._read("scores")

    @property
    def confusion(self) -> pd.DataFrame:
        return self._read("confusion")

    @property
    def summary(self) -> pd.DataFrame:
        return self._read("summary")

    @property
    def robustness(self) -> pd.DataFrame:
        return self._read("robustness")

    @property
    def comparisons(self) -> pd.DataFrame:
        return self._read("comparisons")

    @property
    def effects(self) -> pd.DataFrame:
        return self._read("effects")

    @property
    def importance(self) -> pd.DataFrame:
        return self._read("importance")

    @property
    def findings(self) -> list[str]:
        """The sentences that open the report."""
        return read_findings(self._folder)

    @property
    def stress(self) -> pd.DataFrame:
        return self._read("stress")

    @property
    def predictions(self) -> pd.DataFrame:
        return self._read("predictions")
