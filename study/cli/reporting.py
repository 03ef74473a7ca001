"""`amcstudy report`, and the same at the end of `amcstudy run`."""

from pathlib import Path

from dashboards.report import report_is_current, write_report
from study.cli.terminal import say
from study.storage.folder import Folder
from study.tables.refreshing import ensure_tables


def show_report(path: Path) -> None:
    """Write the report and figures of the study in the folder `path`, and print where they are."""
    folder = Folder.existing(path)
    folder.check_writable()
    ensure_tables(folder, even_if_driven=True)
    write_report(folder)
    say(f"Wrote {folder.report} and {folder.figures}")


def refresh_report(folder: Folder) -> None:
    """Write the report, unless it already shows the current records."""
    ensure_tables(folder, even_if_driven=True)
    if not report_is_current(folder):
        write_report(folder)
