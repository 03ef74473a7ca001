"""Importing a user's code. It is imported anew each time, so that two runs never share what its
modules hold, such as a backbone.
"""

import builtins
import importlib
import linecache
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from study.plugins.sources import (
    LIBRARIES,
    OWN_PACKAGES,
    find_source,
    installed_version,
    is_ours_or_standard,
    text_version,
)
from study.storage.plan import Code, digest

_ENTRY = "__entry__"
"""The module name of the file that a study names, whose own name need not be an identifier."""
_USERS_PACKAGES: set[str] = set()
"""Those that have been imported here."""


def check_installed(source: Code) -> None:
    """Call this after an import, since the code may extend sys.path to find its other modules."""
    own = {source.module: text_version(source.code or "")} if source.module else {}
    for module, version in (own | source.installed).items():
        if installed_version(module) != version:
            raise ImportError(f"this node does not have the study's version of {module}")


def locate(reference: str, beside: Path) -> Code:
    """As `find_source`, with the modules that the code finds by extending sys.path itself."""
    load_function(find_source(reference, beside))
    return find_source(reference, beside)


def load_function(source: Code) -> Callable[..., Any]:
    module = _import_anew(source.module or _Shipped.register(source), source.installed)
    if not hasattr(module, source.function):
        raise ImportError(f"{source.path} defines no {source.function}")
    function: Callable[..., Any] = getattr(module, source.function)
    return function


def users_line(error: BaseException) -> str:
    """` (file:line)` for the last line of a user's own code on the way to the error, if there is one."""
    places = []
    for cause in (error, error.__cause__ or error.__context__ or error):
        for frame, line in traceback.walk_tb(cause.__traceback__):
            if frame.f_globals.get("__name__", "").partition(".")[0] in _USERS_PACKAGES:
                places.append(f" ({frame.f_code.co_filename}:{line})")
    return "".join(places[-1:])


def _import_anew(name: str, imports: Iterable[str]) -> ModuleType:
    """With the user's packages that it imports. A program that has imported one keeps its own copy."""
    packages = {each.partition(".")[0] for each in (name, *imports)} - set(OWN_PACKAGES)
    packages -= set(LIBRARIES)
    _USERS_PACKAGES.update(packages)
    earlier: dict[str, ModuleType] = {}
    for package in packages:
        alike = [each for each in list(sys.modules) if package in each]
        members = {n: sys.modules[n] for n in alike if n.partition(".")[0] == package}
        # Compiled modules, as in a torch that is built from source, cannot be loaded twice.
        loaders = (getattr(module, "__loader__", None) for module in members.values())
        if not any(isinstance(loader, ExtensionFileLoader) for loader in loaders):
            earlier |= {member: sys.modules.pop(member) for member in members}
    try:
        return importlib.import_module(name)
    finally:
        sys.modules.update({n: m for n, m in earlier.items() if not n.startswith(_Shipped.PREFIX)})


class _Shipped(MetaPathFinder, Loader):
    """Imports a study's files from their text, within a package of their own.

    So they need not be on the node, and the `layers.py` of two models can be different files.
    """

    PREFIX = "amcstudy_code_"

    def __init__(self, package: str, source: Code) -> None:
        self.package = package
        self._modules: dict[str, tuple[str, str]] = {}
        """Path and text, by name. A folder without __init__.py counts as having an empty one."""
        for folder in {above for file in source.shipped for above in PurePosixPath(file).parents}:
            self._modules[".".join(folder.parts)] = str(folder / "__init__.py"), ""
        for file, code in source.files.items():
            path = PurePosixPath(file)
            self._modules[
                ".".join((path.parent if path.stem == "__init__" else path.with_suffix("")).parts)
            ] = (
                file,
                code,
            )
        self._folders = [each.parts for each in PurePosixPath(source.path).parents]
        """Where an import statement looks, beginning with the folder of the file that is named."""
        self.entry = ".".join((*self._folders[0], _ENTRY))
        self._modules[self.entry] = source.path, source.code or ""

    @classmethod
    def register(cls, source: Code) -> str:
        """Returns the name under which the file that `source` names can be imported."""
        finder = cls(cls.PREFIX + digest([source.path, source.code, source.files]), source)
        if not any(
            isinstance(each, cls) and each.package == finder.package for each in sys.meta_path
        ):
            sys.meta_path.append(finder)
        return f"{finder.package}.{finder.entry}"

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != self.package or name not in self._modules:
            return None
        file = self._modules[name][0]
        is_package = name != self.entry and PurePosixPath(file).name == "__init__.py"
        return ModuleSpec(fullname, self, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        file, code = self._modules[module.__name__.partition(".")[2]]
        # Lets tracebacks quote the user's lines on a node that does not have the file.
        linecache.cache[file] = (len(code), None, code.splitlines(True), file)
        vars(module).update(
            __file__=file, __builtins__=vars(builtins) | {"__import__": self._import}
        )
        exec(compile(code, file, "exec", dont_inherit=True), vars(module))

    def _import(
        self,
        name: str,
        scope: Any = None,
        local: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The import statement of these files, for which `import layers` means their own."""
        top = name.partition(".")[0]
        homes = [each for each in self._folders if ".".join((*each, top)) in self._modules]
        if level or not homes or is_ours_or_standard(top):
            return builtins.__import__(name, scope, local, fromlist, level)
        home = ".".join((self.package, *homes[0]))
        module = builtins.__import__(f"{home}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{home}.{top}"]
