"""The model that a plan names: one of the table, or a user's function.

A user's code is imported anew for every network that it builds, so that two networks never share
what its modules hold, such as a backbone.
"""

import builtins
import importlib
import linecache
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from amccore.models import MODELS
from amccore.models.definition import Model
from amccore.user.network import user_model
from study.plugins.sources import (
    OWN_PACKAGES,
    find_source,
    installed_version,
    is_ours_or_standard,
    text_version,
)
from study.storage.plan import ModelSource, digest

_ENTRY = "__entry__"
"""The module name of the file that a study names, whose own name need not be an identifier."""


def resolve(source: ModelSource) -> Model:
    if source.code is None:
        return MODELS[source.name]
    # Imported first, since the code may extend sys.path to find its other modules.
    model = user_model(partial(load_function, source))
    own = {source.module: text_version(source.code)} if source.module else {}
    for module, version in (own | source.installed).items():
        if installed_version(module) != version:
            raise ImportError(f"this node does not have the study's version of {module}")
    return model


def locate(reference: str, beside: Path) -> ModelSource:
    """As `find_source`, with the modules that the code finds by extending sys.path itself."""
    load_function(find_source(reference, beside))
    return find_source(reference, beside)


def load_function(source: ModelSource) -> Callable[..., Any]:
    where, _, name = source.name.rpartition(":")
    module = _import_anew(
        source.module or f"{_Shipped.register(source)}.{_ENTRY}", source.installed
    )
    if not hasattr(module, name):
        raise ImportError(f"{where} defines no {name}")
    function: Callable[..., Any] = getattr(module, name)
    return function


def _import_anew(name: str, imports: Iterable[str]) -> ModuleType:
    """With the user's packages that it imports. A program that has imported one keeps its own copy."""
    packages = {each.partition(".")[0] for each in (name, *imports)} - set(OWN_PACKAGES)
    earlier: dict[str, ModuleType] = {}
    for package in packages:
        members = {n: m for n, m in sys.modules.copy().items() if n.partition(".")[0] == package}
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

    def __init__(self, package: str, source: ModelSource) -> None:
        self.package = package
        self._modules: dict[str, tuple[str, str]] = {}
        """Path and text, by name. A folder without __init__.py counts as having an empty one."""
        for file, code in source.files.items():
            path = PurePosixPath(file)
            for folder in path.parents[:-1]:
                self._modules.setdefault(".".join(folder.parts), (f"{folder}/__init__.py", ""))
            self._modules[".".join(path.with_suffix("").parts).removesuffix(".__init__")] = (
                file,
                code,
            )
        self._modules[""] = "__init__.py", ""
        self._modules[_ENTRY] = source.name.rpartition(":")[0], source.code or ""

    @classmethod
    def register(cls, source: ModelSource) -> str:
        """Returns the name of the package."""
        package = cls.PREFIX + digest([source.name.rpartition(":")[0], source.code, source.files])
        if not any(isinstance(each, cls) and each.package == package for each in sys.meta_path):
            sys.meta_path.append(cls(package, source))
        return package

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != self.package or name not in self._modules:
            return None
        file = self._modules[name][0]
        is_package = name != _ENTRY and PurePosixPath(file).name == "__init__.py"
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
        if level or top not in self._modules or is_ours_or_standard(top):
            return builtins.__import__(name, scope, local, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]
