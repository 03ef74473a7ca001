"""MLflow as a view of the records: one MLflow run for each run. The only importer of MLflow."""

import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

# MLflow reads these when it is imported. A server that is down must cost seconds, not minutes.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")

from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking import MlflowClient

from study.analysis.selection import selected, superseded
from study.analysis.stress import standing
from study.storage.plan import Plan, digest
from study.storage.records import Run, Snapshot, Stress
from study.storage.store import Store
from study.system import files
from study.system.caching import made_once
from study.tables.freshness import read_findings, table_path
from study.views.database import migrate, sqlite_uri
from study.views.entries import EXPERIMENT_TAGS, Entry, entry, findings_text, stress_entry

_KEY, _REVISION = "amcstudy.key", "amcstudy.revision"
_FINDINGS, _DESCRIPTION = "amcstudy.findings", "mlflow.note.content"


@dataclass
class _Tracked:
    mlflow_id: str
    revision: str = ""
    epochs: int = 0
    """How many this process has logged."""


@dataclass(frozen=True)
class _State:
    """What MLflow shows of a run that its record does not hold."""

    status: str
    selected: bool
    superseded: bool
    report: int | None
    """The checksum of the report, for a run that has it as an artifact."""


def create_database(path: Path) -> None:
    """Whole or not at all: one that is killed amid its migrations never opens again."""
    if not path.exists():
        files.write(path, empty_database())


def empty_database() -> bytes:
    def migrated() -> bytes:
        with TemporaryDirectory() as folder:
            # The default root would put this process's working folder into every study's database.
            SqlAlchemyStore(sqlite_uri(draft := Path(folder) / "mlflow.db"), "mlflow-artifacts:/")
            return draft.read_bytes()

    return made_once("empty.db", "mlflow", migrated)


