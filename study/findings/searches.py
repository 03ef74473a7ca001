"""What the trials suggest of the parameters that were searched and not ablated."""

from collections import defaultdict
from collections.abc import Iterator

from study.analysis.evidence import Evidence


def searches(evidence: Evidence) -> Iterator[str]:
    plan = evidence.plan
    ablated = {(s.arm.method, s.arm.ablation.parameter) for s in evidence.series if s.arm.ablation}
    ended = (
        sum(r.status != "running" for r in evidence.snapshot.trials(a.id)) for a in plan.searches
    )
    if (fewest := min(ended, default=plan.trials)) < plan.trials:
        yield f"A search has had only {fewest} of its {plan.trials} trials, so its winner may change."
    mattered: dict[str, list[str]] = defaultdict(list)
    unclear: dict[str, list[str]] = defaultdict(list)
    for method, found in evidence.importances.items():
        for each in (each for each in found if (method, each.parameter) not in ablated):
            if each.beats_chance:
                unit = "" if each.parameter in mattered else " of the variance"
                mattered[each.parameter].append(f"{method} ({100 * each.fraction:.0f} %{unit})")
            else:
                unclear[each.parameter].append(f"{method} ({each.trials:,} trials)")
    for parameter, methods in mattered.items():
        yield f"{parameter} mattered in the search of {', '.join(methods)}."
    for parameter, methods in unclear.items():
        yield (
            f"{parameter} explained no more than shuffled results do in the search of "
            f"{', '.join(methods)}. To bound its effect, ablate it."
        )
    trials = [run for arm in plan.searches for run in evidence.snapshot.trials(arm.id)]
    if (mattered or unclear) and (pruned := sum(run.status == "pruned" for run in trials)):
        yield (
            f"{pruned} of {len(trials)} trials were pruned and count as far as they got, so the "
            "importances favour what matters early in training. Use pruner: none to judge the end."
        )
