"""The files of a user's code, found by reading its import statements. Nothing here runs them."""

import ast
import importlib.util
import os
import site
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from study.plugins.reach import reached_from
from study.storage.plan import Code, ModelSource, digest

OWN_PACKAGES = ("amccore", "dashboards", "search_spaces", "study")
LIBRARIES = ("numpy", "scipy", "sklearn", "torch")
"""amcstudy depends on these itself, and their files are too many to follow."""
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py", "requirements.txt", "README.md", "LICENSE")
_MOST_FOLDERS_UP = 4


def is_reference(written: object) -> bool:
    return isinstance(written, str) and ":" in written


def short_name(written: Any) -> Any:
    """What tables and labels call a value that names code, or several steps.

    >>> short_name("./nets/mine.py:Net"), short_name(["flip", "lab.tricks:shift"]), short_name(0.5)
    ('mine.py:Net', 'flip+lab.tricks:shift', 0.5)
    """
    if isinstance(written, list):
        return "+".join(str(short_name(each)) for each in written)
    return written.rpartition("/")[2] if is_reference(written) else written


def find_source(reference: str, beside: Path) -> Code:
    """`./mine.py:build`, relative to the folder `beside`, or `package.module:build`."""
    where, _, _ = reference.rpartition(":")
    importlib.invalidate_caches()
    if where.endswith(".py"):
        path = Path(os.path.abspath(beside / Path(where).expanduser()))
        code, found = _read(path), _Imports(_import_folders(path.parent, beside))
        found.follow_local(code, path)
        root = min([path.parent, *found.roots], key=lambda each: len(each.parts))
        return Code(
            name=short_name(reference),
            code=code,
            folder="/".join(path.parent.relative_to(root).parts),
            files={each.relative_to(root).as_posix(): text for each, text in found.local.items()},
            installed=found.installed,
        )
    if (file := _installed_file(where)) is None:
        raise ImportError(
            f"No module named {where!r} is installed; name a file as ./folder/file.py:name"
        )
    found = _Imports([], where)
    found.add_installed(where)
    found.installed.pop(where, None)
    return Code(name=reference, code=_read(file), module=where, installed=found.installed)


def _import_folders(own: Path, beside: Path) -> list[Path]:
    """A file's own folder, and those above it as far as the root of its repository or the study file."""
    folders, last = [own], 0
    for number, folder in enumerate(own.parents[:_MOST_FOLDERS_UP], 1):
        if (folders[-1] / ".git").exists() or folder in (Path.home(), Path(folder.anchor)):
            break
        folders.append(folder)
        if (
            folder == Path(os.path.abspath(beside))
            or any((folder / x).exists() for x in _ROOT_MARKS)
            or (folders[-2] / "__init__.py").exists()
        ):
            last = number
    return folders[: last + 1]


def is_ours_or_standard(package: str) -> bool:
    return package in sys.stdlib_module_names or package in OWN_PACKAGES


def version_of(source: Code) -> str:
    """Changes with any statement that the function may run, but not with comments or layout."""
    if source.code is None:
        return digest(None)
    files = {name: text_version(text) for name, text in source.files.items()} | source.installed
    statements = {name: each for name, each in files.items() if each != text_version("")}
    return digest([_entry_version(source.code, source.function), statements])


def chosen_code(model: ModelSource, settings: Mapping[str, Any]) -> dict[str, str]:
    """The versions of the user's functions that these settings choose."""
    steps = (
        s for key, values in model.options.items() for s in values.get(settings.get(key, ""), ())
    )
    return {step.name: version_of(step) for step in steps if step.code is not None}


@lru_cache(maxsize=1024)
def _entry_version(code: str, function: str) -> str:
    return digest(_statements(reached_from(ast.parse(code), function)))


def place_of(source: Code) -> str:
    """`file:line` of the function's definition."""
    tree = ast.parse(source.code or "")
    lines = [node.lineno for node in tree.body if getattr(node, "name", None) == source.function]
    return f"{source.path}:{lines[-1]}" if lines else source.path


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


def _modules_in(root: Path, module: str) -> Iterator[tuple[str, Path]]:
    """The names and files of a module and of its parent packages, which Python imports first."""
    parts = module.split(".")
    for name in (".".join(parts[: n + 1]) for n in range(len(parts))):
        if (path := _file_of(root, name)) is not None:
            yield name, path


class _Imports:
    """What some code imports, however indirectly, apart from the libraries in site-packages.

    Files in `folders` are shipped with the study. The others must be on every node, and only their
    versions are kept: those of the package of `entry`, and of any other that is not in site-packages.
    """

    def __init__(self, folders: list[Path], entry: str = "") -> None:
        self._folders, self._package = folders, entry.partition(".")[0]
        self._libraries = {Path(p) for p in (*site.getsitepackages(), site.getusersitepackages())}
        self.local: dict[Path, str] = {}
        self.roots: set[Path] = set()
        """The folders from which local files were imported."""
        self.installed: dict[str, str] = {}

    def follow_local(self, code: str, path: Path) -> None:
        for module, level in _imported(ast.parse(code, path.name)):
            root = (
                path.parents[:level][-1] if level else self._folder_with(module.partition(".")[0])
            )
            if root is None:
                self.add_installed(module)
                continue
            files = [file for _, file in _modules_in(root, module)]
            # `from . import NAME` may mean a name that the package itself defines.
            if level and not files and (root / "__init__.py").is_file():
                files = [root / "__init__.py"]
            for file in files:
                self.roots.add(root)
                if file not in self.local:
                    self.local[file] = _read(file)
                    self.follow_local(self.local[file], file)

    def add_installed(self, module: str) -> None:
        top = module.partition(".")[0]
        if is_ours_or_standard(top) or top in LIBRARIES or (root := _installed_root(top)) is None:
            return
        if root in self._libraries and top != self._package:
            return
        for name, file in _modules_in(root, module):
            if name not in self.installed:
                code, relative = _read(file), file.relative_to(root)
                self.installed[name] = text_version(code, str(relative))
                for other, level in _imported(ast.parse(code)):
                    above = relative.parts[:-level] if level else ()
                    self.add_installed(".".join((*above, other)))

    def _folder_with(self, name: str) -> Path | None:
        """As in Python, a folder without __init__.py yields to an installed package. So does anything
        above the file's own folder."""
        if is_ours_or_standard(name):
            return None
        own, installed = self._folders[0], _installed_root(name)
        if _file_of(own, name) or (installed in (None, own) and any((own / name).rglob("*.py"))):
            return own
        above = self._folders[1:] if installed in (None, *self._folders) else ()
        return next((f for f in above if _file_of(f, name) or (f / name).is_dir()), None)


def _imported(tree: ast.AST) -> Iterator[tuple[str, int]]:
    """Names, and the dots before each. `from a import b` gives a.b, whether or not b is a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ".".join(filter(None, (node.module, alias.name))), node.level
