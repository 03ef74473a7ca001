"""`amcstudy report`, and the same at the end of `amcstudy run`."""

from pathlib import Path

from dashboards.report import report_is_current, write_report
from study.cli.terminal import say
from study.storage.folder import Folder
from study.tables.refreshing import ensure_tables


def show_report(path: Path) -> None:
    folder = Folder.existing(path)
    folder.check_writable()
    ensure_tables(folder, even_if_driven=True)
    write_report(folder)
    say(f"Wrote {folder.report} and {folder.figures}")


def refresh_report(folder: Folder) -> None:
    ensure_tables(folder, even_if_driven=True)
    if not report_is_current(folder):
        write_report(folder)
