"""What a study folder says of itself: its format, its file, and what it was run with."""

import io
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import torch
from ruamel.yaml import YAML

from amccore.signals.generation import GENERATOR_VERSION
from study import files
from study.errors import BadInput
from study.folder import FORMAT, Folder
from study.plan import Plan
from study.spec.schema import StudyFile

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
    old = folder.read_manifest() if folder.manifest.exists() else {}
    known = old.get("environments", [])
    manifest = {
        "format": FORMAT,
        "generator": GENERATOR_VERSION,
        "environments": known + [environment] * (environment not in known),
        "data": {sha256: path.name for sha256, path in paths.items()},
    }
    if manifest != old:
        files.write(folder.manifest, json.dumps(manifest, indent=2).encode() + b"\n")


def write_study_file(folder: Folder, spec: StudyFile, plan: Plan, written_in: Path) -> None:
    """The file with its overrides applied, and users' model files beside it, so that it can be run.

    Data files stay where they are, and their paths now count from the folder.
    """
    sources = {arm.model.name: arm.model for arm in plan.arms.values() if arm.model.shipped}
    for source in sources.values():
        for name, code in source.shipped.items():
            files.write(folder.path / "sources" / name, code.encode())

    def local(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: local(each) for key, each in value.items()}
        if isinstance(value, list):
            return [local(each) for each in value]
        name = value.rpartition("/")[2] if isinstance(value, str) else None
        return f"./sources/{name}" if name in sources else value

    data = spec.model_dump(
        exclude_none=True, exclude=spec.idle_keys | ({"signal"} if not spec.signal else set())
    )
    tests = data.get("test") if isinstance(data.get("test"), list) else [data.get("test")]
    for holder, key in ((data, "dataset"), *((entry, "recording") for entry in tests or ())):
        if holder and key in holder:
            # A link keeps its name, whose suffix tells the format.
            path = written_in / Path(str(holder[key])).expanduser()
            holder[key] = os.path.relpath(path.parent.resolve() / path.name, folder.path.resolve())
    for section in (data["parameters"], *data.get("methods", {}).values()):
        if section and "model" in section:
            section["model"] = local(section["model"])
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(data, text)
    files.write(folder.study_file, text.getvalue())
