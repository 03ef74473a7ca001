"""The follower's own side: `python -m study.views.refresh`. Its input gives the folder, then commands."""

import gc
import json
import os
import queue
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from study.errors import BadInput
from study.storage.folder import Folder
from study.storage.records import Snapshot
from study.storage.store import Store
from study.system.companion import listen

_LEAST_PAUSE_SECONDS = 20.0
_PAUSE_OVER_WORK = 150
"""A view is refreshed this many times as seldom as it is costly."""
_LONGEST_PAUSE_SECONDS = 900.0


@dataclass
class _View:
    name: str
    refresh: Callable[[Snapshot, bool], None]
    """Takes the records, and whether their driver goes on."""
    due: float = 0.0
    problem: str | None = None

    def update(self, store: Store, *, driven: bool) -> None:
        started = time.monotonic()
        first = self.due == 0
        try:
            self.refresh(store.snapshot(), driven)
            self.problem = None
        except Exception as error:
            # A tracking address may hold a password.
            cause = re.sub(r"//[^/\s]*@", "//", " ".join(str(error).split()))
            # A refusal says itself what to do, and running again would not help.
            advice = (
                "" if isinstance(error, BadInput) else "; run the same command later to catch up"
            )
            self.problem = f"{self.name} is not up to date: {cause[:500]}{advice}"
        # The first refresh pays for imports and databases, which says nothing of the next.
        pause = 0 if first else (time.monotonic() - started) * _PAUSE_OVER_WORK
        self.due = time.monotonic() + min(max(pause, _LEAST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)


def _views(commands: "queue.SimpleQueue[str]") -> tuple[Store, list[_View]]:
    """All that needs no folder is done first, while the driver plans."""
    from study.tables.writing import write_tables
    from study.views.optuna_db import write_optuna_db
    from study.views.tracking import Tracker, empty_database

    if not (server := os.environ.get("MLFLOW_TRACKING_URI", "").strip() or None):
        # The view meets the same error, and reports it.
        with suppress(Exception):
            empty_database()
    store = Store(Folder(json.loads(commands.get())))
    tracker = Tracker(store, server)
    return store, [
        _View("tables/", lambda snapshot, _: write_tables(store.folder, snapshot)),
        _View("MLflow", lambda snapshot, driven: tracker.sync(snapshot, driven=driven)),
        _View("optuna.db", lambda snapshot, _: write_optuna_db(store.folder, snapshot)),
    ]


def main() -> None:
    gc.set_threshold(50_000)  # MLflow is imported sooner.
    commands: queue.SimpleQueue[str] = queue.SimpleQueue()
    listen(commands.put)
    answer, sys.stdout = sys.stdout, sys.stderr
    store, views = _views(commands)
    command = ""
    while command != "finish":
        command = ""
        with suppress(queue.Empty):
            command = commands.get(timeout=1)
        # In a short study several commands may have come, and only the last matters.
        while not commands.empty():
            command = commands.get()
        for view in views:
            if command or view.due <= time.monotonic():
                view.update(store, driven=not command)
    print(*(view.problem + "\n" for view in views if view.problem), sep="", end="", file=answer)
    answer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
