"""Whether two arms with one id may share their runs. Unlike the rest of storage, this needs torch."""

from amccore.checks.behaviour import differences
from study.storage.plan import Arm


def has_changed(old: Arm, new: Arm) -> bool:
    """A default is no part of an arm's identity, and a later version may have another."""
    was, now = old.space.at_end(0), new.space.at_end(0)
    defaults_differ = any(now.get(name) != value for name, value in was.items())
    return defaults_differ or bool(old.former_defaults or differences(old.behaviour, new.behaviour))
