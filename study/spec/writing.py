"""The copy of a study file that its folder keeps."""

import io
import os
from collections.abc import Callable, Mapping, Set
from typing import Any

from ruamel.yaml import YAML

from study.spec.dataset import relocated
from study.spec.document import Document
from study.spec.domains import each_value
from study.spec.schema import StudyFile
from study.storage.folder import Folder
from study.storage.plan import Code, digest
from study.system import files


def write_study_file(
    folder: Folder, spec: StudyFile, code: Mapping[str, Code], origins: Set[str], document: Document
) -> None:
    """The file with its overrides applied, and users' code beside it, so that it can be run.

    `code` is by reference, and `origins` are the values of `init`, both as they are written. Data
    files stay where they are, and their paths now count from the folder.
    """

    def moved(written: str) -> str:
        # A link keeps its name, whose suffix tells the format.
        path = document.path_to(written)
        return os.path.relpath(path.parent.resolve() / path.name, folder.path.resolve())

    for name, text in study_files(spec, code, origins, moved).items():
        files.write(folder.path / name, text.encode())


def study_files(
    spec: StudyFile, code: Mapping[str, Code], origins: Set[str], moved: Callable[[str], str]
) -> dict[str, str]:
    """The texts of `sources/` and then of `study.yaml`, by their paths. `moved` gives data paths."""
    data = with_paths(spec.as_written(), moved, origins.__contains__)
    sources, references = _sources(code)
    return sources | {"study.yaml": as_yaml(with_texts(data, lambda x: references.get(x, x)))}


def as_yaml(data: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(data, text)
    return text.getvalue()


def entries_of(method: Any) -> list[dict[str, Any]]:
    """Of a method, or of `test`, as it is written: one entry, or a list."""
    return [each for each in (method if isinstance(method, list) else [method]) if each]


def with_paths(
    study: Mapping[str, Any], moved: Callable[[str], str], is_origin: Callable[[str], bool]
) -> dict[str, Any]:
    """A study file with other paths to its data sets, its recordings and the folders under `init`."""

    def origin(written: Any) -> Any:
        path, mark, arm = str(written).partition("#")
        return moved(path) + mark + arm if is_origin(str(written)) else written

    # Unlike deepcopy, this gives each user of a YAML alias its own copy.
    data: dict[str, Any] = with_texts(dict(study), str)
    if "dataset" in data:
        data["dataset"] = relocated(data["dataset"], moved)
    for entry in entries_of(data.get("test")):
        if "recording" in entry:
            entry["recording"] = moved(entry["recording"])
        if "dataset" in entry:
            entry["dataset"] = relocated(entry["dataset"], moved)
    for method in (data["parameters"], *data.get("methods", {}).values()):
        for entry in entries_of(method):
            if "init" in entry:
                entry["init"] = each_value(entry["init"], origin)
    return data


def _sources(code: Mapping[str, Code]) -> tuple[dict[str, str], dict[str, str]]:
    """Users' files by their paths in `sources/`, and the references to them there."""
    texts: dict[str, set[str]] = {}
    for path, text in (item for each in code.values() for item in each.shipped.items()):
        texts.setdefault(path, set()).add(text)
    sources, references = {}, {}
    for reference, source in code.items():
        # Two repositories may each have a layers.py.
        is_alone = all(len(texts[path]) == 1 for path in source.shipped)
        home = "sources" if is_alone else f"sources/{digest(source.shipped, 8)}"
        for path, text in source.shipped.items():
            sources[f"{home}/{path}"] = text
            references[reference] = f"./{home}/{source.path}:{source.function}"
    return sources, references


def with_texts(value: Any, changed: Callable[[str], str]) -> Any:
    """A copy of `value`, with each text among its values changed."""
    if isinstance(value, dict):
        return {key: with_texts(each, changed) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, changed) for each in value]
    return changed(value) if isinstance(value, str) else value
