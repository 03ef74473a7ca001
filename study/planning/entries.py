"""The training conditions and set sizes that an entry of `methods` reaches, by its `when`."""

from amccore.sources.conditions import Trainable
from study.planning.labels import Condition
from study.planning.methods import Variant
from study.plugins.sources import short_name
from study.spec.document import Document, Key
from study.storage.plan import Arm


def taken_conditions(
    document: Document, variant: Variant, conditions: list[Condition[Trainable]]
) -> list[Condition[Trainable]]:
    """The training conditions that meet the method's `when`."""
    for name, wanted in variant.when.items():
        if name == "train_frames":
            continue
        values = (
            [*map(short_name, wanted), tuple(wanted)]
            if isinstance(wanted, list)
            else [short_name(wanted)]
        )
        conditions = [
            each
            for each in conditions
            if (each.text if name == "train" else each.signal.study_keys.get(name, ...)) in values
        ]
        if not conditions:
            key = (*variant.place, "when", name)
            raise document.error(key, "no training condition has this; fix it, or remove it")
    return conditions


def of_its_sizes(document: Document, variant: Variant, arms: list[Arm]) -> list[Arm]:
    if (wanted := variant.when.get("train_frames")) is None:
        return arms
    sizes = wanted if isinstance(wanted, list) else [wanted]
    if not any(arm.train_frames in sizes for arm in arms):
        key = (*variant.place, "when", "train_frames")
        raise document.error(key, "no training set has this size; fix it, or remove it")
    return [arm for arm in arms if arm.cells is None or arm.train_frames in sizes]


def check_entries_are_apart(
    document: Document, arms: dict[str, Arm], origins: dict[str, Variant]
) -> None:
    places: dict[tuple[str, str], Key] = {}
    for arm in arms.values():
        place = origins[arm.id].place
        if arm.cells is not None and places.setdefault((arm.method, arm.label), place) != place:
            raise document.error(place, f"an earlier entry gives {arm.label} too; narrow its when")
