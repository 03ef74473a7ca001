import gc
import os
import socket

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
# The collector would walk the objects of torch, Ray and MLflow again and again.
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    os.environ["AMCSTUDY_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    # Ray's workers would otherwise give way to the other tests' processes.
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
    for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "AMCSTUDY_CACHE_GB"):
        os.environ.pop(name, None)


@pytest.fixture
def port():
    """Refuses connections until the test's own server takes it, and is no other test's meanwhile.

    Linux hands out no port that is bound, yet lets a server with SO_REUSEADDR bind one on which
    nothing listens.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
