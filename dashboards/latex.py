"""The findings and the summary table, in LaTeX."""

import pandas as pd

from dashboards.figures.spec import in_groups
from study.tables.notes import seeds_note

_COLUMNS_A_TABLE = 5
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "β": r"$\beta$",
        "±": r"$\pm$",
        "\N{MINUS SIGN}": "$-$",
        "“": "``",
        "”": "''",
        **dict.fromkeys(map(chr, range(32)), " "),
    }
)


def escaped(text: str) -> str:
    """Escape `text` for a LaTeX table cell or list item.

    The braces keep a leading [ or * from being read as part of the row break before it.
    """
    return "{" + text.translate(_ESCAPES) + "}"


def findings_list(findings: list[str]) -> str:
    items = [f"\\item {escaped(sentence)}" for sentence in findings]
    return "\n".join([r"\begin{itemize}", *items, r"\end{itemize}", ""])


def summary_table(robustness: pd.DataFrame) -> str:
    """Return LaTeX for the table `robustness`.

    The test conditions are split over several tabulars, so that each fits a page.
    """
    entries = {}
    for row in robustness.to_dict("records"):
        mean, low, high = (100 * row[name] for name in ("mean_accuracy", "ci_low", "ci_high"))
        interval = "" if pd.isna(low) else f" ({low:.1f}--{high:.1f})"
        entries[row["series"], row["test"]] = f"{mean:.1f}{interval}{seeds_note(row)}"
    lines = [
        "% Test accuracy in percent, averaged over the SNRs, with 95% intervals over seeds.",
        r"% Needs \usepackage{booktabs}.",
    ]
    for tests in in_groups(list(robustness["test"].unique()), _COLUMNS_A_TABLE):
        rows = [
            [escaped(series), *(entries.get((series, test), "") for test in tests)]
            for series in robustness["series"].unique()
        ]
        lines += [
            r"\begin{tabular}{l" + "r" * len(tests) + "}",
            r"\toprule",
            " & ".join(["", *map(escaped, tests)]) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    return "\n".join(lines) + "\n"
