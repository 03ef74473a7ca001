"""Being the only driver that writes a mirror.

A driver keeps rewriting a file of its own in `drivers/`. A newcomer that sees it unchanged for
`SECONDS` writes one of the next generation, and so ends the earlier lease. Each side writes its own
file before it reads the other's, so at least one of two rivals sees the other. No clocks are
compared, and the store needs only to show what has been written.
"""

import re
import time
import uuid

from study.mirror.place import Place

SECONDS = 20.0
RENEWALS = 8
"""Within that time."""
_ENDED = b"ended"


class Taken(Exception):
    """Another driver has the mirror."""


class Emptied(Exception):
    """The mirror has lost its files, or another file system has taken its place."""


class Lease:
    def __init__(self, place: Place) -> None:
        """Takes up to `SECONDS` if the last driver died. Raises Taken."""
        self._place, self._valid_until = place, 0.0
        before = self._when_quiet()
        self._generation = 1 + max(map(_generation, before), default=0)
        self._name = f"drivers/{self._generation}-{uuid.uuid4().hex}"
        written = self._write()
        others = self._files()
        others.pop(self._name, None)
        if others != before:
            place.delete(self._name)
            raise Taken
        self._valid_until = written + SECONDS / 2
        for name in others:
            place.delete(name)

    def _names(self) -> set[str]:
        names = self._place.names("drivers")
        return {name for name in names if re.fullmatch(r"drivers/\d+-[0-9a-f]+", name)}

    def _files(self) -> dict[str, bytes | None]:
        return {name: self._place.read(name) for name in self._names()}

    def _when_quiet(self) -> dict[str, bytes | None]:
        first = now = self._files()
        deadline = _clock() + SECONDS
        while set(now.values()) - {_ENDED} and _clock() < deadline:
            time.sleep(SECONDS / RENEWALS / 2)
            now = self._files()
            if any(content not in (_ENDED, first.get(name)) for name, content in now.items()):
                raise Taken
        return now

    def _write(self) -> float:
        """Returns when it began."""
        began = _clock()
        self._place.write(self._name, uuid.uuid4().hex.encode())
        return began

    def renew(self) -> None:
        """Raises Taken or Emptied, after which the lease is over."""
        self._check_own()
        written = self._write()
        self._check_own()
        self._valid_until = written + SECONDS / 2

    def _check_own(self) -> None:
        names = self._names()
        is_taken = any(_generation(name) > self._generation for name in names)
        if is_taken or self._name not in names:
            self._valid_until = 0
            raise Taken if is_taken else Emptied

    def check(self) -> None:
        """Call this right before each write. Raises OSError unless the lease has long to run."""
        if _clock() > self._valid_until:
            raise TimeoutError("it does not answer in time")

    def release(self) -> None:
        """The next driver then need not wait."""
        self.renew()
        self._valid_until = 0
        self._place.write(self._name, _ENDED)


def _generation(name: str) -> int:
    return int(name.removeprefix("drivers/").partition("-")[0])


def _clock() -> float:
    """Unlike `time.monotonic`, it goes on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
