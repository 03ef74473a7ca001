"""`optuna.db`: each search as an Optuna study, for optuna-dashboard."""

import sqlite3
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.pool import StaticPool

from study.scheduling.search import directions, distribution
from study.storage.folder import Folder
from study.storage.plan import MAXIMISED, Arm, Plan, digest
from study.storage.records import Run, Snapshot
from study.system import files

_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "diverged": TrialState.FAIL,
    "failed": TrialState.FAIL,
}


def write_optuna_db(folder: Folder, snapshot: Snapshot) -> None:
    """Built in memory and put in place whole, so an open dashboard neither blocks nor sees half."""
    plan = snapshot.plan
    trials = {arm.id: snapshot.trials(arm.id) for arm in plan.searches}
    content = [
        [plan.arms[arm].label, [run.updated for run in runs]] for arm, runs in trials.items()
    ]
    version = int(digest(content, 7), 16) + 1
    if _version(folder.optuna) == version:
        return
    with closing(sqlite3.connect(":memory:")) as memory:
        storage = optuna.storages.RDBStorage(
            "sqlite://", engine_kwargs={"creator": lambda: memory, "poolclass": StaticPool}
        )
        for arm in plan.searches:
            study = optuna.create_study(
                storage=storage, study_name=f"{arm.label} [{arm.id}]", directions=directions(plan)
            )
            study.set_user_attr("arm", arm.id)
            study.set_user_attr("objectives", plan.objectives)
            study.add_trials(_trial(plan, arm, run) for run in trials[arm.id])
        memory.execute(f"PRAGMA user_version = {version}")
        files.write(folder.optuna, memory.serialize())


def _version(path: Path) -> int | None:
    """Names the search runs that the file holds."""
    address = f"{path.resolve().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        return int(database.execute("PRAGMA user_version").fetchone()[0])
    return None


def _trial(plan: Plan, arm: Arm, run: Run) -> FrozenTrial:
    draws, name = arm.space.draws(run.settings), plan.objectives[0]
    curve = len(plan.objectives) == 1 and name in MAXIMISED
    trial = optuna.trial.create_trial(
        state=_STATES[run.status],
        values=[run.objective(each) or 0 for each in plan.objectives]
        if run.status in ("complete", "pruned")
        else None,
        params=draws,
        distributions={d.name: distribution(d) for d in arm.space.searched if d.name in draws},
        intermediate_values={e.epoch: getattr(e, name) for e in run.epochs if curve},
        user_attrs={"run_id": run.id, "status": run.status, "reason": run.reason},
    )
    trial.datetime_start = datetime.fromtimestamp(run.started)
    if run.status != "running":
        trial.datetime_complete = datetime.fromtimestamp(run.updated)
    return trial
