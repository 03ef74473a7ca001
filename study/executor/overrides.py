"""Temporary changes to the settings that Ray takes from no argument."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def attribute_set(owner: object, name: str, value: object) -> Iterator[None]:
    """Set an attribute of a module or class to `value`, and restore it on exit.

    The attribute must exist. If Ray renames one, setting the old name would silently have no effect.

    >>> with attribute_set(os, "renamed", None):
    ...     print("not reached")
    Traceback (most recent call last):
    AttributeError: module 'os' has no attribute 'renamed'
    """
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def environment_set(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and on exit restore the whole environment, which Ray changes too.

    >>> before = dict(os.environ)
    >>> with environment_set({"AMCSTUDY_EXAMPLE": "1"}):
    ...     os.environ["AMCSTUDY_COPY"] = os.environ["AMCSTUDY_EXAMPLE"]
    >>> os.environ == before
    True
    """
    before = dict(os.environ)
    try:
        os.environ.update(variables)
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
