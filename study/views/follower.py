"""A process beside the driver that keeps the views up to date, so that none can hold up a run."""

import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from study.storage.folder import Folder
from study.system.stopping import endings_blocked


class StaleView(UserWarning):
    """A view could not be brought up to date. The records are whole, and a rerun tries again."""


class Follower:
    """Speaks to `study.views.refresh`, which ends as soon as its input closes, so with the driver."""

    def __init__(self, folder: Folder) -> None:
        # In a session of its own it misses Ctrl-C, and can record that the runs were interrupted.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "study.views.refresh", folder.path.resolve()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def catch_up(self) -> None:
        """Start on the last results now, while the driver does something else."""
        self._say(b"now\n")

    def finish(self) -> None:
        self._say(b"finish\n")
        assert self.process.stdout is not None
        problems = self.process.stdout.read().decode(errors="replace").splitlines()
        if self.process.wait() != 0:
            problems.append("the process that writes the tables and databases died; run again")
        for problem in problems:
            warnings.warn(problem, StaleView, 1)

    def _say(self, command: bytes) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(command)


@contextmanager
def following(folder: Folder) -> Iterator[Follower]:
    with endings_blocked():
        follower = Follower(folder)
    with follower.process:
        try:
            yield follower
        finally:
            follower.finish()
