"""What fresh frames say of a stress test's findings."""

from dataclasses import dataclass

from study.analysis.selection import selected
from study.analysis.statistics import Estimate, mean_accuracy, paired_difference
from study.storage.records import DROP, Finding, Snapshot, Stress


@dataclass(frozen=True)
class Confirmation:
    start_accuracy: float
    accuracy: Estimate
    drop: Estimate
    beyond_drop: float | None
    confirmed: bool | None
    """None where the seeds are too few, or differ too much, to say."""


def standing(snapshot: Snapshot) -> list[Stress]:
    """Those of the present winners, by arm. Of two for one request, the later has more seeds."""
    chosen = selected(snapshot) if snapshot.stresses else set()
    ordered = sorted(snapshot.stresses.values(), key=lambda each: each.updated)
    latest = {
        (each.arm, each.request.model_dump_json()): each
        for each in ordered
        if chosen.issuperset(each.runs)
    }
    arms = list(snapshot.plan.arms)
    return sorted(latest.values(), key=lambda each: arms.index(each.arm))


def confirmation(finding: Finding, frames: int) -> Confirmation:
    total = finding.frames or frames * len(finding.start.modulations)
    start, found, *beyond = ([n / total for n in counts] for counts in finding.correct)
    # The seeds' samples of a data set may be the same frames.
    own = total if finding.start.generated else total / len(start)
    drop, *further = (paired_difference(start, each, own) for each in (found, *beyond))
    return Confirmation(
        sum(start) / len(start),
        mean_accuracy(found, own),
        drop,
        further[0].mean if further else None,
        _confirmed(finding, drop, *further),
    )


def _confirmed(finding: Finding, drop: Estimate, further: Estimate | None = None) -> bool | None:
    """A worst condition must cost accuracy. A limit must agree with `DROP` on both of its sides."""
    if drop.low is None or drop.high is None:
        return None
    if finding.axis is None:
        return drop.low > 0
    if drop.low > DROP or (further is not None and (further.high or 0) < DROP):
        return False
    sharp = drop.high <= DROP if further is None else drop.high - drop.low <= DROP
    return sharp or None
