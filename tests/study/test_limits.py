"""Limits in control groups, laid out as SLURM, systemd and containers do it."""

import os

import psutil
import pytest

from study.system import limits

GB = 10**9
NONE_IN_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "files", "cpus", "memory"),
    [
        (
            "0::/slurmstepd.scope/job_7/step_batch/user/task_0",
            {
                "slurmstepd.scope/job_7/memory.max": 2 * GB,
                "slurmstepd.scope/job_7/cpu.max": "350000 100000",
                "slurmstepd.scope/job_7/step_batch/user/task_0/memory.max": "max",
                "slurmstepd.scope/job_7/step_batch/user/task_0/cpu.max": "max 100000",
                "slurmstepd.scope/job_8/memory.max": 1,
            },
            3,
            2 * GB,
        ),
        ("0::/a:b.slice", {"a:b.slice/memory.high": GB, "a:b.slice/memory.max": 2 * GB}, 64, GB),
        (
            "5:cpu,cpuacct:/slurm/job_7\n4:memory:/slurm/job_7/step_0\n1:name=systemd:/x\n0::/",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": 100000,
                "memory/slurm/job_7/memory.limit_in_bytes": GB,
                "memory/slurm/job_7/step_0/memory.limit_in_bytes": NONE_IN_V1,
            },
            1,
            GB,
        ),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": GB}, 64, GB),
        ("0::/", {"memory.max": GB, "cpu.max": "200000 100000"}, 2, GB),
        ("0::/", {}, 64, psutil.virtual_memory().total),
    ],
)
def test_the_lowest_limit_above_a_process_holds(
    tmp_path, monkeypatch, membership, files, cpus, memory
):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_HIERARCHIES", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert (limits.usable_cpus(), limits.usable_memory()) == (cpus, memory)
