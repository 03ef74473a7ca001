"""The time by which a command is to end. Quick to import, so that its clock starts early."""

import re
import time

from study.errors import BadInput

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "min": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(min|[dhms])\s*"


def read_duration(text: str) -> float:
    """Return the seconds.

    >>> read_duration("8h"), read_duration("1h30m"), read_duration("2.5 min")
    (28800.0, 5400.0, 150.0)
    """
    written = str(text).strip().lower()
    seconds = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, written))
    if not re.fullmatch(f"(?:{_PART})+", written) or not seconds:
        raise BadInput(f"--budget {text}: give a time with its unit, as in 8h, 90m or 1h30m")
    return seconds


def deadline_after(budget: str | None) -> float | None:
    """By `time.monotonic`."""
    return None if budget is None else time.monotonic() + read_duration(budget)
