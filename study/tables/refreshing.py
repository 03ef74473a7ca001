"""Bringing the tables up to date before they are read. Quick to import."""

from study.errors import BadInput
from study.storage.folder import Folder
from study.tables.freshness import TABLES, is_current, table_path


def ensure_tables(folder: Folder, *, even_if_driven: bool = False) -> None:
    """Rebuild tables that are missing or stale. A driver at work refreshes them by itself."""
    if not folder.plan.exists() and not folder.record_files():
        raise BadInput(f"{folder.path} has no results yet; `amcstudy run` makes them")
    stamp = folder.stamp()
    stale = [name for name in TABLES if not is_current(folder, name, stamp)]
    present = all(table_path(folder, name).exists() for name in stale)
    if not stale or (present and not even_if_driven and folder.has_driver()):
        return
    from study.storage.store import Store
    from study.tables.writing import write_tables

    if not folder.is_writable:
        folder.keep_tables_elsewhere()
    try:
        write_tables(folder, Store(folder).snapshot())
    except OSError as error:
        raise BadInput(
            f"the tables of {folder.path} are out of date and cannot be written "
            f"({error.strerror or error}); copy the folder to where they can"
        ) from None
