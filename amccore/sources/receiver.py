"""From a recording to a model's frames.

Each part of the recording is mixed down, resampled and freed of its DC offset. Then its bursts are
found, their symbol rate is refined, and they are cut into frames of unit power.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from amccore.features import Extractor
from amccore.sources import SourceError
from amccore.sources.activity import active_spans
from amccore.sources.baseband import baseband, resampled
from amccore.sources.captures import Recording
from amccore.sources.clock import SEARCHED, ClockEvidence, clock_evidence, pooled
from amccore.sources.conditions import ReceiverSettings, Trainable, unit_power
from amccore.sources.dc import remove_dc
from amccore.sources.parts import Part, annotated_parts, whole_parts

RECEIVER_VERSION = 2
"""Raised whenever the same recording and settings give other frames than before."""
MAX_SAMPLES = 2**26
"""The limit on a recording's samples, counted after resampling and over all antennas."""
_HARMLESS_DRIFT = 0.05
"""A symbol rate is not refined if the timing drifts by fewer symbols than this over a frame."""
_MEASURABLE_DRIFT = 0.2
"""A drift of fewer symbols than this over the measured window may be the measurement's own error."""
_MEASURED_SYMBOLS = 2**15
_IDLE_POWER = 0.01
"""A stretch without a symbol clock is idle if a burst with one is this much stronger."""
_NEAR_DC = 0.02
"""A carrier that is said to lie within this many cycles per sample of 0 Hz may lie on it."""


@dataclass(frozen=True)
class _Burst:
    iq: np.ndarray
    """(rx, samples), a view of its part's baseband."""
    clock: ClockEvidence | None


def frames_of(recording: Recording, settings: ReceiverSettings, trained: Trainable) -> np.ndarray:
    """Cut a recording into complex64 (frames, rx, samples) for a model of the condition `trained`.

    The frames have unit power, unless `settings.assumed_snr_db` rescales them.
    """
    receiver = _Receiver(recording, settings, trained)
    parts = whole_parts(receiver.recording, settings)
    longest = max(map(receiver.samples_of, parts))
    frames = np.concatenate(receiver.frames(parts, keep_all=settings.keep_all))
    if not len(frames) and longest < (length := trained.frame_shape[1]):
        where = " in its longest capture" if len(parts) > 1 else ""
        raise SourceError(f"gives {longest} samples{where}, and one frame takes {length}")
    if not len(frames):
        raise SourceError(
            "has no frame that stands out from noise; check `carrier` and `symbol_rate`, or give "
            "`keep_all`"
        )
    return frames


def annotated_frames(
    recording: Recording, settings: ReceiverSettings, trained: Trainable
) -> dict[str, np.ndarray]:
    """Return the frames within labelled annotations, as complex64 (frames, rx, samples) by class.

    The classes are in the order of training.
    """
    receiver = _Receiver(recording, settings, trained)
    parts = annotated_parts(receiver.recording, settings, trained.modulations)
    found: dict[str, list[np.ndarray]] = {}
    for part, frames in zip(parts, receiver.frames(parts, keep_all=True), strict=True):
        found.setdefault(part.label, []).append(frames)
    if not found:
        raise SourceError("has no annotation that is as long as one frame")
    for name, each in found.items():
        if not sum(map(len, each)):
            raise SourceError(
                f"has no annotation that is as long as one frame for {name}, which would go "
                "untested; remove those labels, or train on shorter frames"
            )
    return {name: np.concatenate(found[name]) for name in trained.modulations if name in found}


def check_scale(settings: ReceiverSettings, trained: Trainable, features: Extractor) -> None:
    """Raise a `ValueError` if the features need the recording's SNR and the user has not given it.

    How much of a recording's power is signal cannot be told without knowing its class.
    """
    known = settings.assumed_snr_db is not None or not trained.generated
    if not known and not features.feature.any_scale:
        raise ValueError(
            f"its {features.name} features need the signal at a power of 1 without the noise, so a "
            "recording needs its SNR; give `assumed_snr_db`, or use another model"
        )


