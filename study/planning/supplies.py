"""Where the frames of an entry come from, and which keys that leaves it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from amccore.signals.changes import Changes
from amccore.signals.distortions import ConditionError
from amccore.signals.draws import is_zero
from amccore.sources.conditions import Recorded, Source, Stored, Trainable
from study.planning.dataset_file import SELECTING_KEYS, DatasetFile
from study.planning.externals import Externals
from study.planning.own_signals import BUILT_IN_KEYS, OwnSignals

S = TypeVar("S", bound=Source, covariant=True)
F = TypeVar("F", bound=Stored)


@dataclass(frozen=True)
class Supply(Generic[S]):
    keys: Sequence[str]
    make: Callable[[dict[str, Any]], S]
    """From a value for each of some `keys`. It raises ConditionError or ValidationError."""
    dataset: DatasetFile | None = None


def for_training(externals: Externals) -> Supply[Trainable]:
    signals, dataset = externals.signals, externals.files.dataset
    return of_generator(signals) if dataset is None else of_dataset(signals, dataset)


def of_generator(signals: OwnSignals) -> Supply[Trainable]:
    return Supply([*BUILT_IN_KEYS, *signals.parameters], signals.signal)


def of_dataset(signals: OwnSignals, dataset: DatasetFile) -> Supply[Trainable]:
    def make(values: dict[str, Any]) -> Trainable:
        others = {key: value for key, value in values.items() if key not in SELECTING_KEYS}
        return _changed(signals, dataset.subset(values), others)

    return Supply([*SELECTING_KEYS, *changing_keys(signals)], make, dataset)


def of_recording(signals: OwnSignals, recorded: Recorded, trained: Trainable) -> Supply[Recorded]:
    """The receiver gives its frames the model's samples a symbol."""
    rate = trained.samples_per_symbol or recorded.receiver.samples_per_symbol

    def make(values: dict[str, Any]) -> Recorded:
        return _changed(signals, recorded, values and {**values, "samples_per_symbol": rate})

    return Supply(changing_keys(signals), make)


def changing_keys(signals: OwnSignals) -> list[str]:
    """Those that act on frames from a file."""
    return [*Changes.model_fields, *signals.parameters]


def _changed(signals: OwnSignals, stored: F, values: dict[str, Any]) -> F:
    if not values:
        return stored
    changed = stored.model_copy(update={"changes": signals.changes(values)})
    if not changed.takes_correlation and not is_zero(changed.study_keys["antenna_correlation"]):
        raise ConditionError("needs several antennas and fading", "antenna_correlation")
    return changed
