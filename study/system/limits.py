"""The CPUs and memory that this process may use, under `taskset`, a batch system or a container."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _HIERARCHIES = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cpus or 1]
    for group in _control_groups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        # Without a quota, only the period is a number.
        if len(quota) == 2:
            limits.append(max(1, quota[0] // quota[1]))
    return min(limits)


def usable_memory() -> int:
    """In bytes. Above `memory.high` a process is throttled, so that counts as a limit too."""
    limits = [psutil.virtual_memory().total]
    for group in _control_groups("memory"):
        limits += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return min(limits)


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's own and all above it, in both versions of cgroups; each may set a limit.

    A container may see only its own group, at the root of the hierarchy.
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(name).relative_to("/")
            yield from (_HIERARCHIES / controllers / each for each in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Those in these files. No limit is written as `max` or as -1."""
    words: list[str] = []
    for name in names:
        with suppress(OSError):
            words += (group / name).read_text().split()
    return [int(word) for word in words if word.isdecimal()]
