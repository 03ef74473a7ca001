"""`amcstudy report`, and the same at the end of `amcstudy run`."""

from pathlib import Path

from dashboards.freshness import report_is_current
from dashboards.rendering import rendering
from study.cli.terminal import say
from study.storage.folder import Folder


def show_report(path: Path) -> None:
    """Write the report and figures of the study in the folder `path`, and print where they are."""
    folder = Folder.existing(path)
    folder.check_writable()
    _write(folder)
    say(f"Wrote {folder.report} and {folder.figures}")


def refresh_report(folder: Folder) -> None:
    """Write the report, unless it already shows the current records."""
    if not report_is_current(folder):
        _write(folder)


def _write(folder: Folder) -> None:
    with rendering() as renderer:
        # The renderer starts while these are imported and the tables are made.
        from dashboards.report import write_report
        from study.tables.refreshing import ensure_tables

        ensure_tables(folder, even_if_driven=True)
        write_report(folder, renderer)
