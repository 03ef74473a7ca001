"""How far a running study has got, and the time that it has left."""

import time
from collections import Counter

from study.cli.display import Display, Progress
from study.cli.terminal import duration
from study.driver.running import Prepared
from study.mirror.handle import Mirror
from study.planning.estimate import planned_seconds
from study.scheduling.campaign import Campaign
from study.scheduling.scheduler import Capacity

_SECONDS_BETWEEN_UPDATES = 1.0


class Watcher:
    """Time left is the work left over the pace since the first epoch; arms weigh as estimated."""

    def __init__(self, prepared: Prepared, display: Display, mirror: Mirror | None) -> None:
        plan, self._display, self._mirror = prepared.plan, display, mirror
        self._weights = {
            arm.id: planned_seconds(plan, arm, prepared.estimates[arm.id]) / plan.runs_of(arm)
            for arm in plan.arms.values()
        }
        self._updated = 0.0
        self._at_start: float | None = None
        self._pace_from: tuple[float, float] | None = None

    def tick(self, campaign: Campaign, capacity: Capacity) -> None:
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
        parts = [
            f"{ended}/{sum(planned.values())} runs",
            f"{campaign.live - capacity.queued} running",
        ]
        parts += [
            f"{counts[each]} {each}" for each in ("pruned", "diverged", "failed") if counts[each]
        ]
        time_left = self._time_left(now, done, total)
        parts.append(f"waiting: {capacity.obstacle}" if capacity.obstacle else time_left)
        if campaign.budget is not None:
            parts.append(f"{duration(campaign.budget.seconds_left)} of budget")
        if trouble := self._mirror and self._mirror.trouble:
            parts.append(f"the mirror lags ({trouble})")
        notices = {
            run: f"{run} has been in one step for {duration(seconds)}. If it hangs, it will be ended."
            for run, seconds in campaign.stalled.items()
        }
        self._display.show(Progress(", ".join(parts), done, total, notices))

    def _time_left(self, now: float, done: float, total: float) -> str:
        if self._at_start is None:
            self._at_start = done
        if self._pace_from is None and done > self._at_start:
            self._pace_from = (now, done)
        if self._pace_from is None or done <= self._pace_from[1]:
            return "time left unknown"
        pace = (done - self._pace_from[1]) / (now - self._pace_from[0])
        return f"about {duration(max(0, total - done) / pace)} left"
