"""Finding the model that a plan names: one of the table, or a user's function."""

import importlib
import inspect
import linecache
import sys
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from amccore.contract import Model
from amccore.models import MODELS
from amccore.models.custom import custom_model
from study.plan import ModelSource, digest


def find_source(reference: str, beside: Path) -> ModelSource:
    """`./mine.py:build`, relative to the folder `beside`, or `package.module:build`."""
    where, _, function = reference.rpartition(":")
    if where.endswith(".py"):
        path = beside / Path(where).expanduser()
        return ModelSource(name=f"{path.name}:{function}", code=path.read_text("utf-8-sig"))
    return ModelSource(name=reference, code=_code_of(importlib.import_module(where)), module=where)


@lru_cache(maxsize=32)
def resolve(source: ModelSource) -> Model:
    if source.code is None:
        return MODELS[source.name]
    where, _, function = source.name.rpartition(":")
    if source.module is None:
        module = ModuleType(f"amcstudy_model_{digest(source.code)}")
        sys.modules[module.__name__] = module
        # Lets tracebacks quote the user's lines on a node that does not have the file.
        linecache.cache[where] = (len(source.code), None, source.code.splitlines(True), where)
        exec(compile(source.code, where, "exec", dont_inherit=True), vars(module))
    else:
        module = importlib.import_module(source.module)
        if _code_of(module) != source.code:
            raise ImportError(f"this node has another version of {source.module}")
    if not hasattr(module, function):
        raise ImportError(f"{where} defines no {function}")
    return custom_model(getattr(module, function))


def _code_of(module: ModuleType) -> str:
    return Path(inspect.getfile(module)).read_text("utf-8-sig")
