"""`amcstudy clean`."""

import time
from pathlib import Path

from study.analysis.selection import superseded
from study.cli.terminal import say
from study.storage.folder import Folder
from study.storage.store import Store


def clean(path: Path) -> None:
    folder = Folder.existing(path)
    store = Store(folder)
    with folder.claimed():
        snapshot, before = store.snapshot(), _size(folder)
        runs = [snapshot.runs[run_id] for run_id in sorted(superseded(snapshot))]
        runs = [r for r in runs if r.stage == "final" and {r.weights, r.checkpoint} != {None}]
        for run in runs:
            # The time tells a mirror, or a cluster's head, that this record is the later one.
            changes = {"weights": None, "checkpoint": None, "updated": time.time()}
            store.commit(run.model_copy(update=changes))
            for copy in folder.artifacts.rglob(store.weights_path(run).name):
                copy.unlink()
        freed = before - _size(folder)
    say(f"Deleted the weights of {len(runs)} superseded runs ({freed / 1e6:,.1f} MB).")


def _size(folder: Folder) -> int:
    return sum(path.stat().st_size for path in folder.path.rglob("*.safetensors"))
