"""A laptop's copy of a study that runs on a head."""

import filecmp
import os
from warnings import warn

from study.cluster.connection import Connection
from study.errors import Displaced
from study.storage.folder import Folder
from study.storage.merging import Merge, Side
from study.storage.store import Store


class LocalCopy:
    """Its user holds the folder's lock."""

    def __init__(self, connection: Connection, folder: Folder) -> None:
        self._connection, self._folder, self._store = connection, folder, Store(folder)

    def update(self, plan_of: Side | None, *, is_final: bool) -> None:
        """`is_final` once the campaign has ended. See `Merge.apply` for `plan_of`."""
        folder = self._folder
        folder.clear_incoming()
        try:
            self._connection.fetch_records(folder, is_final=is_final)
            self._drop_equal_files()
            merge = Merge(self._store, f"the copy on {self._connection.head}")
            if displaced := merge.apply(plan_of):
                warn(Displaced(folder.displaced, displaced), stacklevel=1)
            if (log := Folder(folder.incoming).log).exists() and folder.manifest.exists():
                log.replace(folder.log)
        finally:
            folder.clear_incoming()

    def _drop_equal_files(self) -> None:
        """Ours get the head's times, or else they would be fetched again and again."""
        incoming = self._folder.incoming
        for theirs in [path for path in incoming.rglob("*") if path.is_file()]:
            ours = self._folder.path / theirs.relative_to(incoming)
            if ours.is_file() and filecmp.cmp(theirs, ours, shallow=False):
                os.utime(ours, ns=(theirs.stat().st_mtime_ns,) * 2)
                theirs.unlink()
