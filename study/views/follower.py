"""A process beside the driver that keeps the views up to date, so that none can hold up a run."""

import json
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from study.system.stopping import endings_blocked


class StaleView(UserWarning):
    """A view could not be brought up to date. The records are whole, and a rerun tries again."""


class Follower:
    """Speaks to `study.views.refresh`, which ends as soon as its input closes, so with the driver."""

    def __init__(self) -> None:
        """It imports MLflow at once, and learns its folder later."""
        with endings_blocked():
            # In a session of its own it misses Ctrl-C, and can record that runs were interrupted.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "study.views.refresh"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )

    @contextmanager
    def following(self, folder: Path) -> Iterator[None]:
        """The views are up to date when this is left, and the process has ended."""
        with self._process:
            self._say(json.dumps(str(folder.resolve())).encode() + b"\n")
            try:
                yield
            finally:
                self._finish()

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def catch_up(self) -> None:
        """Start on the last results now, while the driver does something else."""
        self._say(b"now\n")

    def _finish(self) -> None:
        self._say(b"finish\n")
        assert self._process.stdout is not None
        problems = self._process.stdout.read().decode(errors="replace").splitlines()
        if self._process.wait() != 0:
            problems.append("the process that writes the tables and databases died; run again")
        for problem in problems:
            warnings.warn(problem, StaleView, 1)

    def _say(self, command: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(command)
