"""What a study shows, in sentences for a paper. Every interface prints these, and no others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from study.analysis.evidence import Evidence
from study.analysis.robustness import robustness
from study.analysis.selection import search_is_over
from study.analysis.statistics import Estimate
from study.findings.leaders import gaps_to_reference, leaders
from study.findings.searches import searches
from study.findings.verdicts import against_baseline, method_note, mismatch, parameters
from study.findings.wording import MOST_OF_A_KIND, failures_of, named, percent, some, under


def findings(evidence: Evidence, stress: Sequence[Mapping[str, Any]]) -> list[str]:
    """The answers come first. `stress` holds the rows of that table."""
    if not any(run.scores for runs in evidence.finals.values() for run in runs):
        return ["No final run has been scored yet.", *_failures(evidence)]
    verdicts = [*parameters(evidence), *mismatch(evidence), *against_baseline(evidence)]
    return [
        *verdicts,
        *leaders(evidence),
        *gaps_to_reference(evidence),
        *_under_stress(stress),
        *searches(evidence),
        *([method_note(evidence.plan)] if verdicts else []),
        *_failures(evidence),
    ]


def _under_stress(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    worst = [row for row in rows if row["finding"] == "worst" and row["ablated"] is None]
    for row in worst[: 2 * MOST_OF_A_KIND]:
        found = percent(Estimate(row["accuracy"], row["ci_low"], row["ci_high"]))
        sentence = (
            f"Under stress ({row['ranges']}), “{row['label']}” did worst at {row['test']}. On fresh "
            f"frames it scores {found} there, and {percent(row['start_accuracy'])} with those keys as "
            "trained."
        )
        yield sentence if row["confirmed"] else f"{sentence} The seeds do not confirm a drop."
    if (rest := len(worst) - 2 * MOST_OF_A_KIND) > 0:
        yield f"{rest} more worst conditions are in the table stress."


def _failures(evidence: Evidence) -> Iterator[str]:
    survivors = []
    for series in (each for each in evidence.series if failures_of(evidence, each)):
        curve = max(series.curves, key=lambda each: each.first.cell.matched)
        found = robustness(curve, None)
        scores = f", whose others average {percent(found.mean)} {under(curve)}" if found else ""
        survivors.append(named(evidence, series) + scores)
    if survivors:
        yield f"Means leave out the seeds that failed or diverged: {some(survivors)}."
    plan, trials = evidence.plan, evidence.snapshot.trials
    hopeless = [
        f"“{arm.label}”"
        for search in plan.searches
        if evidence.winners[search.id] is None and search_is_over(plan, trials(search.id))
        for arm in plan.tuned_by(search.id)
    ]
    if hopeless:
        yield f"No trial completed for {some(hopeless)}, so no result or comparison has them."
