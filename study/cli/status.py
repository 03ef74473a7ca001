"""`amcstudy status`, and the same overview at the end of `amcstudy run`."""

import json
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from study.cli.terminal import say, short, show_table
from study.storage.folder import Folder
from study.tables.freshness import read_findings, table_path
from study.tables.notes import seeds_note
from study.tables.refreshing import ensure_tables

_MOST_ROWS = 40
_MOST_COLUMNS = 6

Rows = list[dict[str, Any]]


def show_status(path: Path) -> None:
    """Print the progress, winners and test accuracies of the study in the folder `path`."""
    folder = Folder.existing(path)
    ensure_tables(folder)
    Overview(folder).show()


def _percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"


def _show(head: list[str], rows: list[list[object]], title: str) -> None:
    if rows:
        show_table(head, rows[:_MOST_ROWS], title)
    if len(rows) > _MOST_ROWS:
        say(f"and {len(rows) - _MOST_ROWS} more, which `amcstudy query` shows")


class Overview:
    """A study's status. It reads only the tables, and the plan as plain JSON, to stay quick."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._plan = json.loads(folder.unsealed(folder.plan)[0])
        arms = self._plan["arms"].values()
        columns = pq.read_schema(table_path(folder, "runs")).names
        self._searched = {
            arm["id"]: [
                renamed if (renamed := f"parameter_{name}") in columns else name
                for each in arm["space"]["dimensions"]
                for name in each["columns"]
            ]
            for arm in arms
            if arm["tuned_by"] == arm["id"]
        }
        wanted = {"run_id", "arm", "label", "stage", "status", "reason", "val_accuracy"}
        wanted.update(("selected", "best_so_far", "superseded"))
        wanted.update(self._plan["objectives"], *self._searched.values())
        runs = [run for run in self._read("runs", *wanted) if not run["superseded"]]
        self._runs = [run for run in runs if run["stage"] == "search" or run["best_so_far"]]
        self._earlier_winner = any(run["selected"] and not run["best_so_far"] for run in runs)
        cells = self._read("summary", "arm", "seeds", "seeds_planned")
        lacking = {cell["arm"] for cell in cells if cell["seeds"] < min(2, cell["seeds_planned"])}
        self.without_intervals = len(lacking)
        """The number of such arms."""
        self._seeds = {cell["arm"]: cell["seeds_planned"] for cell in cells}
        if self._earlier_winner:
            # Those are the earlier winner's, and the new one is not yet past the first look.
            begun = Counter(run["arm"] for run in self._runs if run["stage"] == "final")
            least = self._plan.get("least_seeds") or self._plan["seeds"]
            self._seeds = {arm: max(least, begun[arm]) for arm in self._seeds}
        self._planned: int = self._plan["trials"] * len(self._searched) + sum(self._seeds.values())

    def _read(self, table: str, *columns: str) -> Rows:
        with pq.ParquetFile(table_path(self._folder, table)) as file:
            rows: Rows = file.read(columns).to_pylist()
        return rows

    @property
    def has_failures(self) -> bool:
        """Trials that diverged do not count."""
        return any(
            run["status"] == "failed" or (run["status"], run["stage"]) == ("diverged", "final")
            for run in self._runs
        )

    @property
    def whole(self) -> bool:
        """Whether no run failed, and all that the study asks for are done."""
        return self.is_finished and not self.has_failures and not self._skipped

    @property
    def is_finished(self) -> bool:
        ended = sum(run["status"] != "running" for run in self._runs)
        return ended + self._skipped == self._planned

    @cached_property
    def _skipped(self) -> int:
        """The final runs of the searches in which no trial completed."""
        ended = Counter(
            r["arm"] for r in self._runs if r["stage"] == "search" and r["status"] != "running"
        )
        alive = {run["arm"] for run in self._runs if run["status"] == "complete"}
        hopeless = {arm for arm, n in ended.items() if n == self._plan["trials"]} - alive
        arms = self._plan["arms"]
        return sum(n for arm, n in self._seeds.items() if arms[arm]["tuned_by"] in hopeless)

    def show(self) -> None:
        self._show_progress()
        troubled = [run for run in self._runs if run["status"] in ("failed", "diverged")]
        rows = [[run["run_id"], run["status"], run["reason"]] for run in troubled]
        _show(["run", "status", "reason"], rows, "Failed and diverged runs")
        if any(run["status"] == "failed" for run in troubled):
            say("`amcstudy run --retry-failed` tries failed runs again.")
        say()
        say("Findings", "bold")
        for sentence in read_findings(self._folder):
            say(f"- {sentence}")
        self._show_winners()
        self._show_matrix()

    def _show_progress(self) -> None:
        counts = Counter(run["status"] for run in self._runs)
        ended, planned, skipped = len(self._runs) - counts["running"], self._planned, self._skipped
        if self._folder.has_driver():
            state = "running"
        elif self._folder.away.exists() and not self.is_finished:
            state = "as last fetched from a cluster; `amcstudy run --cluster` attaches again"
        else:
            state = "finished" if self.is_finished else "stopped; `amcstudy run` resumes it"
            counts["interrupted"] = counts.pop("running", 0)
        detail = ", ".join(f"{n} {status}" for status, n in sorted(counts.items()) if n)
        say(
            f"{self._plan['name']}: {ended}/{planned} runs ended ({detail or 'none begun'}); {state}"
        )
        if skipped:
            say(f"{skipped} final runs are left out, because no trial of their search completed.")

    def _show_winners(self) -> None:
        objective = self._plan["objectives"][0]
        rows: list[list[object]] = []
        for best in self._runs:
            if best["stage"] == "search" and best["best_so_far"]:
                drawn = (name for name in self._searched[best["arm"]] if best[name] is not None)
                settings = " ".join(f"{name}={short(best[name])}" for name in drawn)
                rows.append([best["label"], short(best[objective]), settings])
        _show(["arm", objective, "settings"], rows, "Winners (best so far)")
        if self._earlier_winner:
            say("An earlier winner's results stand until the new one's final runs are as complete.")

    def _show_matrix(self) -> None:
        wanted = (
            "series",
            "test",
            "mean_accuracy",
            "ci_low",
            "ci_high",
            "ci_over",
            "seeds",
            "seeds_planned",
            "seeds_at_chance",
        )
        found = self._read("robustness", *wanted)
        matrix: dict[str, dict[str, str]] = defaultdict(dict)
        for row in found:
            if row["mean_accuracy"] is not None:
                text = _percent(row["mean_accuracy"])
                if row["ci_low"] is not None:
                    text += f" ({_percent(row['ci_low'])}-{_percent(row['ci_high'])})"
                matrix[row["series"]][row["test"]] = text + seeds_note(row)
        tests = list(dict.fromkeys(test for cells in matrix.values() for test in cells))
        shown = tests[:_MOST_COLUMNS]
        _show(
            ["trained \\ tested", *shown],
            [
                [series, *(cells.get(test, "") for test in shown)]
                for series, cells in matrix.items()
            ],
            "Test accuracy in %, averaged over the SNRs (95 % interval over seeds)",
        )
        if len(tests) > len(shown):
            say(f"and {len(tests) - len(shown)} more test conditions, which `amcstudy query` shows")
