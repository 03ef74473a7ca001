"""What stands beside a mean over seeds, wherever it is shown. Quick to import."""

from collections.abc import Mapping
from typing import Any


def seeds_note(row: Mapping[Any, Any]) -> str:
    """For a row of `summary` or `robustness`; empty if there is nothing to add."""
    note = ""
    if row["ci_over"] == "frames":
        note += "; over frames"
    if row["seeds"] < row["seeds_planned"]:
        note += f"; {row['seeds']} of {row['seeds_planned']} seeds"
    if row["seeds_at_chance"]:
        note += f"; {row['seeds_at_chance']} at chance"
    return note
