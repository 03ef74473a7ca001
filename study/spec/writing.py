"""The copy of a study file that its folder keeps."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from study.spec.dataset import relocated
from study.spec.schema import StudyFile
from study.storage.folder import Folder
from study.storage.plan import Plan
from study.system import files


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

    data = spec.as_written()

    def moved(written: str) -> str:
        # A link keeps its name, whose suffix tells the format.
        path = written_in / Path(str(written)).expanduser()
        return os.path.relpath(path.parent.resolve() / path.name, folder.path.resolve())

    if "dataset" in data:
        data["dataset"] = relocated(data["dataset"], moved)
    for entry in data["test"] if isinstance(data.get("test"), list) else [data.get("test")]:
        if entry and "recording" in entry:
            entry["recording"] = moved(entry["recording"])
    for section in (data["parameters"], *data.get("methods", {}).values()):
        if section and "model" in section:
            section["model"] = local(section["model"])
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(data, text)
    files.write(folder.study_file, text.getvalue())
