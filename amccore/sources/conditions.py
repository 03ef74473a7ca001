"""Conditions whose frames come from a file. A file is known by its hash, never by its path."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from amccore.signals.changes import Changes
from amccore.signals.condition import Signal
from amccore.signals.draws import OneOf
from amccore.signals.generation import Frames
from amccore.signals.modulation import MODULATIONS, spelling_key
from amccore.signals.user_steps import UserStep
from amccore.sources.layout import Layout
from amccore.streams import stream

SPLITS = ("train", "val", "test")
_GQRX_NAME = re.compile(r"gqrx_\d{8}_\d{6}_(?P<tuned>\d+)_(?P<rate>[1-9]\d*)_fc.*\.raw$")
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Value(BaseModel):
    """An alias is a field's name in stored plans and in ids."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        ser_json_inf_nan="strings",
        serialize_by_alias=True,
        validate_by_name=True,
    )


class ReceiverSettings(_Value):
    """What a user says of a recording. Rates and the carrier are in Hz."""

    symbol_rate: Rate | None = None
    carrier: Annotated[float, Field(allow_inf_nan=False)] | None = None
    sample_rate: Rate | None = None
    """It overrides the rate that the file gives."""
    sample_type: str | None = None
    """Of a raw file whose suffix does not say."""
    channels: str | None = None
    """The number of the one channel to use; or `iq`, where two real ones are I and Q."""
    samples_per_symbol: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Of the data set that a model was trained on."""
    assumed_snr_db: Annotated[float, Field(ge=-100, le=1000)] | None = None
    """Per sample after resampling. With it, the signal alone is scaled to a power of 1."""
    keep_all: bool = False
    """Do not leave out the stretches without signal."""
    same_rate: bool = False
    """The recording has the samples per symbol of the model's frames, so it is not resampled."""
    synchronised: bool = False
    """Carrier and symbol timing are already recovered, so the symbol rate is taken as given."""
    follow_retunes: bool = False
    """The signal moves with each retune, so `carrier` counts from the middle of every capture."""
    dc: Literal["remove", "keep"] | None = None
    """By default a DC offset is removed, unless it may be the carrier of a trained class."""

    def for_file(self, name: str) -> Self:
        """With what GQRX writes into a file's name, since from here on a file is known by its hash."""
        if not (told := _GQRX_NAME.search(name)):
            return self
        rate = self.sample_rate or float(told["rate"])
        is_radio_frequency = self.carrier is not None and abs(self.carrier) > rate / 2
        carrier = self.carrier and self.carrier - (int(told["tuned"]) if is_radio_frequency else 0)
        known = {"sample_rate": rate, "sample_type": self.sample_type or "cf32", "carrier": carrier}
        return self.model_copy(update=known)


class Stored(_Value):
    sha256: str
    modulations: tuple[str, ...]
    frame_shape: tuple[int, int]
    sizes: tuple[int, int, int]
    """Frames of all classes in each of `SPLITS`."""
    snr_db: float | OneOf | None = None
    """It selects frames by the SNR that the file gives them."""
    changes: Changes | None = None

    level_key: ClassVar[str] = "snr_db"
    generated: ClassVar[bool] = False
    """All seeds have the same frames, each at a power of 1 with its noise."""
    samples_per_symbol: ClassVar[None] = None
    constellations: ClassVar[tuple[()]] = ()

    @property
    def level_db(self) -> float | OneOf | None:
        return self.snr_db

    @property
    def study_keys(self) -> dict[str, Any]:
        """The condition as the keys of a study file."""
        level = {} if self.snr_db is None else {"snr_db": self.snr_db}
        changes = self.changes.study_keys if self.changes else {}
        return {"modulations": self.modulations, **changes, **level}

    @property
    def user_steps(self) -> list[UserStep]:
        return self.changes.user_steps if self.changes else []

    @property
    def columns(self) -> dict[str, Any]:
        return self.study_keys | {"sha256": self.sha256}

    @property
    def unchanged(self) -> Self:
        return self.model_copy(update={"changes": None})

    @property
    def unattacked(self) -> Self:
        return self.model_copy(update={"changes": self.changes and self.changes.unattacked})

    def in_effect(self) -> Self:
        if self.changes is None:
            return self
        return self.model_copy(update={"changes": self.changes.in_effect()})

    @property
    def takes_correlation(self) -> bool:
        """Whether `antenna_correlation` may be other than 0."""
        return (
            self.changes is not None and self.changes.fading != "none" and self.frame_shape[0] > 1
        )

    def frame_count(self, split: str, per_class: int) -> int:
        """Over all classes. `per_class` is for generated frames."""
        return self.sizes[SPLITS.index(split)]


