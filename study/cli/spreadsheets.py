"""Text for CSV files that a spreadsheet will open."""

import re
from typing import Any


def spreadsheet_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.

    >>> spreadsheet_text("=1+1"), spreadsheet_text(-7.0)
    ("'=1+1", -7.0)
    """
    return (
        f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value
    )
