"""The texts that tables and figures call conditions by."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from amccore.sources.conditions import Source
from study.spec.document import LEVEL_KEYS, Key

S = TypeVar("S", bound=Source, covariant=True)
T = TypeVar("T", bound=Source)


@dataclass(frozen=True)
class Condition(Generic[S]):
    signal: S
    text: str
    without_level: str
    """As `text`, without the SNR if that is fixed."""
    brief: str
    """As `text`, without the SNR."""
    idle: dict[str, tuple[Key, Any]] = field(default_factory=dict)
    """The keys that were written for it but belong to another noise or impairment, each with its
    place and its value. They apply where a test condition has that one."""
    unknown: S | None = None
    """As in `Cell`."""


def described(signal: T, name: Any, shown: set[str], plain: str, name_level: bool) -> Condition[T]:
    """By its `name`, if it has one, and the keys in `shown`; or else as `plain`."""
    keys = signal.study_keys

    def part(key: str) -> str:
        if isinstance(value := keys[key], tuple):
            return f"{key}={'+'.join(value)}"
        return f"{key}={value:.12g}" if isinstance(value, float) else f"{key}={value}"

    others = [str(name)] if name else []
    others += [part(key) for key in keys if key in shown and key not in LEVEL_KEYS]
    brief = ", ".join(others)
    if signal.level_db is None:
        text = brief or plain or "all frames"
        return Condition(signal, text, text, brief)
    text = ", ".join([*others, part(signal.level_key)]) if signal.level_key in shown else brief
    if not isinstance(signal.level_db, float):
        return Condition(signal, text, text, brief)
    if name_level and not name:
        others.append(f"by {signal.level_key}")
    return Condition(signal, text, ", ".join(others) or plain, brief)
