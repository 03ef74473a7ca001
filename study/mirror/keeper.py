"""The process that keeps a mirror: `python -m study.mirror.keeper FOLDER URI`.

It prints its `State` whenever that is known anew. Its input says `go` once the driver has taken over
what was fetched, or has given up waiting, and `finish` at the end.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from study.errors import BadInput
from study.mirror import lease as leases
from study.mirror.copying import Copier
from study.mirror.lease import Emptied, Lease, Taken
from study.mirror.place import Place, cause_of
from study.mirror.state import State
from study.storage.folder import Folder
from study.system.companion import listen

_SECONDS_BETWEEN_ROUNDS = 1.0
_LAST_ROUNDS = 2
"""With no driver at work, a run that cannot be sent in as many has a damaged file."""


class Keeper:
    def __init__(self, folder: Folder, uri: str) -> None:
        self._folder, self._uri = folder, uri
        self._state, self._printing = State(), threading.Lock()
        self._commands = {"go": threading.Event(), "finish": threading.Event()}

    def obey(self, command: str) -> None:
        self._commands[command].set()

    def _say(self, **changes: Any) -> None:
        with self._printing:
            self._state = replace(self._state, **changes)
            print(json.dumps(asdict(self._state)), flush=True)

    def keep(self) -> None:
        """Until all is sent after `finish`, or the mirror may not be written."""
        while self._state.stage not in ("done", "refused"):
            try:
                self._hold()
            except Emptied:
                continue
            except OSError as error:
                self._say(problem=cause_of(error))
                time.sleep(_SECONDS_BETWEEN_ROUNDS)
            except Taken:
                self._say(stage="refused", problem="another amcstudy is writing it")
            except (BadInput, ValueError) as error:
                self._say(stage="refused", problem=str(error))

    def _hold(self) -> None:
        """For as long as one lease lasts."""
        place = Place(self._uri)
        place.names("drivers")
        self._say(stage="reached")
        lease = Lease(place)
        with _Renewing(lease, self._say) as renewing:
            copier = Copier(self._folder, place, lease.check)
            copier.fetch()
            self._say(stage="fetched", problem=None, is_silent=False)
            self._commands["go"].wait()
            if copier.is_behind():
                problem = "it holds work that the folder lacks, which the next run takes over"
                outcome = {"stage": "refused", "problem": problem}
            else:
                outcome = self._send_all(copier, renewing)
        lease.release()
        self._say(**outcome)

    def _send_all(self, copier: Copier, renewing: "_Renewing") -> dict[str, Any]:
        rounds_left = _LAST_ROUNDS
        while rounds_left:
            renewing.check()
            is_last = self._commands["finish"].wait(_SECONDS_BETWEEN_ROUNDS)
            try:
                if copier.send() and is_last:
                    return {"stage": "done", "problem": None}
            except OSError as error:
                self._say(problem=cause_of(error))
                time.sleep(_SECONDS_BETWEEN_ROUNDS)
            else:
                self._say(problem=None)
                rounds_left -= is_last
        return {"stage": "refused", "problem": "a file in the folder does not match its record"}


class _Renewing:
    """Renews a lease in a thread, since one upload may outlast it."""

    def __init__(self, lease: Lease, say: Callable[..., None]) -> None:
        self._lease, self._say, self._over = lease, say, threading.Event()
        self._thread = threading.Thread(target=self._renew)
        self._loss: Exception | None = None

    def __enter__(self) -> "_Renewing":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def _renew(self) -> None:
        while self._loss is None and not self._over.wait(leases.SECONDS / leases.RENEWALS):
            try:
                self._lease.renew()
                self._say(is_silent=False)
            except OSError:
                self._say(is_silent=True)
            except (Taken, Emptied) as loss:
                self._loss = loss

    def check(self) -> None:
        """Raises what has ended the lease."""
        if self._loss is not None:
            raise self._loss


if __name__ == "__main__":
    keeper = Keeper(Folder(sys.argv[1]), sys.argv[2])
    listen(keeper.obey)
    keeper.keep()
    os._exit(0)
