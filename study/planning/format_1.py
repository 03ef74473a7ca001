"""The runs of format 1 that must not be pooled with new ones, since a fault of that version shaped them.

No edit could bring such runs back if they were superseded, so their study is refused instead.
"""

import torch

from amccore.checks.behaviour import network_inputs
from amccore.training.network import Network
from amccore.user.network import user_model
from amccore.user.outputs import are_probabilities, class_scores
from study.planning.history import History
from study.plugins.loading import load_function
from study.spec.document import Document
from study.storage.plan import Arm, Plan, digest

_OF_THE_SPLIT = ("signal.split_version", "signal.sizes", "signal.commonest", "validate")


def check_comparable(document: Document, plan: Plan, history: History) -> None:
    current = history.recorded.plan.arms if history.recorded else {}
    # A superseded arm matters again once an edit brings it back.
    concerned = current.keys() | plan.arms.keys()
    earlier = [arm for arm in history.arms.values() if arm.id in concerned and not arm.behaviour]
    if not earlier:
        return
    resplit = {_apart_from(arm, _OF_THE_SPLIT) for arm in plan.arms.values()}
    rehashed = {_apart_from(arm, ()) for arm in plan.arms.values()}
    networks = {arm.model.name: arm for arm in earlier if arm.model.code and arm.id in plan.arms}
    faults = {name: fault_in_training(plan.arms[arm.id]) for name, arm in networks.items()}
    for arm in earlier:
        if arm.id in plan.arms:
            fault = faults.get(arm.model.name)
        elif "signal.sha256" in arm.identity and _apart_from(arm, _OF_THE_SPLIT) in resplit:
            fault = "split data sets in another way"
        elif arm.model.code and _apart_from(arm, ()) in rehashed:
            fault = "kept no record of the files that its model imports"
        else:
            fault = None
        if fault:
            raise document.error(
                ("name",),
                f"{arm.label} was run by an earlier amcstudy, which {fault}. Its results can be read "
                "and reported, but not pooled with new ones; give the study a new name, or another "
                "--out",
            )


def _apart_from(arm: Arm, keys: tuple[str, ...]) -> str:
    """Names the arm without these keys, and its code by the text of the model's own file."""
    ignored = (*keys, "search.condition", "parameters.model")
    rest = {key: value for key, value in arm.identity.items() if key not in ignored}
    return digest([rest, arm.model.name, arm.model.code])


def fault_in_training(arm: Arm) -> str | None:
    """Builds two networks from one import, as that version did."""
    function, settings = load_function(arm.model), arm.space.at_end(0)
    model = user_model(lambda: function)
    task = model.task(arm.signal, settings)
    first, second = model.build(task, settings), model.build(task, settings)
    assert isinstance(first, Network)
    assert isinstance(second, Network)
    if {w for w in first.module.parameters() if w.requires_grad} & set(second.module.parameters()):
        return "let its weights pass from one run to the next"
    returned = first.module(torch.tensor(network_inputs(2, task, settings)))
    if are_probabilities(class_scores(returned, (2, task.n_classes))):
        return "took its probabilities for logits"
    return None
