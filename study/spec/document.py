"""A study file as plain values, each of which knows where it was written."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from search_spaces import PRESETS
from study.errors import BadInput
from study.storage.folder import as_path

MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000
MAX_DEPTH = 20
LEVEL_KEYS = ("snr_db", "ebn0_db")

Key = tuple[str | int, ...]


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the fix for a `word` that is not among `known`: the closest match, or all choices."""
    options = sorted(known)
    close = difflib.get_close_matches(word.lower(), options, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(options)}"


def dotted(key: Key) -> str:
    """Return `key` as the user writes it, such as `search.trials`."""
    return ".".join(map(str, key))


@dataclass
class Document:
    path: Path
    data: dict[str, Any]
    origins: dict[Key, str] = field(default_factory=dict)
    changed: set[Key] = field(default_factory=set)
    """The keys that a size or an override has set."""

    def error(self, key: Key, message: str) -> BadInput:
        """Return an error that names where `key`, or else its nearest enclosing key, was written."""
        places = (self.origins.get(key[:n]) for n in range(len(key), 0, -1))
        place = next(filter(None, places), f"{self.path}:1")
        return BadInput(f"{place}: {dotted(key)}: {message}" if key else f"{place}: {message}")

    def path_to(self, written: object) -> Path:
        """Of a file or folder that it names."""
        return (self.path.parent / Path(str(written)).expanduser()).absolute()

    def put(self, key: Key, value: Any, origins: dict[Key, str]) -> None:
        """Replace the value at `key`; `origins` are relative to it."""
        self.origins = {k: v for k, v in self.origins.items() if k[: len(key)] != key}
        self.origins.update({key + k: v for k, v in origins.items()})
        self.changed.add(key)
        # Copies along the way keep an edit from reaching the other users of a YAML alias.
        parent: Any = self.data
        for depth, part in enumerate(key):
            in_list = isinstance(parent, list) and isinstance(part, int) and part < len(parent)
            if not in_list and not (isinstance(parent, dict) and isinstance(part, str)):
                raise self.error(key, f"{dotted(key[:depth])} has no entry {part}; set it whole")
            if depth < len(key) - 1:
                child = parent[part] if in_list else parent.get(part)
                parent[part] = child.copy() if isinstance(child, dict | list) else {}
                parent = parent[part]
        parent[key[-1]] = value
        if key[-1] in LEVEL_KEYS:
            parent.pop(LEVEL_KEYS[key[-1] == LEVEL_KEYS[0]], None)


def read(
    study: str | PathLike[str], overrides: Sequence[str] = (), size: str | None = None
) -> Document:
    """Read a study file or preset, and apply its `size` and then each `KEY=VALUE` of `overrides`."""
    path = as_path(study)
    if not path.is_file():
        if path.is_dir() and str(study) not in PRESETS:
            raise BadInput(f"{study} is a folder; name a study file, such as {path / 'study.yaml'}")
        if str(study) not in PRESETS:
            raise BadInput(f"{study}: no such file or preset; {suggestion(str(study), PRESETS)}")
        path = PRESETS[str(study)]
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path}: a study file may be {MAX_BYTES // 1024} kB at most; shorten it")
    data, origins = _parse(path.read_bytes(), str(path), with_lines=True)
    if not isinstance(data, dict):
        raise BadInput(f"{path}:1: expected keys and their values; `amcstudy init` writes a study")
    document = Document(path, {"name": path.stem, **data}, origins)
    sizes = document.data.pop("sizes", None) or {}
    if size is not None:
        if not isinstance(sizes, dict) or not isinstance(sizes.get(size), dict):
            raise document.error(("sizes",), f"has no size {size}; add it, or leave out --size")
        _merge(document, (), sizes[size], ("sizes", size))
    if isinstance(overrides, str | Mapping) or not all(isinstance(x, str) for x in overrides):
        raise BadInput(f"overrides must be a list such as ['seeds=5'], not {overrides!r}")
    for override in overrides:
        name, equals, text = override.partition("=")
        if not equals or not name.strip():
            raise BadInput(f"--set {override}: write KEY=VALUE, as in --set search.trials=40")
        key = tuple(int(part) if part.isdecimal() else part for part in name.strip().split("."))
        value, _ = _parse(text, f"--set {name}", with_lines=False)
        document.put(key, value, {(): "--set"})
    if size is not None:
        document.data["name"] = f"{document.data['name']}-{size}"
    return document


def _merge(document: Document, key: Key, changes: dict[str, Any], source: Key) -> None:
    """Sections and methods are changed key by key; anything below them is replaced whole."""
    for name, value in changes.items():
        target, here = (*key, name), (*source, name)
        section = not key and isinstance(document.data.get(name), dict)
        if isinstance(value, dict) and (section or key == ("methods",)):
            _merge(document, target, value, here)
        else:
            below = {
                k[len(here) :]: v for k, v in document.origins.items() if k[: len(here)] == here
            }
            document.put(target, value, below)


def _parse(text: bytes | str, name: str, *, with_lines: bool) -> tuple[Any, dict[Key, str]]:
    yaml = YAML(typ="safe", pure=True)
    origins: dict[Key, str] = {}

    def place(line: int) -> str:
        return f"{name}:{line + 1}" if with_lines else name

    visits = iter(range(MAX_VALUES))

    def walk(node: Node, key: Key) -> None:
        if next(visits, None) is None or len(key) > MAX_DEPTH:
            raise BadInput(
                f"{place(node.start_mark.line)}: with its aliases expanded, the file has more than "
                f"{MAX_VALUES:,} values or {MAX_DEPTH} levels; simplify it"
            )
        # A name stays as it is typed, also where it looks like a number or a date.
        is_name = key[-1:] == ("name",) and node.value != ""
        if isinstance(node.value, str) and (is_name or node.tag == "tag:yaml.org,2002:timestamp"):
            node.tag = "tag:yaml.org,2002:str"
        if isinstance(node, SequenceNode):
            for number, item in enumerate(node.value):
                origins[*key, number] = place(item.start_mark.line)
                walk(item, (*key, number))
        elif isinstance(node, MappingNode):
            for word, item in node.value:
                here = place(word.start_mark.line)
                if not isinstance(word.value, str):
                    raise BadInput(f"{here}: a key must be a plain word")
                if (*key, word.value) in origins:
                    raise BadInput(
                        f"{here}: {dotted((*key, word.value))}: repeats the key at "
                        f"{origins[*key, word.value]}; keep one of them"
                    )
                if word.tag != "tag:yaml.org,2002:merge":
                    word.tag = "tag:yaml.org,2002:str"
                origins[*key, word.value] = here
                walk(item, (*key, word.value))

    try:
        root = yaml.compose(text)
        if root is None:
            return None, origins
        walk(root, ())
        return yaml.constructor.construct_document(root), origins
    except MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = ", ".join(filter(None, (error.context, error.problem)))
        fix = "indent with spaces" if "\\t" in cause else "check brackets, quotes and indentation"
        if isinstance(text, bytes) and "\N{NO-BREAK SPACE}".encode() in text:
            fix = "the file holds no-break spaces, as pasted text may; replace them with spaces"
        raise BadInput(f"{place(line)}: not valid YAML: {cause}; {fix}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise BadInput(f"{name}: cannot be read: {cause}; save it as plain YAML in UTF-8") from None
