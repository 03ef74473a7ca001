"""Live progress: a bar on a terminal, and now and then a line in a file."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from study.cli.terminal import console, duration
from study.driver.running import Prepared
from study.mirror.handle import Mirror
from study.planning.estimate import planned_seconds
from study.scheduling.campaign import Campaign

_SECONDS_BETWEEN_UPDATES = 1.0
_SECONDS_BETWEEN_LINES = 30.0


class Watcher:
    """Time left is the work left over the pace since the first epoch; arms weigh as estimated."""

    def __init__(self, prepared: Prepared, bar: Progress, mirror: Mirror | None) -> None:
        plan, self._bar, self._mirror = prepared.plan, bar, mirror
        self._weights = {
            arm.id: planned_seconds(plan, arm, prepared.estimates[arm.id]) / plan.runs_of(arm)
            for arm in plan.arms.values()
        }
        self._task = bar.add_task("starting")
        self._updated = self._printed = 0.0
        self._stalled: set[str] = set()
        self._at_start: float | None = None
        self._pace_from: tuple[float, float] | None = None

    def tick(self, campaign: Campaign, slots: int) -> None:
        stalled = campaign.stalled
        for run_id in sorted(stalled.keys() - self._stalled):
            self._bar.console.print(
                f"{run_id} has been in one step for {duration(stalled[run_id])}. If it hangs, it will "
                "be ended."
            )
        self._stalled = set(stalled)
        now = time.monotonic()
        if now - self._updated < _SECONDS_BETWEEN_UPDATES:
            return
        self._updated = now
        runs, planned = campaign.current_runs(), campaign.planned_runs()
        total = sum(self._weights[arm] * count for arm, count in planned.items())
        done = sum(
            self._weights[run.arm]
            * (
                len(run.epochs) / int(run.settings.get("epochs", 1))
                if run.status == "running"
                else 1
            )
            for run in runs
        )
        counts = Counter(run.status for run in runs)
        ended = len(runs) - counts["running"]
        parts = [f"{ended}/{sum(planned.values())} runs", f"{min(slots, campaign.live)} running"]
        parts += [
            f"{counts[each]} {each}" for each in ("pruned", "diverged", "failed") if counts[each]
        ]
        waiting = "waiting for a node that fits a run"
        parts.append(self._time_left(now, done, total) if slots else waiting)
        if campaign.budget is not None:
            parts.append(f"{duration(campaign.budget.seconds_left)} of budget")
        if trouble := self._mirror and self._mirror.trouble:
            parts.append(f"the mirror lags ({trouble})")
        text = ", ".join(parts)
        self._bar.update(self._task, total=total, completed=done, description=text, refresh=True)
        if not self._bar.console.is_terminal and now - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = now
            self._bar.console.print(text)

    def _time_left(self, now: float, done: float, total: float) -> str:
        if self._at_start is None:
            self._at_start = done
        if self._pace_from is None and done > self._at_start:
            self._pace_from = (now, done)
        if self._pace_from is None or done <= self._pace_from[1]:
            return "time left unknown"
        pace = (done - self._pace_from[1]) / (now - self._pace_from[0])
        return f"about {duration(max(0, total - done) / pace)} left"


@contextmanager
def watching(prepared: Prepared, mirror: Mirror | None) -> Iterator[Watcher]:
    output = console()
    with Progress(
        BarColumn(24),
        TextColumn("{task.description}", markup=False),
        console=output,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not output.is_terminal,
    ) as bar:
        yield Watcher(prepared, bar, mirror)
