"""`amcstudy stress`."""

import time
from collections.abc import Sequence
from pathlib import Path

from study.analysis.statistics import Estimate
from study.cli.reporting import refresh_report
from study.cli.running import warnings_told
from study.cli.terminal import console, quoted, say, show_table
from study.driver.stressing import stress
from study.findings.wording import percent
from study.planning.stress_request import read_request
from study.scheduling.stress import StressTest
from study.storage.folder import Folder
from study.storage.store import Store
from study.tables.results import Results

_SECONDS_BETWEEN_LINES = 30


def stress_study(
    path: Path,
    ranges: Sequence[str],
    settings: Sequence[str],
    db: float | None,
    trials: int,
    frames: int,
    address: str | None,
) -> None:
    folder = Folder.existing(path)
    request = read_request(ranges, db, trials, frames, Store(folder).plan(), settings)
    screen, due = console(), 0.0

    def tick(test: StressTest) -> None:
        nonlocal due
        if time.monotonic() >= due:
            screen.print(f"{test.searches - test.left}/{test.searches} searches")
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    with warnings_told():
        ids = stress(folder, request, address, tick, refresh_report)
    table = Results(path).stress
    table = table[table["stress_id"].isin(ids)]
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    show_table(
        ["arm", "finding", "condition", "accuracy", "from", "confirmed"],
        (
            [
                row["label"] + (f" ({n} seeds failed)" if (n := row["seeds_failed"]) else ""),
                "worst"
                if row["axis"] is None
                else ("holds to the end" if row["breaks_at"] is None else "holds to"),
                row["test"],
                percent(Estimate(row["accuracy"], row["ci_low"], row["ci_high"])),
                percent(row["start_accuracy"]),
                {True: "yes", False: "no", None: "unresolved"}[row["confirmed"]],
            ]
            for row in rows
        ),
        "On fresh frames. An axis holds while accuracy drops by ten points at most.",
    )
    say(f"These are in the table stress, in MLflow and in {quoted(folder.report)}.")
