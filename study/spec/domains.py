"""The domains that a study file writes for its values."""

from collections.abc import Callable
from typing import Any

from search_spaces import domains
from search_spaces.domains import DomainError
from study.spec.document import Document, Key


def read_domain(document: Document, key: Key, written: Any) -> domains.Domain:
    try:
        return domains.parse(written)
    except DomainError as error:
        raise document.error((*key, error.key) if error.key else key, str(error)) from None


def each_value(written: Any, change: Callable[[Any], Any]) -> Any:
    """A domain as it is written, with `change` applied to each value that it lists."""
    if not isinstance(written, dict):
        return change(written)
    changed = dict(written)
    if "value" in written:
        changed["value"] = change(written["value"])
    for form in ("grid", "values"):
        if isinstance(written.get(form), list):
            changed[form] = [change(each) for each in written[form]]
    return changed


def values_in(written: Any) -> list[Any]:
    found: list[Any] = []
    each_value(written, found.append)
    return found
