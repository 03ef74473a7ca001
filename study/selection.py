"""Which runs win, from validation results alone."""

from collections.abc import Iterable, Mapping, Sequence

from search_spaces.space import Value
from study.plan import MAXIMISED, Arm, Plan, digest
from study.records import Run, Snapshot


def merit(plan: Plan, run: Run) -> tuple[float, ...]:
    """The run's objectives, signed so that more is better."""
    return tuple(
        (run.objective(name) or 0) * (1 if name in MAXIMISED else -1) for name in plan.objectives
    )


def winner(plan: Plan, trials: Iterable[Run]) -> Run | None:
    """The best fully trained run by the first objective, then the next; so it is on the front.

    Ties go to the lower validation loss, and then to the earlier trial.
    """

    def rank(run: Run) -> tuple[float, ...]:
        loss = run.best_epoch and run.best_epoch.val_loss
        return (*merit(plan, run), -(loss or 0), -(run.trial or 0))

    return max((run for run in trials if run.status == "complete"), key=rank, default=None)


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


def selected(snapshot: Snapshot) -> set[str]:
    """The ids of each search's winner, and of the final runs that stand for each arm.

    While a search is being extended, its earlier winner stands.
    """
    plan, chosen = snapshot.plan, set()
    winners: dict[str, Run | None] = {}
    for search in plan.searches:
        trials = snapshot.trials(search.id)
        if not search_is_over(plan, trials):
            retrained = {
                digest(search.space.draws(run.settings))
                for arm in plan.scored
                if arm.tuned_by == search.id
                for run in snapshot.by_arm[arm.id]
                if run.stage == "final"
            }
            trials = [
                run for run in trials if digest(search.space.draws(run.settings)) in retrained
            ]
        winners[search.id] = winner(plan, trials)
    for arm in plan.scored:
        best = winners[arm.tuned_by] if arm.tuned_by else None
        if best is not None:
            chosen.add(best.id)
        if best is not None or arm.tuned_by is None:
            settings = best.settings if best else {}
            chosen.update(final_id(arm, settings, seed) for seed in range(plan.seeds))
    return chosen & snapshot.runs.keys()
