"""A driver's side of its mirror. A process of its own does the copying, so that no run waits for it."""

import json
import re
import threading
import time
from collections.abc import Callable
from os import PathLike, fspath
from urllib.parse import quote

from study.errors import BadInput, Stopped
from study.mirror.state import OTHER, State
from study.storage.folder import Folder, as_path
from study.storage.merging import Merge
from study.storage.store import Store
from study.system.companion import Companion
from study.system.ray_jobs import lasting

_SECONDS_OF_PATIENCE = 45.0
"""Without a sign that the mirror works. It must outlast the wait for a dead driver's lease."""
_SECONDS_TO_ANSWER = 15.0


def checked_uri(written: str | PathLike[str]) -> str:
    """Refuse what is no folder and no plain S3 address, without repeating it: it may hold a key."""
    text = fspath(written).strip()
    if not (scheme := re.match(r"([^/:]*):", text)) and text:
        return text
    if text.startswith("file:///"):
        return text.removeprefix("file://")
    if scheme and scheme[1].lower() == "s3" and re.search(r"[@?]", text):
        raise BadInput(
            "--mirror takes no credentials or options; give them as AWS's own tools take them, as in "
            "AWS_PROFILE or AWS_ENDPOINT_URL"
        )
    if not (parts := re.fullmatch(r"[sS]3://([\w.-]+(?:/[^/]+)*)/*", text)):
        raise BadInput("--mirror must be a folder of this machine, or s3://BUCKET/PREFIX")
    return f"s3://{parts[1]}"


class Mirror:
    """Like the folder, it lies under the study's name."""

    def __init__(self, written: str | PathLike[str], folder: Folder) -> None:
        self._folder, uri = folder, checked_uri(written)
        if uri.startswith("s3://"):
            self.where = f"{uri}/{folder.path.name}"
            uri = quote(self.where, safe=":/")
        else:
            path, own = lasting(as_path(uri) / folder.path.name).resolve(), folder.path.resolve()
            if path.is_relative_to(own):
                raise BadInput(f"--mirror {uri} is the study's own folder; name another")
            self.where = uri = str(path)
        self._state, self._changed, self._well_at = State(), threading.Condition(), time.monotonic()
        self._keeper = Companion("study.mirror.keeper", folder.path.resolve(), uri)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        for line in self._keeper.answers:
            if line.startswith(b"{"):
                self._note(State(**json.loads(line)))
        if self._state.stage not in ("done", "refused"):
            self._note(State("refused", "the process that keeps it has died"))

    def _note(self, state: State) -> None:
        with self._changed:
            self._state = state
            if state.trouble is None:
                self._well_at = time.monotonic()
            self._changed.notify_all()

    @property
    def trouble(self) -> str | None:
        """Why it is not being written at present."""
        is_hung = time.monotonic() - self._well_at > _SECONDS_OF_PATIENCE
        return self._state.trouble or ("it does not answer" if is_hung else None)

    def _wait_for(self, is_met: Callable[[State], object]) -> State:
        """Or until the mirror has given no good sign for too long."""
        with self._changed:
            self._well_at = time.monotonic()
            while not is_met(state := self._state) and state.stage != "refused":
                limit = _SECONDS_TO_ANSWER if state.stage == "starting" else _SECONDS_OF_PATIENCE
                if (left := self._well_at + limit - time.monotonic()) <= 0:
                    break
                self._changed.wait(left)
            return self._state

    def restore(self) -> None:
        """Take over its work, as `Merge.apply` does. The caller holds the folder's lock.

        A folder that has records goes on without a mirror that is down. An empty one cannot tell
        whether it would do the mirror's work again.
        """
        state = self._wait_for(lambda now: now.stage == "fetched" or now.problem)
        if state.stage == "refused":
            raise BadInput(f"the mirror {self.where} cannot be used: {state.problem}")
        if state.stage == "fetched":
            Merge(Store(self._folder), OTHER).apply()
        elif not self._folder.record_files():
            raise Stopped(
                f"the mirror {self.where} cannot be used ({state.trouble or 'it does not answer'}), "
                "and may hold work to resume from; fix that, or leave out --mirror"
            )
        self._keeper.tell("go")

    def catch_up(self) -> str | None:
        """Wait while it takes the last records. Returns a message if it lacks some."""
        self._keeper.tell("finish")
        if (state := self._wait_for(lambda now: now.stage == "done")).stage == "done":
            return None
        return (
            f"the mirror {self.where} is not up to date: {state.trouble or 'it does not answer'}. "
            f"{self._folder.path} has all results, and the same command catches the mirror up"
        )

    def close(self) -> None:
        with self._keeper.process as process:
            process.kill()
            self._listener.join()
