"""A laptop's copy of a study that runs on a head."""

import filecmp
import os

from study.cluster.connection import Connection
from study.cluster.messages import RESULTS
from study.storage.folder import Folder
from study.storage.merging import Merge, Side
from study.storage.store import Store


class LocalCopy:
    """Its user holds the folder's lock."""

    def __init__(self, connection: Connection, folder: Folder) -> None:
        self._connection, self._folder, self._store = connection, folder, Store(folder)

    def update(self, plan_of: Side | None, *, is_final: bool) -> list[str]:
        """`is_final` once the campaign has ended. Otherwise as `Merge.apply`."""
        folder = self._folder
        folder.clear_incoming()
        try:
            self._connection.fetch_records(folder, is_final=is_final)
            self._drop_equal_files()
            lacking = Merge(self._store, f"the copy on {self._connection.head}").apply(plan_of)
            if (log := Folder(folder.incoming).log).exists() and folder.manifest.exists():
                log.replace(folder.log)
        finally:
            folder.clear_incoming()
        return lacking

    def take_the_end(self, plan_of: Side | None) -> str | None:
        """Fetch all, and close the campaign. Returns a message if some runs could not be taken."""
        lacking, name = self.update(plan_of, is_final=True), self._folder.path.name
        self._connection.ask("close", name)
        self._folder.away.unlink(missing_ok=True)
        if not lacking:
            return None
        return (
            f"{self._folder.path} lacks {', '.join(lacking)}, since a file is missing or damaged on "
            f"{self._connection.head}; restore it there, or delete the record from "
            f"~/{RESULTS}/{name}/records/runs, and run the study again"
        )

    def _drop_equal_files(self) -> None:
        """Ours get the head's times, or else they would be fetched again and again."""
        incoming = self._folder.incoming
        for theirs in [path for path in incoming.rglob("*") if path.is_file()]:
            ours = self._folder.path / theirs.relative_to(incoming)
            if ours.is_file() and filecmp.cmp(theirs, ours, shallow=False):
                os.utime(ours, ns=(theirs.stat().st_mtime_ns,) * 2)
                theirs.unlink()
