"""MLflow as a view of the records: one MLflow run for each run. The only importer of MLflow."""

import os
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

# MLflow reads these when it is imported. A server that is down must cost seconds, not minutes.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")

from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.tracking import MlflowClient

from study import files
from study.analysis.stress import standing
from study.plan import digest
from study.records import Run, Snapshot, Stress
from study.selection import selected
from study.store import Store
from study.views.entries import EXPERIMENT_TAGS, Entry, entry, stress_entry

_KEY, _REVISION = "amcstudy.key", "amcstudy.revision"


@dataclass
class _Tracked:
    mlflow_id: str
    revision: str = ""
    epochs: int = 0
    """How many this process has logged."""


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path.resolve()))}"


def create_database(path: Path) -> None:
    """Whole or not at all: one that is killed amid its migrations never opens again."""
    if not path.exists():
        with files.replacing(path) as draft:
            MlflowClient(sqlite_uri(draft)).search_experiments()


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
        try:
            client = self._client or self._open(snapshot, self._name or snapshot.plan.name)
            chosen, report = selected(snapshot), self._store.folder.report
            report_version = zlib.crc32(report.read_bytes()) if report.exists() else None
            for runs in snapshot.by_arm.values():
                for run in runs:
                    stands = run.id in chosen
                    # One copy of the report for each arm, not for each run.
                    shows = report_version if stands and run.seed == 0 else None
                    status = "interrupted" if run.status == "running" and not driven else run.status
                    self._sync_run(client, snapshot, run, status, stands, shows)
            for stress in standing(snapshot):
                self._sync_stress(client, snapshot, stress)
        except Exception:
            # A request may have arrived although its answer did not, so the next sync looks first.
            self._client = None
            raise
        self.synced = snapshot

    def mlflow_id(self, run: Run) -> str:
        return self._tracked[_key(run)].mlflow_id

    def _open(self, snapshot: Snapshot, name: str) -> MlflowClient:
        database = self._home / self._store.folder.mlflow.name
        if self._server is None:
            create_database(database)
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
            records: list[Run | Stress] = [*snapshot.runs.values(), *standing(snapshot)]
            for key in self._tracked.keys() - set(map(_key, records)):
                client.delete_run(self._tracked.pop(key).mlflow_id)
        self._client = client
        return client

    def _experiment(self, client: MlflowClient, name: str, *, own: bool) -> str:
        found = client.get_experiment_by_name(name)
        if found is None and own:
            # The folder and its study were renamed together.
            others = [each for each in client.search_experiments() if _KEY in each.tags]
            if others:
                found = others[0]
                client.rename_experiment(found.experiment_id, name)
        if found is not None:
            return str(found.experiment_id)
        # This scheme is kept as given, where a path would be made absolute and not survive a move.
        location = None if self._server else "mlflow-artifacts:/runs"
        return client.create_experiment(name, location, {**EXPERIMENT_TAGS, _KEY: "study"})

    def _sync_run(
        self,
        client: MlflowClient,
        snapshot: Snapshot,
        run: Run,
        status: str,
        stands: bool,
        report: int | None,
    ) -> None:
        plan, key = snapshot.plan, _key(run)
        revision = digest(
            [run.updated, status, stands, report, plan.name, plan.arms[run.arm].label]
        )
        if key in self._tracked and self._tracked[key].revision in (revision, "deleted"):
            return
        told = entry(plan, run, status, selected=stands)
        started, updated = int(run.started * 1000), int(run.updated * 1000)
        tracked = self._created(client, run, told)
        # MLflow drops a repeated metric only if its timestamp is the same too.
        metrics = [
            Metric(name, value, started, step)
            for name, value, step in told.metrics
            if run.status != "running" or step > tracked.epochs
        ]
        params = [Param(*item) for item in told.params.items()] if not tracked.epochs else []
        tags = [RunTag(*item) for item in {**told.tags, "mlflow.runName": told.name}.items()]
        client.log_batch(tracked.mlflow_id, metrics, params, tags)
        weights = self._store.weights_path(run)
        self._attach(client, tracked, weights, wanted=stands and run.weights is not None)
        self._attach(client, tracked, self._store.folder.report, wanted=report is not None)
        if told.status in ("RUNNING", "SCHEDULED"):
            client.update_run(tracked.mlflow_id, told.status)
        else:
            client.set_terminated(tracked.mlflow_id, told.status, updated)
        client.set_tag(tracked.mlflow_id, _REVISION, revision)
        tracked.revision, tracked.epochs = revision, len(run.epochs)

    def _sync_stress(self, client: MlflowClient, snapshot: Snapshot, stress: Stress) -> None:
        told = stress_entry(snapshot.plan, stress)
        tracked, revision = self._created(client, stress, told), digest(told.tags)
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

    def _created(self, client: MlflowClient, record: Run | Stress, told: Entry) -> _Tracked:
        if (key := _key(record)) not in self._tracked:
            started = int(record.started * 1000)
            created = client.create_run(self.experiment, started, {_KEY: key}, told.name)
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


def _key(run: Run | Stress) -> str:
    """Run ids recur in other folders of the same study; with the start time they do not."""
    return f"{run.id}@{run.started!r}"
