"""The driver's end of `study.worker.server`.

multiprocessing's own fork server would run the user's script again in each worker, and the driver
cannot fork itself, since it has run threads and the user's code.
"""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection, Pipe
from typing import IO

from study.system.stopping import endings_blocked


class ForkServer(ExitStack):
    """Closing it ends all of its processes. It starts again when it is next needed."""

    _requests: socket.socket | None = None

    def start(self) -> socket.socket:
        """Returns at once, so the server can import torch while the driver plans."""
        if self._requests is None:
            self._requests, theirs = socket.socketpair()
            # As in Ray's workers, numpy has one thread, and imports find what the driver's do.
            paths = os.pathsep.join(each for each in sys.path if isinstance(each, str))
            environment = {"OMP_NUM_THREADS": "1", "PYTHONPATH": paths}
            with theirs, endings_blocked():
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "study.worker.server", str(theirs.fileno())],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    env=os.environ | environment,
                    start_new_session=True,
                )
                self.callback(self._end, process, self._requests)
        return self._requests

    def worker(self, log: IO[str]) -> Connection:
        """The connection to a new worker, which prints to `log` and ends when that is closed."""
        ours, theirs = Pipe()
        with theirs:
            socket.send_fds(self.start(), [b"."], [theirs.fileno(), log.fileno()])
        return ours

    def _end(self, process: subprocess.Popen[bytes], requests: socket.socket) -> None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        requests.close()
        self._requests = None
