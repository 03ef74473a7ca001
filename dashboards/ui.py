"""The MLflow UI: a lean server on loopback, and links into it."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, build_opener

from study.errors import BadInput, Stopped

HOST = "127.0.0.1"
"""MLflow has no login, so it is never offered to other machines."""
_SECONDS_TO_START = 180
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def check_port(port: int) -> None:
    """Raise `BadInput` if `port` is not free, since the links would lead to whatever listens there."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise BadInput(f"--port {port}: {error.strerror}; choose another") from None


@contextmanager
def serving(
    database: str, artifacts: Path, port: int, log: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run an MLflow server for the `database` URI, and yield its process once it answers."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers=1"]
    command += [f"--host={HOST}", f"--port={port}", f"--backend-store-uri={database}"]
    command += [f"--artifacts-destination={artifacts.resolve().as_uri()}"]
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, env=os.environ | _ENVIRONMENT, cwd=log.parent, stdout=output, stderr=output
        )
    try:
        _wait_for(server, port, log)
        yield server
    finally:
        server.terminate()
        server.wait()


def _wait_for(server: "subprocess.Popen[bytes]", port: int, log: Path) -> None:
    direct, deadline = build_opener(ProxyHandler({})), time.monotonic() + _SECONDS_TO_START
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://{HOST}:{port}/health", timeout=2):
            return
        time.sleep(0.2)
    raise Stopped(f"MLflow did not start: {log.read_text(errors='replace')[-1000:]}")


def runs_link(port: int, experiments: Sequence[str], view: str) -> str:
    """Return the URL of the runs table; `view` names a saved choice of its rows and columns."""
    if len(experiments) == 1:
        return _link(port, f"experiments/{experiments[0]}/runs", viewStateShareKey=view)
    return _link(
        port, "compare-experiments/s", experiments=_json(experiments), viewStateShareKey=view
    )


def curves_link(port: int, experiments: Sequence[str], runs: Sequence[str], metric: str) -> str:
    """Return the URL of a plot of `metric` for `runs`. Experiments and runs are MLflow's ids."""
    return _link(
        port,
        "metric",
        runs=_json(runs),
        metric=json.dumps(metric),
        experiments=_json(experiments),
        plot_metric_keys=_json([metric]),
        x_axis="step",
    )


def _json(items: Sequence[str]) -> str:
    return json.dumps(items, separators=(",", ":"))


def _link(port: int, page: str, **query: str) -> str:
    # Without the workflow type MLflow opens its pages for language models.
    fields = urlencode({**query, "workflowType": "machine_learning"}, quote_via=quote)
    return f"http://{HOST}:{port}/#/{page}?{fields}"
