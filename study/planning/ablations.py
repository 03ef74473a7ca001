"""The arms that `ablate` adds: each is a search's winner with one parameter moved."""

from collections.abc import Iterator, Sequence

from search_spaces.space import Dimension
from study.analysis.effects import as_text
from study.planning.history import History
from study.planning.methods import Variant
from study.spec.document import Document, suggestion
from study.storage.plan import Ablation, Arm


def check_ablated(document: Document, names: Sequence[str], variants: Sequence[Variant]) -> None:
    searched = {name for variant in variants for name in _searched(variant)}
    for number, name in enumerate(names):
        if name not in searched:
            fix = suggestion(name, searched) if searched else "give it values or a range"
            raise document.error(
                ("ablate", number),
                f"no arm searches {name}; {fix} (a grid has its effects without ablate)",
            )


def _searched(variant: Variant) -> dict[str, dict[str, Dimension]]:
    """For the name of each parameter and of each of its layers, its searched columns."""
    drawn = {column: each for each in variant.point.space.searched for column in each.columns}
    found = {column: {column: each} for column, each in drawn.items()}
    for parameter in variant.model.parameters:
        if columns := {each: drawn[each] for each in parameter.columns if each in drawn}:
            found[parameter.name] = columns
    return found


def ablations(arm: Arm, variant: Variant, names: Sequence[str], history: History) -> Iterator[Arm]:
    """Of an arm that is scored. A parameter with layers is moved in all of them, and in each alone."""
    searched = _searched(variant)
    for name in (each for each in names if each in searched):
        for parameter in dict.fromkeys([name, *searched[name]]):
            columns, dimensions = tuple(searched[parameter]), searched[parameter].values()
            if len(columns) == 1 and parameter not in columns:
                continue
            for value in dict.fromkeys(v for each in dimensions for v in each.spread()):
                if all(each.contains(value) for each in dimensions):
                    move = Ablation(of=arm.id, parameter=parameter, columns=columns, value=value)
                    yield _moved(arm, move, history)


def _moved(arm: Arm, ablation: Ablation, history: History) -> Arm:
    identity = {**arm.identity, "ablate": [ablation.parameter, ablation.value]}
    variant = f"{arm.variant} | {ablation.parameter}={as_text(ablation.value)}"
    changes = {
        "id": history.arm_id(arm.method, identity),
        "identity": identity,
        "label": variant + arm.label.removeprefix(arm.variant),
        "variant": variant,
        "space": arm.space.holding(ablation.columns, ablation.value),
        "grid": {**arm.grid, ablation.parameter: ablation.value},
        "ablation": ablation,
    }
    return arm.model_copy(update=changes)
