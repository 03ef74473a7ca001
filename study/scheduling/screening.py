"""The default pruner: a trial is finished only if it starts better than all the earlier ones."""

from itertools import accumulate

from study.storage.plan import Arm
from study.storage.records import Run

_FEWEST_STAGES = 4
"""A space that allows a single epoch must not leave its long trials with a single stage."""
_LEARNED_FRACTION = 0.2
"""Of the way from chance to no errors. Below it, the order of trials says little of how they end."""


class Screening:
    """Compares trials at stages: epochs, or equal fractions of them where `epochs` is searched.

    A trial that is ahead at any stage is never pruned. Halfway through a schedule, the settings
    that end best are often behind, since their learning rate is still high. A trial that is level
    with the best, or behind a best that is still near chance, is judged again at the next stage.

    It holds nothing but the runs' curves, so a search that is rebuilt decides the same.
    """

    def __init__(self, arm: Arm, objective: str) -> None:
        """`objective` names an accuracy that each epoch has."""
        self._objective = objective
        shortest = min(int(each.get("epochs", 1)) for each in arm.space.examples())
        self._stages = max(shortest, _FEWEST_STAGES)
        chance = 1 / len(arm.signal.modulations)
        self._learned_accuracy = chance + _LEARNED_FRACTION * (1 - chance)
        self._reached: dict[int, list[float]] = {}
        """By trial number: the best accuracy by the end of each stage so far."""
        self._complete: set[int] = set()

    def note(self, run: Run) -> None:
        """Take note of a run as it now stands."""
        assert run.trial is not None
        if run.status in ("diverged", "failed"):
            # It cannot win, so no trial should lose to it.
            self._reached.pop(run.trial, None)
            return
        best = list(accumulate((getattr(each, self._objective) for each in run.epochs), max))
        epochs = int(run.settings.get("epochs", 1))
        ends = (max(1, stage * epochs // self._stages) for stage in range(1, self._stages + 1))
        self._reached[run.trial] = [best[end - 1] for end in ends if end <= len(best)]
        if run.status == "complete":
            self._complete.add(run.trial)

    def rejects(self, run: Run) -> bool:
        """Take note of a running trial, and tell whether it is behind and has never been ahead.

        Only trials with lower numbers count, and one of them must be complete. So a search has a
        winner whatever becomes of the others, also when an edit keeps only its first trials.
        """
        assert run.trial is not None
        self.note(run)
        if not any(number < run.trial for number in self._complete):
            return False
        rivals = [each for number, each in self._reached.items() if number < run.trial]
        is_behind = False
        for stage, own in enumerate(self._reached[run.trial]):
            best = max((each[stage] for each in rivals if len(each) > stage), default=None)
            if best is None or own > best:
                return False
            is_behind = own < best and best >= self._learned_accuracy
        return is_behind
