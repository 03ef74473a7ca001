"""From a checked study file to a plan that has been tried, and that follows on from its folder."""

from amccore.checks.behaviour import TRAINING_KEYS, differences
from study.errors import BadInput
from study.planning.arms import make_plan
from study.planning.estimate import RunCost, estimate
from study.planning.format_1 import check_comparable
from study.planning.history import History
from study.planning.rehearsal import CannotRun, Rehearsal
from study.planning.stored import Files
from study.plugins.loading import resolve
from study.spec.document import Document
from study.spec.schema import StudyFile
from study.storage.plan import Arm, Plan
from study.system.version import FINGERPRINT


def plan_study(
    document: Document, spec: StudyFile, files: Files, history: History
) -> tuple[Plan, dict[str, RunCost]]:
    """The plan, and each arm's cost.

    An arm whose code no longer computes what it did for its recorded runs gets another id, as does
    any arm that it tunes. That takes another round.
    """
    rehearsal = Rehearsal()
    while True:
        plan, origins = make_plan(document, spec, files, history)
        arms, estimates = {}, {}
        for arm in plan.arms.values():
            variant = origins[arm.id]
            try:
                tried = rehearsal.measures(plan, arm, variant.model)
                behaviour = rehearsal.behaviour(arm, variant.model)
            except CannotRun as error:
                raise document.error(variant.key, str(error)) from None
            estimates[arm.id] = estimate(plan, arm, tried, learns=variant.model.learns)
            arms[arm.id] = arm.model_copy(
                update={"behaviour": behaviour, "fingerprint": FINGERPRINT}
            )
        if not history.rule_out_changed(arms.values()):
            plan = history.continued(plan.replacing(arms=arms))
            check_comparable(document, plan, history)
            return plan, estimates


def check_weights_apply(arm: Arm) -> None:
    """Refuse to use an arm's weights with code that would classify otherwise than theirs did."""
    if not arm.behaviour or arm.fingerprint == FINGERPRINT:
        return
    try:
        changed = differences(arm.behaviour, Rehearsal().behaviour(arm, resolve(arm.model)))
    except (CannotRun, ImportError) as error:
        raise BadInput(f"cannot load {arm.label}: {error}") from None
    if any(not key.startswith(TRAINING_KEYS) for key in changed):
        raise BadInput(
            f"{arm.model.name} or its features no longer compute what they did when {arm.label} was "
            "trained; use the code that it was trained with, or run the study again"
        )
