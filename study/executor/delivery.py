"""Bringing a job's data files from the driver's node to a worker's, through Ray."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.worker.holdings import DataFile, held
from study.worker.messages import Job, Probe

_PIECE_BYTES = 2**24
_PIECES_AT_A_TIME = 4
"""For one node that fetches, and for all that the driver's node reads."""


@dataclass(frozen=True)
class Delivery:
    """It is made on the driver's node, and travels with the job."""

    files: tuple[DataFile, ...]
    node_id: str
    address: str

    @classmethod
    def of(cls, job: Job | Probe) -> "Delivery | None":
        """None for a job that reads no file."""
        if not (paths := job.parts[0].files):
            return None
        files = tuple(DataFile.at(*each) for each in paths.items())
        return cls(files, ray.get_runtime_context().get_node_id(), ray.util.get_node_ip_address())

    def for_this_node(self, job: Job | Probe) -> Job | Probe:
        """The job with this node's paths. Raises OSError, with a message that names the file."""
        paths = {}
        for file in self.files:
            try:
                paths[file.sha256] = held(file, self._pieces)
            except OSError as error:
                raise OSError(f"{file.path}: {error.strerror or error}") from None
        return job.with_files(paths)

    def _pieces(self, path: Path, size: int) -> Iterator[bytes]:
        # A nested function is sent by value, so the process that runs it imports none of our code.
        def read(offset: int) -> bytes:
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(_PIECE_BYTES)

        task = ray.remote(read).options(
            num_cpus=0,
            resources={f"node:{self.address}": 1 / _PIECES_AT_A_TIME},
            scheduling_strategy=NodeAffinitySchedulingStrategy(self.node_id, soft=False),
        )
        asked: deque[ray.ObjectRef[bytes]] = deque()
        for offset in range(0, size, _PIECE_BYTES):
            asked.append(task.remote(offset))
            if len(asked) == _PIECES_AT_A_TIME:
                yield ray.get(asked.popleft())
        while asked:
            yield ray.get(asked.popleft())
