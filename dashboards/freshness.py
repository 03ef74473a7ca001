"""Whether the report shows the records as they are. Quick to import."""

from study.storage.folder import Folder

_HEAD_BYTES = 1000


def report_is_current(folder: Folder) -> bool:
    """Return whether the report and figures exist and were made from the current records."""
    if not (folder.report.exists() and folder.figures.exists()):
        return False
    with folder.report.open("rb") as file:
        return folder.stamp().encode() in file.read(_HEAD_BYTES)
