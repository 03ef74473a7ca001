"""A process beside the driver that takes commands, a line each, and ends with the driver."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from typing import IO

from study.system.stopping import endings_blocked


class Companion:
    """The driver's side. It runs `python -m module`, whose `__main__` calls `listen`."""

    def __init__(self, module: str, *arguments: str | PathLike[str]) -> None:
        with endings_blocked():
            # In a session of its own it misses Ctrl-C, and can still deal with the last commits.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        assert self.process.stdout is not None
        self.answers: IO[bytes] = self.process.stdout

    def tell(self, command: str) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(f"{command}\n".encode())


def listen(obey: Callable[[str], object]) -> None:
    """The companion's side: obey in a thread, and end the process as soon as its input closes.

    The thread holds the input's lock, which a normal exit would wait for; so end by `os._exit`.
    """

    def read() -> None:
        for line in sys.stdin:
            obey(line.strip())
        os._exit(1)

    threading.Thread(target=read, daemon=True).start()
