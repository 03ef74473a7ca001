"""From a checked study file to a plan that has been tried, and that follows on from its folder."""

from functools import partial

from amccore.checks.behaviour import TRAINING_KEYS, differences
from amccore.signals.user_steps import UserStep
from amccore.sources.conditions import Trainable
from study.errors import BadInput
from study.planning.arms import make_plan
from study.planning.estimate import RunCost, estimate
from study.planning.externals import Externals
from study.planning.format_1 import check_comparable, fault_in_training
from study.planning.history import History
from study.planning.keeping import with_kept_runs
from study.planning.rehearsal import Rehearsal
from study.planning.trying import CannotRun, check_origin, check_steps
from study.plugins.components import resolve
from study.spec.document import Document
from study.spec.schema import StudyFile
from study.storage.plan import Arm, Plan
from study.system.version import FINGERPRINT


def plan_study(
    document: Document, spec: StudyFile, externals: Externals, history: History
) -> tuple[Plan, dict[str, RunCost]]:
    """The plan, and each arm's cost.

    An arm whose code no longer computes what it did for its recorded runs gets another id, as does
    any arm that it tunes. That takes another round.
    """
    rehearsal = Rehearsal()
    while True:
        plan, origins = make_plan(document, spec, externals, history)
        _check_own_signals(document, plan, externals)
        arms, estimates = {}, {}
        for arm in plan.arms.values():
            variant = origins[arm.id]
            try:
                tried = rehearsal.measures(plan, arm, variant.model)
                tested = [cell.signal for cell in plan.cells_of(arm)]
                check_origin(arm, variant.model, externals.origins.found, tested)
                behaviour = rehearsal.behaviour(arm, variant.model, tested)
            except CannotRun as error:
                raise document.error(variant.key, str(error)) from None
            estimates[arm.id] = estimate(plan, arm, tried, learns=variant.model.learns)
            arms[arm.id] = arm.model_copy(
                update={"behaviour": behaviour, "fingerprint": FINGERPRINT}
            )
        if not history.rule_out_changed(arms.values()):
            plan = history.continued(plan.replacing(arms=arms))
            check_comparable(document, plan, history)
            for origin in externals.origins.found.values():
                check_weights_apply(origin.arm)
            if history.recorded is not None:
                models = {arm: variant.model for arm, variant in origins.items()}
                plan = with_kept_runs(
                    plan, history.recorded, models, partial(_is_current, rehearsal)
                )
            return plan, estimates


def _is_current(rehearsal: Rehearsal, arm: Arm) -> bool:
    """Whether a superseded arm's code computes what it did for its runs."""
    if arm.former_defaults:
        return False
    try:
        if not arm.behaviour:
            return arm.model.code is None or fault_in_training(arm) is None
        return not differences(arm.behaviour, rehearsal.behaviour(arm, resolve(arm.model)))
    # Its other options may import what is gone, and that must not keep the study from running.
    except Exception:
        return False


def _check_own_signals(document: Document, plan: Plan, externals: Externals) -> None:
    """Each of the user's noises and impairments, under each set of arguments that a condition has."""
    cases: dict[tuple[UserStep, tuple[int, int]], Trainable] = {}
    for arm in plan.arms.values() if plan.code else ():
        for signal in (arm.signal, *arm.validation, *(cell.signal for cell in plan.cells_of(arm))):
            cases |= {(step, signal.frame_shape): arm.signal for step in signal.user_steps}
    for (step, _), trained in cases.items():
        try:
            check_steps(plan, trained, step)
        except CannotRun as error:
            raise document.error(externals.signals.places[step.name], str(error)) from None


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
