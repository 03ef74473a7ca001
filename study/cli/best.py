"""`amcstudy best`."""

from pathlib import Path

from study.planning.winners import winners_file
from study.spec.writing import as_yaml
from study.storage.folder import Folder


def show_best(path: Path) -> None:
    """Print a study file that retrains the winners of the study in the folder `path`."""
    print(as_yaml(winners_file(Folder.existing(path))), end="")