class Tracker:
    """Brings an experiment up to date, repeating and losing nothing wherever it was stopped.

    With no `server`, the database and artifacts are in the folder `home`: by default the study's.
    The experiment is called `name`, by default as the study is.
    """

    synced: Snapshot
    experiment: str

    def __init__(
        self,
        store: Store,
        server: str | None = None,
        *,
        home: Path | None = None,
        name: str | None = None,
    ) -> None:
        self._store, self._server, self._name = store, server, name
        self._home = home or store.folder.path
        self._client: MlflowClient | None = None
        self._tracked: dict[str, _Tracked] = {}

    def sync(self, snapshot: Snapshot, *, driven: bool) -> None:
        """`driven` says whether a driver is at work."""
        # After a failure MLflow is read again: a request may have arrived although its answer did
        # not, or the user may have deleted something in the UI.
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):
                self._sync_all(client, snapshot, driven=driven)
                self._client = client
        if self._client is None:
            client = self._open(snapshot, self._name or snapshot.plan.name)
            self._sync_all(client, snapshot, driven=driven)
        self._client, self.synced = client, snapshot

    def mlflow_id(self, run: Run) -> str:
        return self._tracked[_key(self.synced.plan, run)].mlflow_id

    def _sync_all(self, client: MlflowClient, snapshot: Snapshot, *, driven: bool) -> None:
        plan, report = snapshot.plan, self._store.folder.report
        chosen, left_out = selected(snapshot), superseded(snapshot)
        report_version = zlib.crc32(report.read_bytes()) if report.exists() else None
        others: dict[str, set[str]] = defaultdict(set)
        for key in self._tracked:
            others[key.partition("#")[0]].add(key)
        updates: list[Callable[[], None]] = []
        for run in snapshot.ordered:
            if run.id in left_out and _record_key(run) in others and run.status != "running":
                continue
            others[_record_key(run)].discard(_key(plan, run))
            stands, live = run.id in chosen, driven and run.id not in left_out
            # One copy of the report for each arm, not for each run.
            shows = report_version if stands and run.seed == 0 else None
            status = "interrupted" if run.status == "running" and not live else run.status
            state = _State(status, stands, run.id in left_out, shows)
            updates.append(partial(self._sync_run, client, plan, run, state))
        for stress in standing(snapshot):
            others[_record_key(stress)].clear()
            updates.append(partial(self._sync_stress, client, plan, stress))
        for record in _records(snapshot):
            for key in others[_record_key(record)]:
                updates.append(partial(self._mark_superseded, client, self._tracked[key]))
        updates.append(partial(self._sync_findings, client))
        self._do_all(client, updates)

    def _sync_findings(self, client: MlflowClient) -> None:
        """They are also the experiment's description, unless the user has written another."""
        if not table_path(self._store.folder, "findings").exists():
            return
        text = findings_text(read_findings(self._store.folder))
        tags = client.get_experiment(self.experiment).tags
        if tags.get(_DESCRIPTION) in (None, tags.get(_FINDINGS)) and tags.get(_DESCRIPTION) != text:
            client.set_experiment_tag(self.experiment, _DESCRIPTION, text)
        if tags.get(_FINDINGS) != text:
            client.set_experiment_tag(self.experiment, _FINDINGS, text)

    def _do_all(self, client: MlflowClient, updates: list[Callable[[], None]]) -> None:
        """One run's failure keeps no other from arriving, as long as the server answers at all."""
        failures = []
        for update in updates:
            try:
                update()
            except Exception as error:
                failures.append(error)
                client.get_experiment(self.experiment)
        if failures:
            raise failures[0]

    def _open(self, snapshot: Snapshot, name: str) -> MlflowClient:
        database = self._home / self._store.folder.mlflow.name
        if self._server is None:
            create_database(database)
            migrate(database)
        client = MlflowClient(self._server or sqlite_uri(database))
        own = self._server is None and self._home == self._store.folder.path
        self.experiment = self._experiment(client, name, own=own)
        self._tracked, token = {}, None
        while True:
            page = client.search_runs([self.experiment], "", ViewType.ALL, 1000, page_token=token)
            for found in page:
                if key := found.data.tags.get(_KEY):
                    # A run that the user has deleted in the UI stays deleted.
                    deleted = found.info.lifecycle_stage != "active"
                    revision = "deleted" if deleted else found.data.tags.get(_REVISION, "")
                    self._tracked[key] = _Tracked(found.info.run_id, revision)
            if not (token := page.token):
                break
        if own:
            known = set(map(_record_key, _records(snapshot)))
            for key in [key for key in self._tracked if key.partition("#")[0] not in known]:
                client.delete_run(self._tracked.pop(key).mlflow_id)
        return client

    def _experiment(self, client: MlflowClient, name: str, *, own: bool) -> str:
        found = client.get_experiment_by_name(name)
        if found is None and own:
            # The folder and its study were renamed together.
            found = next(
                (e for e in client.search_experiments(ViewType.ALL) if _KEY in e.tags), None
            )
        if found is not None:
            # A deleted experiment keeps its name, so no other can take its place.
            if found.lifecycle_stage != "active":
                client.restore_experiment(found.experiment_id)
            if found.name != name:
                client.rename_experiment(found.experiment_id, name)
            return str(found.experiment_id)
        # This scheme is kept as given, where a path would be made absolute and not survive a move.
        location = None if self._server else "mlflow-artifacts:/runs"
        return client.create_experiment(name, location, {**EXPERIMENT_TAGS, _KEY: "study"})

    def _sync_run(self, client: MlflowClient, plan: Plan, run: Run, state: _State) -> None:
        key, label = _key(plan, run), plan.all_arms[run.arm].label
        revision = digest([run.updated, *astuple(state), plan.name, label, run.arm, run.trial])
        if key in self._tracked and self._tracked[key].revision in (revision, "deleted"):
            return
        told = entry(plan, run, state.status, selected=state.selected, superseded=state.superseded)
        started, updated = int(run.started * 1000), int(run.updated * 1000)
        tracked = self._created(client, key, run.started, told)
        # MLflow drops a repeated metric only if its timestamp is the same too.
        metrics = [
            Metric(name, value, started, step)
            for name, value, step in told.metrics
            if run.status != "running" or step > tracked.epochs
        ]
        params = [Param(*item) for item in told.params.items()] if not tracked.epochs else []
        tags = [RunTag(*item) for item in {**told.tags, "mlflow.runName": told.name}.items()]
        client.log_batch(tracked.mlflow_id, metrics, params, tags)
        if told.status in ("RUNNING", "SCHEDULED"):
            client.update_run(tracked.mlflow_id, told.status)
        else:
            client.set_terminated(tracked.mlflow_id, told.status, updated)
        weights = self._store.weights_path(run)
        self._attach(client, tracked, weights, wanted=state.selected and run.weights is not None)
        self._attach(client, tracked, self._store.folder.report, wanted=state.report is not None)
        client.set_tag(tracked.mlflow_id, _REVISION, revision)
        tracked.revision, tracked.epochs = revision, len(run.epochs)

    def _sync_stress(self, client: MlflowClient, plan: Plan, stress: Stress) -> None:
        told = stress_entry(plan, stress)
        tracked = self._created(client, _record_key(stress), stress.started, told)
        revision = digest(told.tags)
        if tracked.revision not in (revision, "deleted"):
            started = int(stress.started * 1000)
            client.log_batch(
                tracked.mlflow_id,
                [Metric(name, value, started, step) for name, value, step in told.metrics],
                [Param(*item) for item in told.params.items()],
                [RunTag(*item) for item in told.tags.items()],
            )
            client.set_terminated(tracked.mlflow_id, told.status, int(stress.updated * 1000))
            client.set_tag(tracked.mlflow_id, _REVISION, revision)
            tracked.revision = revision

    def _mark_superseded(self, client: MlflowClient, tracked: _Tracked) -> None:
        """It keeps its metrics and the user's notes, since undoing the edit brings it back."""
        if tracked.revision not in ("superseded", "deleted"):
            tags = {"selected": "false", "superseded": "true", _REVISION: "superseded"}
            client.log_batch(tracked.mlflow_id, tags=[RunTag(*item) for item in tags.items()])
            tracked.revision = "superseded"

    def _created(self, client: MlflowClient, key: str, started: float, told: Entry) -> _Tracked:
        if key not in self._tracked:
            created = client.create_run(
                self.experiment, int(started * 1000), {_KEY: key}, told.name
            )
            self._tracked[key] = _Tracked(created.info.run_id)
        return self._tracked[key]

    def _attach(self, client: MlflowClient, tracked: _Tracked, path: Path, *, wanted: bool) -> None:
        wanted = wanted and path.exists()
        if self._server is not None:
            if wanted:
                client.log_artifact(tracked.mlflow_id, str(path))
            return
        root = self._home / self._store.folder.artifacts.name
        target = root / "runs" / tracked.mlflow_id / "artifacts" / path.name
        if wanted:
            with files.replacing(target) as draft:
                shutil.copyfile(path, draft)
        else:
            target.unlink(missing_ok=True)


def _records(snapshot: Snapshot) -> list[Run | Stress]:
    return [*snapshot.runs.values(), *snapshot.stresses.values()]


def _record_key(record: Run | Stress) -> str:
    """Run ids recur in other folders of the same study; with the start time they do not."""
    return f"{record.id}@{record.started!r}"


def _key(plan: Plan, run: Run) -> str:
    """MLflow cannot forget a metric, so a run that has lost cells gets another MLflow run."""
    cells = plan.cells_of(plan.all_arms[run.arm])
    lost = sorted(run.scores.keys() - {cell.id for cell in cells}) if cells and run.scores else []
    return f"{_record_key(run)}#{digest(lost)}" if lost else _record_key(run)