class Subset(Stored):
    """Some classes and SNRs of a data set."""

    split: tuple[float, float, float]
    split_seed: int
    majority_count: int = Field(alias="commonest")
    """Validation frames of the class that has the most."""
    split_version: int = 1
    """The `SPLIT_VERSION` that chose its frames."""
    train_limit: int | None = None
    """The most training frames that a class gives; each seed draws its own."""
    layout: Layout | None = None
    """The study file's mapping, with hashes for paths. With one, `sha256` is the hash of this."""

    has_one_carrier_phase: ClassVar[bool] = False
    receiver: ClassVar[None] = None
    usual_powers: ClassVar[tuple[float, float]] = (1, 1)

    @property
    def arrays(self) -> Layout:
        return self.layout or Layout.of_file(self.sha256)

    def frame_files(self, *splits: str) -> set[str]:
        """The hashes of the files that may hold frames of these splits."""
        parts = (each for each in self.arrays.parts if each.split in (None, *splits))
        return {str(each.frames.file if each.frames else each.file) for each in parts}

    def with_keys(self, values: Mapping[str, float]) -> Self:
        """With other numbers under some keys of its `changes`."""
        assert self.changes is not None
        return self.model_copy(update={"changes": self.changes.with_keys(values)})

    def training_size(self, per_class: int) -> int | None:
        return self.train_limit

    @property
    def majority_fraction(self) -> float:
        return self.majority_count / self.frame_count("val", 0)

    @property
    def may_hold_carrier(self) -> bool:
        """OOK, AM and a data set's ASK have a spectral line at their carrier."""
        known = {key: MODULATIONS.get(key) for key in map(spelling_key, self.modulations)}
        return any(
            not each or each.has_carrier or key.endswith("ask") for key, each in known.items()
        )


class Recorded(Stored):
    """The frames of a recording, all for testing."""

    receiver: ReceiverSettings = Field(alias="tuning")
    label: str | None
    """Of all of it; None where its annotations give the labels."""
    receiver_version: int = 1
    """The `RECEIVER_VERSION` that made its frames."""


Trainable = Annotated[Signal | Subset, Field(union_mode="left_to_right")]
Source = Annotated[Signal | Subset | Recorded, Field(union_mode="left_to_right")]


def attack_in(condition: Source) -> str | None:
    attack: str = condition.study_keys.get("attack", "none")
    return None if attack == "none" else attack


def class_index(trained: Trainable, name: str) -> int | None:
    """The place among the trained classes of a name in any usual spelling; None for another."""
    if name in trained.modulations:
        return trained.modulations.index(name)
    keys = [spelling_key(each) for each in trained.modulations]
    return keys.index(key) if (key := spelling_key(name)) in keys else None


def received(iq: np.ndarray, trained: Trainable) -> Frames:
    """Frames for a model of the condition `trained`, whose class and channel are not known."""
    unknown = np.zeros(len(iq), int), np.zeros((*iq.shape[:2], 0), np.complex64)
    return Frames(iq, *unknown, trained.samples_per_symbol)


def dummy_frames(trained: Trainable, count: int) -> Frames:
    """Noisy QPSK in the shape of the condition's frames, made without any file or user's code."""
    symbols, noise = stream("dummy").standard_normal(
        (2, count, *trained.frame_shape, 2), np.float32
    )
    iq = (0.7 * np.sign(symbols) + 0.3 * noise).view(np.complex64)[..., 0]
    return received(iq, trained)


def unit_power(iq: np.ndarray) -> np.ndarray:
    """complex64 (frames, rx, samples), each frame scaled to a mean power of 1."""
    wide = np.ascontiguousarray(iq, np.complex128)
    power = np.mean(wide.real**2 + wide.imag**2, axis=(1, 2), keepdims=True)
    return np.asarray(wide / np.sqrt(np.maximum(power, 1e-300)), np.complex64)
