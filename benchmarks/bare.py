"""A study's jobs in a bare process, with no Ray, records or tracking.

Usage: python -m benchmarks.bare MODE JOBS_FILE SHARE SHARES. It prints seconds and peak bytes as JSON.
"""

import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import torch

from amccore.evaluation.scoring import evaluate
from amccore.models import build
from study.driver.running import driving, prepare
from study.plugins.components import resolve
from study.worker.data import Data
from study.worker.job import work
from study.worker.messages import Ended, Job


def run_bare(mode: str, study: Path, processes: int = 1) -> dict[str, float]:
    """The slowest process's seconds and the largest one's bytes, for a study without a search."""
    with driving(prepare(study, out=study.parent / f"bare-{time.time_ns()}")) as campaign:
        jobs = list(iter(campaign.next_job, None))
    file = study.with_name("jobs.pickle")
    file.write_bytes(pickle.dumps(jobs))
    command = [sys.executable, "-m", "benchmarks.bare", mode, file]
    started = [
        subprocess.Popen([*command, str(n), str(processes)], stdout=subprocess.PIPE)
        for n in range(processes)
    ]
    results = [json.loads(each.communicate()[0]) for each in started]
    return {key: max(result[key] for result in results) for key in results[0]}


def _as_a_worker(jobs: list[Job]) -> float:
    """Making the data is part of the time."""
    started = time.perf_counter()
    for job in jobs:
        for report in work(job):
            if isinstance(report.event, Ended) and report.event.status != "complete":
                raise RuntimeError(report.event.reason)
    return time.perf_counter() - started


def _with_data_ready(jobs: list[Job]) -> float:
    """Only building, training and scoring are timed; not even the process's own start is."""
    total = 0.0
    for job in jobs:
        data = Data(job, resolve(job.model))
        train, validation = data.training(), data.validation()
        cells = [list(data.test_batches(cell.signal)) for cell in job.cells]
        started = time.perf_counter()
        classifier = build(resolve(job.model), job.signal, job.settings, seed=job.seed)
        list(classifier.fit(train, validation))
        for batches in cells:
            evaluate(classifier, batches, len(job.signal.modulations))
        total += time.perf_counter() - started
    return total


if __name__ == "__main__":
    torch.set_num_threads(1)
    mode, file, share, shares = sys.argv[1:]
    mine = pickle.loads(Path(file).read_bytes())[int(share) :: int(shares)]
    started = time.perf_counter()
    seconds = {"worker": _as_a_worker, "ready": _with_data_ready}[mode](mine)
    # The peak that getrusage gives includes that of the process which started this one.
    status = Path("/proc/self/status").read_text().split()
    peak = 1024 * int(status[status.index("VmHWM:") + 1])
    print(
        json.dumps({"seconds": seconds, "with_data": time.perf_counter() - started, "bytes": peak})
    )
