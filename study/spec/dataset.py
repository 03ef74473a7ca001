"""The key `dataset` of a study file."""

from collections.abc import Callable
from typing import Any

DatasetEntry = str


def relocated(written: Any, moved: Callable[[str], str]) -> Any:
    """The value of the key, with `moved` applied to each path in it."""
    return moved(written)
