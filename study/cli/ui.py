"""`amcstudy ui`."""

import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dashboards import ui
from study.analysis.series import final_runs
from study.cli.terminal import say
from study.errors import Stopped
from study.storage.folder import Folder, distinct_names
from study.storage.store import Store
from study.system.stopping import stoppable
from study.views.database import sqlite_uri
from study.views.entries import curves
from study.views.tracking import Tracker

_SECONDS_BETWEEN_REFRESHES = 20
_MOST_LINKS = 6
_MOST_CURVES = 30


def serve(paths: Sequence[Path], port: int) -> None:
    """Serve the MLflow UI for the studies at `paths` on a loopback `port`, until interrupted.

    A single study that is writable and not running is shown from its own database. Anything else is
    shown from a copy.
    """
    folders = list({path.resolve(): Folder.existing(path) for path in paths}.values())
    ui.check_port(port)
    with stoppable(), tempfile.TemporaryDirectory(prefix="amcstudy-ui") as scratch:
        at_rest = len(folders) == 1 and not folders[0].has_driver()
        own = at_rest and folders[0].is_writable
        home = folders[0] if own else Folder(scratch)
        if at_rest and not own:
            _copy_views(folders[0], home)
        stores = [Store(folder) for folder in folders]
        names = distinct_names(folders)
        trackers = [
            Tracker(store, home=home.path, name=n) for store, n in zip(stores, names, strict=True)
        ]

        def refresh() -> None:
            for store, tracker in zip(stores, trackers, strict=True):
                tracker.sync(store.snapshot(), driven=not own and store.folder.has_driver())

        say("Starting MLflow...")
        with home.claimed():
            refresh()
        log = Path(scratch) / "server.log"
        with ui.serving(sqlite_uri(home.mlflow), home.artifacts, port, log) as server:
            _show_links(port, trackers)
            while server.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    server.wait(_SECONDS_BETWEEN_REFRESHES)
                if not own:
                    refresh()
            raise Stopped(f"MLflow has stopped: {log.read_text(errors='replace')[-1000:]}")


def _copy_views(folder: Folder, home: Folder) -> None:
    """MLflow writes to its database even to show it. The copy has the user's notes."""
    if folder.mlflow.exists():
        shutil.copyfile(folder.mlflow, home.mlflow)
    for path in filter(Path.is_file, folder.artifacts.rglob("*")):
        copy = home.artifacts / path.relative_to(folder.artifacts)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _show_links(port: int, trackers: Sequence[Tracker]) -> None:
    experiments = [tracker.experiment for tracker in trackers]
    say(f"All runs:   {ui.runs_link(port, experiments, 'all')}")
    say(f"Final runs: {ui.runs_link(port, experiments, 'finals')}")
    by_metric: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for tracker in trackers:
        plan = tracker.synced.plan
        for arm, runs in final_runs(tracker.synced).items():
            for metric in curves(plan.cells_of(plan.arms[arm])):
                by_metric[metric] += [
                    (run.seed, tracker.mlflow_id(run)) for run in runs if run.scores
                ]
    for metric, members in [item for item in by_metric.items() if item[1]][:_MOST_LINKS]:
        shown = [run for _, run in sorted(members, key=lambda member: member[0])[:_MOST_CURVES]]
        say()
        say(f"Curves of {metric}, {len(shown)} of {len(members)} final runs overlaid:")
        say(ui.curves_link(port, experiments, shown, metric))
    say()
    say("Ctrl-C stops the server.")
