"""Which runs win, from validation results alone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from search_spaces.space import Value
from study.storage.plan import MAXIMISED, Arm, Plan, digest
from study.storage.records import Run, Snapshot

Winners = Mapping[str, Run | None]
"""By the arm that searches."""


def merit(plan: Plan, run: Run) -> tuple[float, ...]:
    """The run's objectives, signed so that more is better."""
    return tuple(
        (run.objective(name) or 0) * (1 if name in MAXIMISED else -1) for name in plan.objectives
    )


def _rank(plan: Plan, run: Run) -> tuple[float, ...]:
    loss = run.best_epoch and run.best_epoch.val_loss
    return (*merit(plan, run), -(loss or 0), -(run.trial or 0))


def winner(plan: Plan, trials: Iterable[Run]) -> Run | None:
    """The best fully trained run by the first objective, then the next; so it is on the front.

    Ties go to the lower validation loss, and then to the earlier trial.
    """
    complete = (run for run in trials if run.status == "complete")
    return max(complete, key=lambda run: _rank(plan, run), default=None)


def pareto_front(points: Sequence[tuple[float, ...]]) -> list[bool]:
    """For each point, whether no other is at least as high everywhere and higher somewhere."""
    front: list[tuple[float, ...]] = []
    for point in sorted(set(points), reverse=True):
        if not any(all(a >= b for a, b in zip(kept, point, strict=True)) for kept in front):
            front.append(point)
    return [point in front for point in points]


def search_is_over(plan: Plan, trials: Sequence[Run]) -> bool:
    return len(trials) >= plan.trials and all(run.status != "running" for run in trials)


def final_id(arm: Arm, settings: Mapping[str, Value], seed: int) -> str:
    configuration = f"-{digest(arm.space.draws(settings), 6)}" if arm.tuned_by else ""
    return f"{arm.id}{configuration}-seed{seed}"


def final_slots(snapshot: Snapshot) -> dict[str, str]:
    """The ids of the final runs that arms have kept, by the `final_id` that each stands in for."""
    kept = (snapshot.runs[each] for each in snapshot.plan.kept if each in snapshot.runs)
    arms = snapshot.plan.arms
    return {final_id(arms[r.arm], r.settings, r.seed): r.id for r in kept if r.stage == "final"}


def standing_winners(snapshot: Snapshot) -> Winners:
    """Those whose results the tables show.

    When more trials find a better winner, the earlier one stands until the final runs of the new
    one have got as far as its own.
    """
    return {search.id: _standing_winner(snapshot, search) for search in snapshot.plan.searches}


def best_trials(snapshot: Snapshot) -> Winners:
    """Those that a study now works towards."""
    plan = snapshot.plan
    return {search.id: winner(plan, snapshot.trials(search.id)) for search in plan.searches}


def selected(snapshot: Snapshot) -> set[str]:
    """The ids of the standing winners, and of the final runs that stand for each arm."""
    return with_final_runs(snapshot, standing_winners(snapshot))


def best_so_far(snapshot: Snapshot) -> set[str]:
    """The ids of each search's best trial, and of the final runs with its settings."""
    return with_final_runs(snapshot, best_trials(snapshot))


def superseded(snapshot: Snapshot) -> set[str]:
    """The ids of the runs that an edit, or a better winner, has left out of the study."""
    trials = {run.id for search in snapshot.plan.searches for run in snapshot.trials(search.id)}
    return snapshot.runs.keys() - trials - selected(snapshot) - best_so_far(snapshot)


def final_settings(plan: Plan, winners: Winners) -> dict[str, dict[str, Value]]:
    """By arm, those of its final runs.

    An arm whose search has no winner is left out, as is an ablation that leaves the winner as it is.
    """
    found = {}
    for arm in plan.scored:
        if arm.tuned_by is None:
            found[arm.id] = arm.space.at_end(0)
        elif (best := winners.get(arm.tuned_by)) is not None:
            settings = arm.space.completed(best.settings)
            if arm.ablation is None or settings != found[arm.ablation.of]:
                found[arm.id] = settings
    return found


def with_final_runs(snapshot: Snapshot, winners: Winners) -> set[str]:
    """The ids of these winners, and of the final runs that have their settings."""
    plan, slots = snapshot.plan, final_slots(snapshot)
    chosen = {run.id for run in winners.values() if run is not None}
    for arm, settings in final_settings(plan, winners).items():
        wanted = (final_id(plan.arms[arm], settings, seed) for seed in range(plan.seeds))
        chosen.update(slots.get(each, each) for each in wanted)
    return chosen & snapshot.runs.keys()


def _standing_winner(snapshot: Snapshot, search: Arm) -> Run | None:
    plan, trials = snapshot.plan, snapshot.trials(search.id)

    def configuration(run: Run) -> str:
        return digest(search.space.draws(run.settings))

    # Only how many cells are settled is read of a final run, never what it scored in them.
    settled: Counter[str] = Counter()
    for arm in plan.tuned_by(search.id):
        cells = {cell.id for cell in plan.cells_of(arm)}
        for run in snapshot.by_arm[arm.id]:
            # Later seeds depend on what was scored, so only those that every winner gets count.
            if run.stage == "final" and run.seed < plan.looks[0]:
                # Divergence is a result, while a run that failed may be tried again.
                done = cells if run.status == "diverged" else cells & run.scores.keys()
                settled[configuration(run)] += len(done)
    over = search_is_over(plan, trials)
    return max(
        (r for r in trials if r.status == "complete" and (over or configuration(r) in settled)),
        key=lambda run: (settled[configuration(run)], _rank(plan, run)),
        default=None,
    )
