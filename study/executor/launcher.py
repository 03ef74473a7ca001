"""Joining a Ray cluster, or starting a private one that stays on this machine."""

import logging
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node

from study.errors import BadInput, Stopped
from study.executor.overrides import attribute_set, environment_set
from study.system.machine import Machine, is_local
from study.system.stopping import endings_blocked, handlers_restored

_STARTS = 3
_OBJECT_STORE_BYTES = 2 * 10**9
"""Only checkpoints pass through it, and Ray spills to disk what does not fit."""
_LOCAL_ENVIRONMENT = {
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Nothing reads the metrics or events of a private Ray, and making them takes a worker's core.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}


@contextmanager
def connected(address: str | None) -> Iterator[Path]:
    """Connect to the Ray cluster at `address`, or start a local one; yield a scratch folder.

    A Ray that the caller has already started is used and left as it is.
    """
    with ExitStack() as stack:
        # Ray puts sockets here, whose paths may have about a hundred bytes.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="amc", dir="/tmp", ignore_cleanup_errors=True)
        )
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            with _own_signal_handling():
                if address is None or is_local(address):
                    _start_on_loopback(stack, scratch)
                else:
                    _join(address)
        yield Path(scratch)


@contextmanager
def _own_signal_handling() -> Iterator[None]:
    """Ray would answer SIGTERM with a stack dump, and its processes would die before the driver."""
    try:
        with (
            endings_blocked(),
            handlers_restored(),
            # Ray reads the variable of this name on import, so it is too late to set that.
            attribute_set(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
        ):
            yield
    except SystemExit:
        # Ray's handler was the one in place when the signal came.
        signal.raise_signal(signal.SIGTERM)
        raise


def _start_on_loopback(stack: ExitStack, scratch: str) -> None:
    stack.enter_context(environment_set(_LOCAL_ENVIRONMENT))
    # The variable keeps Ray's child processes on loopback, but this process read it on import.
    stack.enter_context(attribute_set(ray_constants, "ENABLE_RAY_CLUSTER", False))
    for attempts_left in reversed(range(_STARTS)):
        try:
            _start_once(scratch)
            return
        # Ray raises a bare Exception when its processes miss their fixed time limit.
        except Exception as error:
            _end_failed_start(scratch)
            if not attempts_left:
                cause = " ".join(str(error).split())[:200]
                raise Stopped(
                    f"Ray did not start in {_STARTS} tries ({cause}); if the "
                    "machine is overloaded, run the same command when it is less so"
                ) from None


def _end_failed_start(scratch: str) -> None:
    """Ray leaves running what it had started, and each such process names the scratch folder."""
    ray.shutdown()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(scratch in argument for argument in process.cmdline()):
                process.kill()


def _do_not_start(node: Node, **options: object) -> None:
    """Replaces a method of `Node` that would start one of Ray's processes."""


def _start_once(scratch: str) -> None:
    machine = Machine.here()
    # Ray's API server asks the cloud metadata addresses where it runs, even with the dashboard and
    # usage statistics off, and has no switch. Tune does not need it, so it is not started. Should a
    # Ray rename the method, this raises instead of letting the requests out.
    # Nor is the autoscaler's monitor, which has nothing to scale; only `ray start` can turn it off.
    with (
        attribute_set(Node, "start_api_server", _do_not_start),
        attribute_set(Node, "start_monitor", _do_not_start),
    ):
        ray.init(
            address="local",
            num_cpus=machine.cpus,
            num_gpus=machine.gpus,
            include_dashboard=False,
            object_store_memory=min(_OBJECT_STORE_BYTES, machine.memory // 8),
            logging_level=logging.WARNING,
            _temp_dir=scratch,
        )


def _join(address: str) -> None:
    if "://" in address:
        raise BadInput(
            f"--address or RAY_ADDRESS is a {address.partition('://')[0]}:// address, but the driver "
            "must run on a node of the cluster; use --cluster or `ray job submit`, or give --address "
            "local for this machine"
        )
    try:
        if address != "auto":
            # Ray itself retries an address at which nothing listens for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, logging_level=logging.WARNING)
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise Stopped(
            f"no Ray cluster answers at {address} ({str(error).splitlines()[0]}); give HOST:PORT or "
            "auto on one of its nodes, or give --address local to run on this machine"
        ) from None
