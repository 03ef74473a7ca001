"""The copy of a study file that its folder keeps."""

import io
import os
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from study.spec.dataset import relocated
from study.spec.schema import StudyFile
from study.storage.folder import Folder
from study.storage.plan import Code, digest
from study.system import files


def write_study_file(
    folder: Folder, spec: StudyFile, code: Mapping[str, Code], origins: Set[str], written_in: Path
) -> None:
    """The file with its overrides applied, and users' code beside it, so that it can be run.

    `code` is by reference, and `origins` are the values of `init`, both as they are written. Data
    files stay where they are, and their paths now count from the folder.
    """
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
    replaced = _stored_sources(folder, code)
    for written in origins:
        path, mark, arm = written.partition("#")
        for section in filter(None, (data["parameters"], *data.get("methods", {}).values())):
            if "init" in section:
                section["init"] = _replacing(section["init"], {written: moved(path) + mark + arm})
    data = _replacing(data, replaced)
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(data, text)
    files.write(folder.study_file, text.getvalue())


def _stored_sources(folder: Folder, code: Mapping[str, Code]) -> dict[str, str]:
    """Write users' files into `sources/`, and return the references to them there."""
    texts: dict[str, set[str]] = {}
    for path, text in (item for each in code.values() for item in each.shipped.items()):
        texts.setdefault(path, set()).add(text)
    references = {}
    for reference, source in code.items():
        # Two repositories may each have a layers.py.
        is_alone = all(len(texts[path]) == 1 for path in source.shipped)
        home = "sources" if is_alone else f"sources/{digest(source.shipped, 8)}"
        for path, text in source.shipped.items():
            files.write(folder.path / home / path, text.encode())
            references[reference] = f"./{home}/{source.path}:{source.function}"
    return references


def _replacing(value: Any, texts: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replacing(each, texts) for key, each in value.items()}
    if isinstance(value, list):
        return [_replacing(each, texts) for each in value]
    return texts.get(value, value) if isinstance(value, str) else value
