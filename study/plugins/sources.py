"""The files of a user's code, found by reading its import statements. Nothing here runs them."""

import ast
import importlib.util
import site
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from study.storage.plan import ModelSource, digest

OWN_PACKAGES = ("amccore", "dashboards", "search_spaces", "study")


def find_source(reference: str, beside: Path) -> ModelSource:
    """`./mine.py:build`, relative to the folder `beside`, or `package.module:build`."""
    where, _, function = reference.rpartition(":")
    importlib.invalidate_caches()
    if where.endswith(".py"):
        path = beside / Path(where).expanduser()
        code, found = _read(path), _Imports(path.parent)
        found.follow(code, Path(path.name), shipped=True)
        name = f"{path.name}:{function}"
        return ModelSource(name=name, code=code, files=found.shipped, installed=found.installed)
    if (file := _installed_file(where)) is None:
        raise ImportError(f"No module named {where!r}")
    found = _Imports(None, where)
    if not is_ours_or_standard(where.partition(".")[0]):
        found.add(where, shipped=False)
    found.installed.pop(where, None)
    return ModelSource(name=reference, code=_read(file), module=where, installed=found.installed)


def is_ours_or_standard(package: str) -> bool:
    return package in sys.stdlib_module_names or package in OWN_PACKAGES


def version_of(source: ModelSource) -> str:
    """Changes with any statement in any of the code's files, but not with comments or layout."""
    if source.code is None:
        return digest(None)
    files = {name: text_version(text) for name, text in source.files.items()} | source.installed
    statements = {name: each for name, each in files.items() if each != text_version("")}
    return digest([text_version(source.code), statements])


@lru_cache(maxsize=1024)
def text_version(code: str, filename: str = "<code>") -> str:
    """
    >>> text_version("x = f(1, 'a')") == text_version('x=f(\\n  1, "a",  # why\\n)')
    True
    """
    return digest(_statements(ast.parse(code, filename)))


def installed_version(module: str) -> str | None:
    """Of the file that this machine has for a module."""
    path = _installed_file(module)
    return None if path is None else text_version(_read(path))


def _installed_file(module: str) -> Path | None:
    root = _installed_root(module)
    return root and _file_of(root, module)


def _installed_root(module: str) -> Path | None:
    """The folder from which Python would import the module's top-level package."""
    spec = importlib.util.find_spec(module.partition(".")[0])
    if spec is None:
        return None
    places = [*(spec.submodule_search_locations or ()), spec.origin]
    return next((Path(place).parent for place in places if place), None)


def _statements(node: Any) -> Any:
    """Unlike `ast.dump`, this leaves out docstrings, and the empty fields that later Pythons add."""
    if isinstance(node, list):
        return [_statements(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {
        name: _statements(value) for name, value in ast.iter_fields(node) if value is not None
    }
    return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _read(path: Path) -> str:
    return path.read_text("utf-8-sig")


def _file_of(root: Path, module: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)


class _Imports:
    """What some code imports, however indirectly, apart from the libraries in site-packages.

    Files in `folder` are shipped with the study. The others must be on every node, and only their
    versions are kept: those of the package of `entry`, and of any other that is not in site-packages.
    """

    def __init__(self, folder: Path | None, entry: str = "") -> None:
        self._folder, self._package = folder, entry.partition(".")[0]
        self._libraries = {Path(p) for p in (*site.getsitepackages(), site.getusersitepackages())}
        self.shipped: dict[str, str] = {}
        self.installed: dict[str, str] = {}

    def follow(self, code: str, path: Path, *, shipped: bool) -> None:
        """`path` counts from the folder that the file is imported from."""
        for module, relative in _imported(ast.parse(code, str(path)), path.parent.parts):
            if (relative and shipped) or not is_ours_or_standard(module.partition(".")[0]):
                self.add(module, shipped=shipped)

    def add(self, module: str, *, shipped: bool) -> None:
        """With its parent packages, which Python imports first. `shipped` is of the importer."""
        parts = module.split(".")
        shipped = shipped and self._is_in_folder(parts[0])
        root = self._folder if shipped else _installed_root(module)
        if root is None or (root in self._libraries and parts[0] != self._package):
            return
        for name in (".".join(parts[: n + 1]) for n in range(len(parts))):
            if (path := _file_of(root, name)) is None:
                continue
            relative = path.relative_to(root)
            key, known = (relative.as_posix(), self.shipped) if shipped else (name, self.installed)
            if key not in known:
                code = _read(path)
                known[key] = code if shipped else text_version(code, str(relative))
                self.follow(code, relative, shipped=shipped)

    def _is_in_folder(self, name: str) -> bool:
        """As in Python, a folder without __init__.py yields to an installed package."""
        assert self._folder is not None
        if _file_of(self._folder, name):
            return True
        return (self._folder / name).is_dir() and _installed_root(name) in (None, self._folder)


def _imported(tree: ast.AST, package: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    """Absolute names, and whether each was relative. `from a import b` gives a.b, module or not."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package) + 1:
            above = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, (*above, node.module, alias.name))), node.level > 0
