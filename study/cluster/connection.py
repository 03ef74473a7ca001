"""A laptop's commands and transfers to a head, by ssh and rsync."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from study.cluster.messages import HOME, MARK, RESULTS, Answer, Status
from study.errors import BadInput, Stopped
from study.executor.login import Login
from study.storage.folder import Folder

_SSH_FAILED = 255
_CONNECTION_LOST = (10, 12, 30, 35, _SSH_FAILED)
_FILES_VANISHED = 24
_SECONDS_FOR_CHECKPOINTS = 30
_CHECKPOINTS = "/records/checkpoints/"
_RECORDS = ("- .*", "+ /manifest.json", "+ /records/***", "+ /models/***")


class Unreachable(Stopped):
    """The connection has failed, which says nothing of the campaign."""


class Connection:
    def __init__(self, login: Login) -> None:
        if not (shutil.which("ssh") and shutil.which("rsync")):
            raise BadInput("--cluster needs ssh and rsync on this machine; install them")
        self._login, self.head = login, login.target.rpartition("@")[2]

    def ask(self, action: str, name: str, request: BaseModel | None = None) -> Status:
        """See `study.cluster.head`."""
        done = subprocess.run(
            self._login.command(["amcstudy", "campaign", action, "--", name]),
            input=request.model_dump_json() if request else "",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        _, mark, reply = done.stdout.partition(MARK)
        if done.returncode == _SSH_FAILED:
            raise self._unreachable(done.stderr)
        if not mark:
            raise Stopped(
                f"amcstudy on {self.head} gives no answer ({_last_line(done.stderr)}); `ray down` "
                "and `ray up` install this version there"
            )
        answer = Answer.model_validate_json(reply.partition("\n")[0])
        if answer.status is None:
            raise (BadInput if answer.is_bad_input else Stopped)(f"on {self.head}: {answer.error}")
        return answer.status

    def _unreachable(self, said: str) -> Unreachable:
        return Unreachable(
            f"{self.head} cannot be reached ({_last_line(said)}). If it is up, its campaigns go on, "
            "and the same command attaches again. If it is lost, run `ray down` and `ray up` first"
        )

    def send_data(self, tree: Path) -> None:
        """`tree` holds links. A transfer that is cut off goes on from there the next time."""
        options = ["--copy-links", "--fuzzy", "--partial-dir=.partial", "--chmod=Du+w,go-rwx"]
        shown = ["--info=progress2"] if sys.stdout.isatty() else []
        self._rsync([*options, *shown, f"{tree}/", self._there(HOME)])

    def send_records(self, folder: Folder) -> None:
        """Those that differ from the head's go into its `incoming`."""
        target = Folder(Path(RESULTS, folder.path.name)).incoming
        self._differences(_RECORDS, f"{folder.path.resolve()}/", self._there(target))

    def fetch_records(self, folder: Folder, *, is_final: bool) -> None:
        """Those that differ from the folder's go into its `incoming`, with the log."""
        ends = self._there(Path(RESULTS, folder.path.name)), f"{folder.incoming.resolve()}/"
        # On a slow link, checkpoints would come without end and hold up the results.
        with suppress(subprocess.TimeoutExpired):
            rules = ("- .*", "+ /records/", f"+ {_CHECKPOINTS}***")
            self._differences(rules, *ends, seconds=None if is_final else _SECONDS_FOR_CHECKPOINTS)
        self._differences((f"- {_CHECKPOINTS}", *_RECORDS, f"+ /{folder.log.name}"), *ends)

    def _there(self, path: str | Path) -> str:
        user, _, host = self._login.target.rpartition("@")
        return f"{user}@[{host}]:{path}/" if ":" in host else f"{self._login.target}:{path}/"

    def _differences(
        self, rules: Sequence[str], source: str, target: str, seconds: float | None = None
    ) -> None:
        filters = [f"--filter={rule}" for rule in (*rules, "- *")]
        # A record may change twice within a second, so times are compared to the nanosecond.
        options = ["--compare-dest=..", "--modify-window=-1", "--compress"]
        self._rsync([*options, *filters, source, target], seconds)

    def _rsync(self, arguments: Sequence[str], seconds: float | None = None) -> None:
        shell = f"--rsh={shlex.join(self._login.ssh)}"
        with subprocess.Popen(
            ["rsync", "--recursive", "--times", "-s", shell, *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                said = process.communicate(timeout=seconds)[1]
            finally:
                # Unlike a kill, this also ends the processes that rsync has started.
                process.terminate()
        if process.returncode in _CONNECTION_LOST:
            raise self._unreachable(said.partition("\n")[0])
        if process.returncode not in (0, _FILES_VANISHED):
            cause = next((line for line in said.splitlines() if line.startswith("rsync")), said)
            raise Stopped(f"files cannot be copied to or from {self.head}: {cause}")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip() or "no message"