def check_synchronisation(settings: ReceiverSettings, trained: Trainable) -> None:
    """Refuses a model that has seen only one carrier phase, since the receiver recovers none."""
    if trained.has_one_carrier_phase and not settings.synchronised:
        raise ValueError(
            "it was trained on synchronised frames, all at one carrier phase, and a recording's "
            "carrier and timing are not recovered; train with impairments, as the over-the-air "
            "preset does, or give `synchronised` if the recording is"
        )


class _Receiver:
    """The receiver for one recording and one model."""

    def __init__(
        self, recording: Recording, settings: ReceiverSettings, trained: Trainable
    ) -> None:
        self.recording = replace(
            recording, sample_rate=settings.sample_rate or recording.sample_rate
        )
        self._settings, self._trained = settings, trained
        per_symbol = _samples_per_symbol(settings, trained)
        if self.recording.sample_rate is None and (settings.symbol_rate or settings.carrier):
            raise SourceError("does not hold its sample rate; give `sample_rate`")
        self._recorded_rate = self.recording.sample_rate or 1.0
        self._per_symbol = per_symbol or 1
        # The symbol clock shows only at two samples a symbol, so a model of one gets them late.
        self._oversampling = 1
        self._rate = self._recorded_rate
        if settings.symbol_rate:
            is_wide = self._recorded_rate > settings.symbol_rate
            if per_symbol == 1 and is_wide and not settings.synchronised:
                self._per_symbol = self._oversampling = 2
            self._rate = settings.symbol_rate * self._per_symbol
        self._refines = bool(settings.symbol_rate) and not settings.synchronised

    def samples_of(self, part: Part) -> int:
        """How many samples an antenna gives at the model's rate."""
        ratio = self._rate / self._oversampling / self._recorded_rate
        return round((part.stop - part.start) * ratio)

    def frames(self, parts: list[Part], *, keep_all: bool) -> list[np.ndarray]:
        """complex64 (frames, rx, samples) for each part: of its bursts, or of all its samples."""
        samples = self._trained.frame_shape[0] * sum(map(self.samples_of, parts))
        if samples > MAX_SAMPLES:
            raise SourceError(
                f"gives {samples:,} samples, and the limit is {MAX_SAMPLES:,}; cut it"
            )
        signals = [self._baseband(part) for part in parts]
        bursts = [self._bursts(iq, keep_all=keep_all) for iq in signals]
        common = self._common_rate([burst for each in bursts for burst in each])
        if keep_all:
            return [
                self._cut([(iq, self._rate_of(each, common))])
                for iq, each in zip(signals, bursts, strict=True)
            ]
        return [
            self._cut([(burst.iq, self._rate_of([burst], common)) for burst in each])
            for each in _without_idle(bursts)
        ]

    def _baseband(self, part: Part) -> np.ndarray:
        iq = baseband(
            self.recording, part, self._settings, self._trained.frame_shape[0], self._rate
        )
        dc_cycles = -(part.carrier or 0) / self._rate
        if self._settings.dc is not None:
            removes = self._settings.dc == "remove"
        else:
            removes = abs(dc_cycles) > _NEAR_DC or not self._trained.may_hold_carrier
        # Further out, the resampler has removed it.
        if removes and abs(dc_cycles) <= 0.5:
            remove_dc(iq, self._per_symbol, dc_cycles)
        return iq

    def _bursts(self, iq: np.ndarray, *, keep_all: bool) -> list[_Burst]:
        length, per_symbol = self._trained.frame_shape[1] * self._oversampling, self._per_symbol
        # Where all frames are kept, bursts only serve the measurements, and a sample of them will do.
        enough = _MEASURED_SYMBOLS * per_symbol if keep_all else math.inf
        views = [iq[:, start:stop] for start, stop in active_spans(iq, per_symbol, length, enough)]
        if per_symbol < 2:
            return [_Burst(view, None) for view in views]
        return [_Burst(view, clock_evidence(view, per_symbol)) for view in views]

    def _common_rate(self, bursts: list[_Burst]) -> float:
        """The symbol rate of all bursts together, over the given one."""
        clocks = [burst.clock for burst in bursts if burst.clock]
        if self._refines and clocks and not self._settings.keep_all:
            distant = pooled(clocks).distant_rate()
            if distant and abs(distant - 1) > SEARCHED and not any(c.rate() for c in clocks):
                raise SourceError(
                    f"has a symbol clock of {distant * (self._settings.symbol_rate or 0):.5g} "
                    f"symbols a second, more than {SEARCHED:.0%} from the given rate; give that as "
                    "`symbol_rate`"
                )
        return self._rate_of(bursts, 1.0)

    def _rate_of(self, bursts: list[_Burst], assumed: float) -> float:
        """Their symbol rate over the given one; `assumed` unless they clearly show another."""
        clocks = [burst.clock for burst in bursts if burst.clock]
        if not self._refines or not clocks:
            return assumed
        evidence = pooled(clocks)
        frame_symbols = self._trained.frame_shape[1] * self._oversampling / self._per_symbol
        tolerance = max(_HARMLESS_DRIFT / frame_symbols, _MEASURABLE_DRIFT / evidence.symbols)
        measured = evidence.rate()
        return measured if measured and abs(measured - assumed) > tolerance else assumed

    def _cut(self, pieces: list[tuple[np.ndarray, float]]) -> np.ndarray:
        """The frames of (rx, samples) pieces, each with its symbol rate over the given one."""
        rx, length = self._trained.frame_shape
        signals = [resampled(iq, rate / self._oversampling) for iq, rate in pieces]
        views = [
            iq[None, :, first : first + length]
            for iq in signals
            for first in range(0, iq.shape[1] - length + 1, length)
        ]
        frames = np.empty((len(views), rx, length), np.complex64)
        for frame, view in zip(frames, views, strict=True):
            frame[:] = unit_power(view)[0]
        if self._settings.assumed_snr_db is not None and self._trained.generated:
            frames *= np.sqrt(1 + 10 ** (-self._settings.assumed_snr_db / 10))
        return frames


