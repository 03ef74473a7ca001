"""The head's side of a campaign. A laptop calls this through ssh, as `amcstudy campaign`."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from study.cluster.messages import HOME, MARK, RESULTS, Answer, Order, Start, Status
from study.errors import BadInput, Stopped
from study.storage.folder import Folder
from study.system import files
from study.system.ray_jobs import ray_address
from study.system.version import FINGERPRINT

_SUPERVISOR = (
    '"$@" > output 2> errors & echo $! > pid; wait $!; echo $? > exit.new; mv exit.new exit'
)
"""It outlives the driver, so the exit code is known even where that was killed."""
_SECONDS_TO_STOP = 120
_MOST_COMPLAINTS = 20


def answer(action: str, name: str) -> None:
    campaign = _Campaign(name)
    actions = {
        "status": lambda: None,
        "open": campaign.open,
        "start": lambda: campaign.start(Start.model_validate_json(sys.stdin.buffer.read())),
        "stop": campaign.stop,
        "close": campaign.close,
    }
    try:
        actions[action]()
        reply = Answer(status=campaign.status())
    except (BadInput, Stopped, OSError) as error:
        reply = Answer(error=str(error), is_bad_input=isinstance(error, BadInput))
    print(f"\n{MARK}{reply.model_dump_json()}")


class _Campaign:
    """Its files say how it fares. It runs for as long as something holds its lock."""

    def __init__(self, name: str) -> None:
        self._folder = Folder(Path.home() / RESULTS / name)
        self._home = Path.home() / HOME / "campaigns" / name
        self._lock = self._home.with_name(f".{name}.lock")
        self._lock.parent.mkdir(parents=True, exist_ok=True, mode=0o700)

    @contextmanager
    def _locked(self, how: int) -> Iterator[IO[str] | None]:
        """Yields None while the campaign runs. The driver inherits this kind of lock."""
        with self._lock.open("a+") as file:
            try:
                fcntl.flock(file, how | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield file

    @property
    def _is_running(self) -> bool:
        with self._locked(fcntl.LOCK_SH) as lock:
            return lock is None

    def _text(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return (self._home / name).read_text(errors="replace")
        return ""

    def status(self) -> Status:
        is_running = self._is_running
        order, code, progress = map(self._text, ("order", "exit", "progress"))
        return Status(
            fingerprint=FINGERPRINT,
            order=Order.model_validate_json(order) if order else None,
            is_running=is_running and not code,
            exit_code=int(code) if code else None,
            progress=json.loads(progress) if progress and not code else None,
            complaints=self._text("errors").splitlines()[-_MOST_COMPLAINTS:],
        )

    def open(self) -> None:
        """Make room for a laptop's copy of the records."""
        self._folder.check_usable()
        self._folder.path.mkdir(parents=True, exist_ok=True)
        if not self._is_running and not self._folder.has_driver():
            self._folder.clear_incoming()

    def start(self, start: Start) -> None:
        with self._locked(fcntl.LOCK_EX) as lock:
            if lock is None:
                raise BadInput("another client has just started this study; run again to attach")
            self._take_over(start)
            shutil.rmtree(self._home, ignore_errors=True)
            for path, text in start.files.items():
                files.write(self._home / "study" / path, text.encode())
            files.write(self._home / "order", start.order.model_dump_json().encode())
            subprocess.Popen(
                ["sh", "-c", _SUPERVISOR, "sh", "env", "-C", Path.home(), *self._command(start)],
                cwd=self._home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def _take_over(self, start: Start) -> None:
        # Imported here, since a laptop asks for the status every few seconds.
        from study.storage.merging import Merge
        from study.storage.store import Store
        from study.worker.holdings import has_hash

        for path, sha256 in start.data.items():
            if not has_hash(file := Path(path).expanduser(), sha256):
                shutil.rmtree(file.parent, ignore_errors=True)
                raise Stopped(f"{file.name} has changed or was damaged on its way; run again")
        with self._folder.claimed():
            Merge(Store(self._folder), "the laptop's folder").apply()
            self._folder.clear_incoming()

    def _command(self, start: Start) -> list[str]:
        order = start.order
        words = [os.path.abspath(sys.argv[0]), "run", str(self._home / "study" / "study.yaml")]
        words += ["--out", RESULTS, "--address", ray_address(None) or "auto"]
        words += ["--progress-to", str(self._home / "progress")]
        if start.seconds is not None:
            words += ["--budget", f"{max(1, start.seconds):.0f}s"]
        if order.mirror is not None:
            words.append(f"--mirror={order.mirror}")
        if order.retry_failed:
            words.append("--retry-failed")
        return words

    def stop(self) -> None:
        """As Ctrl-C would. A driver that does not end in time is killed."""
        deadline, sent = time.monotonic() + _SECONDS_TO_STOP, None
        while self._is_running and not self._text("exit"):
            due = signal.SIGTERM if time.monotonic() < deadline else signal.SIGKILL
            if due != sent and (pid := self._text("pid").strip()):
                with suppress(ProcessLookupError):
                    os.kill(int(pid), sent := due)
            time.sleep(0.1)

    def close(self) -> None:
        """A laptop has seen the end, so the next command starts anew."""
        if not self.status().is_running:
            (self._home / "order").unlink(missing_ok=True)
