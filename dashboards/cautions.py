"""What a reader should know before publishing a study's figures."""

from collections.abc import Iterator

from amccore.sources.conditions import attack_in
from dashboards.sources import Study
from study.analysis.importance import at_edge
from study.findings.wording import some
from study.storage.plan import covers


def cautions(study: Study) -> Iterator[str]:
    plan = study.plan
    complete, planned = (
        (study.finals["status"] == "complete").sum(),
        sum(study.seeds_planned.values()),
    )
    if complete < planned:
        yield f"Only {complete} of {planned} final runs are complete; means are over those scored."
    if troubled := study.runs["status"].isin(["failed", "diverged"]).sum():
        yield f"{troubled} of {len(study.runs)} runs failed or diverged; they are listed below."
    guessing = study.summary[study.summary["seeds_at_chance"] > 0]["label"].unique()
    if len(guessing):
        yield (
            f"Some seeds learned nothing beyond chance ({some(list(guessing))}). They are in the "
            "means, and intervals over such seeds cover less often than they claim."
        )
    if plan.seeds == 1:
        yield "One seed gives no interval and no verdict."
    elif len(plan.looks) > 1:
        yield (
            "Seeds were added while comparisons were open, so arms have different numbers of them. "
            "Compare arms by their paired differences, and not by their means."
        )
    elif plan.seeds < 5:
        yield f"{plan.seeds} seeds resolve little; a headline claim deserves five."
    if "worst_val_accuracy" in plan.objectives and not all(
        covers(arm.signal, each) for arm in plan.scored for each in arm.validation
    ):
        yield (
            "Selection saw validation frames of conditions that were not trained on (validate), "
            "so results under those conditions are not results on unseen ones."
        )
    if tuner := next((arm for arm in plan.searches if arm.cells is None), None):
        yield (
            f"All settings were chosen under {tuner.train} (search.condition), so selection saw that "
            "condition also for arms that were not trained on it."
        )
    if edges := list(_winners_at_edges(study)):
        yield (
            f"A wider range may hold better values where a winner is at its edge: {some(edges)}. Widen "
            "it and raise search.trials; the trials so far are kept."
        )
    kept = [(arm.label, count) for arm in plan.searches if (count := plan.drawn_elsewhere(arm))]
    if named := [f"{count} of {plan.trials} in {label}" for label, count in kept]:
        yield f"Some trials were drawn from earlier ranges than the study file's: {some(named)}."
    if any(not cell.signal.generated for cells in plan.cells.values() for cell in cells):
        yield (
            "All seeds are scored on the same frames of a data set or recording. The intervals there "
            "show how training varies, and not how other frames would score."
        )
    attacks = {attack_in(cell.signal) for cells in plan.cells.values() for cell in cells}
    if attacks - {None, "jamming"}:
        yield (
            "Accuracy under an attack is an upper bound on robustness: a stronger attack may lower it, "
            "above all for a model on images or statistics, which has no gradient of its own."
        )
    trained = [arm.signal.study_keys for arm in plan.scored]
    if any("ebn0_db" in keys for keys in trained):
        yield (
            "At one Eb/N0, classes with more bits per symbol get less noise, so the noise power hints "
            "at the class. The narrower the range of Eb/N0 in training, the more a model gains by it."
        )
    if any(keys.get("channel") == "fixed" for keys in trained):
        yield "A result on a fixed channel holds for that one matrix only."


def _winners_at_edges(study: Study) -> Iterator[str]:
    for arm_id, draws in study.winners.items():
        arm = study.plan.arms[arm_id]
        for dimension in arm.space.searched:
            if dimension.name in draws and at_edge(dimension, draws[dimension.name]):
                yield f"{dimension.name}={float(draws[dimension.name]):.3g} in {arm.label}"
