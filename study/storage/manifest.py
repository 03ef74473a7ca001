"""What a study folder says of itself: its format, and what it was run with."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import psutil
import torch

from amccore.signals.generation import GENERATOR_VERSION
from study.errors import BadInput
from study.storage.folder import FORMAT, Folder

_PACKAGES = ("amcstudy", "torch", "numpy", "scipy", "ray", "optuna", "mlflow", "pyarrow")


def check_generator(folder: Folder) -> None:
    if (used := folder.read_manifest().get("generator")) != GENERATOR_VERSION:
        raise BadInput(
            f"{folder.path} was run on frames of generator version {used}, and this amcstudy makes "
            f"version {GENERATOR_VERSION}; it can be read and reported, but to go on, use the "
            "amcstudy in its manifest.json, or a new name"
        )


def write_manifest(folder: Folder, paths: dict[str, Path]) -> None:
    """Add the data files, and this driver's software and hardware, where they are new."""
    environment = {
        "python": platform.python_version(),
        "packages": {name: version(name) for name in _PACKAGES},
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "cpu": torch.cpu.get_capabilities().get("cpu_name"),
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
            "gpus": torch.cuda.device_count(),
        },
    }
    folder.add_to_manifest(
        {
            "format": FORMAT,
            "generator": GENERATOR_VERSION,
            "environments": [environment],
            "data": {sha256: path.name for sha256, path in paths.items()},
        }
    )
