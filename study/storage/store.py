"""Reading and committing records. Only a study's driver commits."""

import glob
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from study.errors import BadInput
from study.storage.backlog import Backlog
from study.storage.folder import Folder, sealed, stamp_of
from study.storage.plan import Plan
from study.storage.records import Run, Snapshot, Stress
from study.system import files

_Record = TypeVar("_Record", bound=BaseModel)


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._read: dict[str, tuple[files.Version, Run, bytes]] = {}
        self._backlog: Backlog | None = None

    def snapshot(self) -> Snapshot:
        """The records now. A later call reads only those that have changed."""
        read = {}
        for entry in self.folder.record_files():
            version = files.version_of(entry)
            known = self._read.get(entry.name)
            if known is None or known[0] != version:
                known = (version, *self._parsed(Run, entry.path))
            read[entry.name] = known
        self._read = read
        plan, head = self._parsed(Plan, self.folder.plan)
        for name, (_, run, _) in read.items():
            if name != f"{run.id}.json" or run.arm not in plan.all_arms:
                raise BadInput(
                    f"{self.folder.runs / name} is not a record of this study; remove it"
                )
        heads = {name: known[2] for name, known in read.items()}
        runs = {run.id: run for _, (_, run, _) in sorted(read.items())}
        stresses = {}
        for entry in self.folder.stress_files():
            stress, heads[entry.name] = self._parsed(Stress, entry.path)
            stresses[stress.id] = stress
        return Snapshot(
            plan, runs, stamp_of({**heads, self.folder.plan.name: head}), stresses.values()
        )

    def plan(self) -> Plan:
        return self.read(Plan, self.folder.plan)

    def read(self, kind: type[_Record], path: str | Path) -> _Record:
        return self._parsed(kind, path)[0]

    def _parsed(self, kind: type[_Record], path: str | Path) -> tuple[_Record, bytes]:
        content, head = self.folder.unsealed(path)
        try:
            return kind.model_validate_json(content), head
        except ValidationError:
            raise self.folder.damaged(path) from None

    def commit_stress(self, stress: Stress) -> None:
        _write_record(self.folder.stresses / f"{stress.id}.json", stress)

    def commit_plan(self, plan: Plan) -> None:
        # A plan that could not be read back would lock away every result.
        Plan.model_validate_json(plan.model_dump_json())
        _write_record(self.folder.plan, plan)

    def commit(
        self, run: Run, *, checkpoint: bytes | None = None, weights: bytes | None = None
    ) -> Run:
        """Record `run`, with a new checkpoint or weights if given; the renamed record is the commit.

        New files are in place before it, and those that it no longer names go after it.
        """
        if checkpoint is not None:
            run = run.model_copy(update={"checkpoint": zlib.crc32(checkpoint)})
            self._write_blob(self._checkpoint_path(run), checkpoint)
        if weights is not None:
            run = run.model_copy(update={"weights": zlib.crc32(weights)})
            self._write_blob(self.weights_path(run), weights)
        self._do(partial(self._record, run))
        return run

    def _record(self, run: Run) -> None:
        _write_record(self.folder.runs / f"{run.id}.json", run.placed(run.born_in))
        self.prune(run)

    def files_of(self, run: Run) -> dict[Path, int]:
        """The files that a run's record names, with their checksums."""
        named = {self._checkpoint_path(run): run.checkpoint, self.weights_path(run): run.weights}
        named |= {self._predictions_path(run, *each): each[1] for each in run.predictions.items()}
        return {path: checksum for path, checksum in named.items() if checksum is not None}

    def prune(self, run: Run) -> None:
        """Delete the checkpoints and weights that a run's record no longer names."""
        for path in self.folder.checkpoints.glob(f"{run.id}.*.safetensors"):
            if run.checkpoint is None or path != self._checkpoint_path(run):
                path.unlink()
        if run.weights is None:
            self.weights_path(run).unlink(missing_ok=True)

    def _write_blob(self, path: Path, content: bytes) -> None:
        self._do(partial(files.write, path, content), len(content))

    def _do(self, write: Callable[[], None], size: int = 0) -> None:
        if self._backlog is None:
            write()
        else:
            self._backlog.add(write, size)

    @contextmanager
    def writing_behind(self) -> Iterator[None]:
        """Within this, the commits of runs return at once. All are on the disk when it is left."""
        self._backlog = backlog = Backlog()
        try:
            yield
        finally:
            self._backlog = None
            backlog.wait()

    def sweep(self, runs: Mapping[str, Run]) -> None:
        """Delete what a killed driver wrote but did not commit, or no longer needed."""
        needed = {self._checkpoint_path(run) for run in runs.values() if run.checkpoint is not None}
        # Unlike `rglob`, this stays out of `incoming`, which a mirror's keeper may be deleting.
        drafts = glob.iglob(f"**/{files.LEFTOVERS}", root_dir=self.folder.path, recursive=True)
        stale = [
            *(self.folder.path / name for name in drafts),
            *(set(self.folder.checkpoints.glob("*.safetensors")) - needed),
            *(self.weights_path(run) for run in runs.values() if run.weights is None),
        ]
        for path in stale:
            path.unlink(missing_ok=True)

    def read_checkpoint(self, run: Run) -> bytes | None:
        return self._read_blob(run, self._checkpoint_path(run), run.checkpoint)

    def read_weights(self, run: Run) -> bytes | None:
        return self._read_blob(run, self.weights_path(run), run.weights)

    def write_predictions(self, run: Run, cell: str, content: bytes) -> int:
        """Returns the checksum, which the run's next commit is to hold."""
        checksum = zlib.crc32(content)
        self._write_blob(self._predictions_path(run, cell, checksum), content)
        return checksum

    def read_predictions(self, run: Run, cell: str) -> bytes | None:
        checksum = run.predictions.get(cell)
        return self._read_blob(run, self._predictions_path(run, cell, checksum), checksum)

    def _predictions_path(self, run: Run, cell: str, checksum: int | None) -> Path:
        return self.folder.predictions / run.id / f"{cell}.{checksum}.safetensors"

    def weights_path(self, run: Run) -> Path:
        return self.folder.models / f"{run.id}.safetensors"

    def write_samples(self, arm: str, content: bytes) -> None:
        self._write_blob(self.samples_path(arm), content)

    def samples_path(self, arm: str) -> Path:
        return self.folder.samples / f"{arm}.npz"

    def _checkpoint_path(self, run: Run) -> Path:
        return self.folder.checkpoints / f"{run.id}.{len(run.epochs)}.safetensors"

    def _read_blob(self, run: Run, path: Path, checksum: int | None) -> bytes | None:
        if checksum is None:
            return None
        if self._backlog is not None:
            self._backlog.wait()
        if (content := files.read_if_intact(path, checksum)) is not None:
            return content
        raise BadInput(
            f"{path} is missing or damaged; restore it from a copy, or delete "
            f"{self.folder.runs / run.id}.json to have that run done again"
        )


def _write_record(path: Path, record: BaseModel) -> None:
    files.write(path, sealed(record.model_dump_json().encode()))
