"""A process beside the driver that keeps the views up to date, so that none can hold up a run."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from study.system.companion import Companion


class StaleView(UserWarning):
    """A view could not be brought up to date. The records are whole, and a rerun tries again."""


class Follower:
    """Speaks to `study.views.refresh`."""

    def __init__(self) -> None:
        """It imports MLflow at once, and learns its folder later."""
        self._companion = Companion("study.views.refresh")

    @contextmanager
    def following(self, folder: Path) -> Iterator[None]:
        """The views are up to date when this is left, and the process has ended."""
        with self._companion.process:
            self._companion.tell(json.dumps(str(folder.resolve())))
            try:
                yield
            finally:
                self._finish()

    def close(self) -> None:
        with self._companion.process as process:
            process.kill()

    def catch_up(self) -> None:
        """Start on the last results now, while the driver does something else."""
        self._companion.tell("now")

    def _finish(self) -> None:
        self._companion.tell("finish")
        problems = self._companion.answers.read().decode(errors="replace").splitlines()
        if self._companion.process.wait() != 0:
            problems.append("the process that writes the tables and databases died; run again")
        for problem in problems:
            warnings.warn(problem, StaleView, 1)