def _without_idle(bursts: list[list[_Burst]]) -> list[list[_Burst]]:
    """An idle receiver's faint interference can pass for a signal, and outvote a short burst."""

    def has_clock(burst: _Burst) -> bool:
        return burst.clock is not None and burst.clock.rate() is not None

    def power(burst: _Burst) -> float:
        return float(np.mean(np.square(np.abs(burst.iq), dtype=float)))

    strongest = max((power(b) for each in bursts for b in each if has_clock(b)), default=0)
    return [
        [burst for burst in each if has_clock(burst) or power(burst) >= _IDLE_POWER * strongest]
        for each in bursts
    ]


def _samples_per_symbol(settings: ReceiverSettings, trained: Trainable) -> int | None:
    """Return the samples per symbol of the model's frames, or None if its data set's are unknown."""
    if settings.same_rate and settings.symbol_rate is not None:
        raise SourceError("is resampled by `symbol_rate`, and not with `same_rate`; give only one")
    if trained.samples_per_symbol is not None:
        if settings.symbol_rate is None and not settings.same_rate:
            raise SourceError("is resampled by its symbol rate; give `symbol_rate`")
        if settings.samples_per_symbol not in (None, trained.samples_per_symbol):
            raise SourceError(f"goes to a model of {trained.samples_per_symbol} samples per symbol")
        return trained.samples_per_symbol
    if settings.symbol_rate is None and not settings.same_rate:
        raise SourceError(
            "must have the samples per symbol of the model's data set; give its `symbol_rate` and "
            "the data set's `samples_per_symbol`, or `same_rate` if the two already agree"
        )
    if settings.symbol_rate is not None and settings.samples_per_symbol is None:
        raise SourceError(
            "is resampled to the rate of the model's data set, which that file does not say; give "
            "its `samples_per_symbol`"
        )
    return settings.samples_per_symbol
