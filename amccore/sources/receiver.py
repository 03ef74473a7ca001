"""From a recording to a model's frames: mix down, resample, find the signal, cut and normalise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import soxr

from amccore.features import FEATURES
from amccore.signals.condition import Signal
from amccore.signals.modulation import spelling_key
from amccore.signals.pulse import phasor
from amccore.sources import SourceError
from amccore.sources.activity import active_frames
from amccore.sources.conditions import Trainable, Tuning, unit_power
from amccore.sources.recordings import Recording

MAX_SAMPLES = 2**26
"""After resampling, over all antennas."""


def frames_of(recording: Recording, tuning: Tuning, trained: Trainable) -> np.ndarray:
    """complex64 (frames, rx, samples) of unit power, for a model of the condition `trained`."""
    frames = _frames(recording, tuning, trained, 0, recording.length)
    if not len(frames):
        raise SourceError(
            "has no frame that stands out from noise; check `carrier` and `symbol_rate`, or give "
            "`keep_all`"
        )
    return frames


def annotated_frames(
    recording: Recording, tuning: Tuning, trained: Trainable
) -> dict[str, np.ndarray]:
    """By class, in the order of training: all frames that lie within an annotation with a label."""
    if not recording.annotations:
        raise SourceError("has no annotations with a core:label; give its `label`")
    classes = {spelling_key(name): name for name in trained.modulations}
    found: dict[str, list[np.ndarray]] = {name: [] for name in trained.modulations}
    samples = 0
    for note in recording.annotations:
        if (name := classes.get(spelling_key(note.label))) is None:
            raise SourceError(
                f"has an annotation {note.label!r}, which is not among the trained classes "
                f"({', '.join(trained.modulations)})"
            )
        carrier = note.carrier if tuning.carrier is None else tuning.carrier
        own = tuning.model_copy(update={"carrier": carrier, "keep_all": True})
        found[name].append(_frames(recording, own, trained, note.start, note.stop, short_ok=True))
        _check_length(samples := samples + found[name][-1].size)
    if not samples:
        raise SourceError("has no annotation that is as long as one frame")
    return {name: np.concatenate(parts) for name, parts in found.items() if sum(map(len, parts))}


def _frames(
    recording: Recording,
    tuning: Tuning,
    trained: Trainable,
    start: int,
    stop: int,
    *,
    short_ok: bool = False,
) -> np.ndarray:
    rx, length = trained.frame_shape
    per_symbol = _samples_per_symbol(tuning, trained)
    if tuning.sample_rate and recording.sample_rate not in (None, tuning.sample_rate):
        raise SourceError(
            f"has a sample rate of {recording.sample_rate:g} Hz, not {tuning.sample_rate:g}"
        )
    recording = replace(recording, sample_rate=recording.sample_rate or tuning.sample_rate)
    iq = _baseband(recording, tuning, per_symbol, rx, start, stop)
    if iq.shape[1] < length and not short_ok:
        raise SourceError(f"gives {iq.shape[1]} samples, and one frame takes {length}")
    if tuning.keep_all:
        starts = np.arange(iq.shape[1] // length) * length
    else:
        starts = active_frames(iq, per_symbol or 1, length)
    frames = np.empty((len(starts), rx, length), np.complex64)
    for frame, first in zip(frames, starts, strict=True):
        frame[:] = unit_power(iq[None, :, first : first + length])[0]
    if tuning.assumed_snr_db is not None and isinstance(trained, Signal):
        frames *= np.sqrt(1 + 10 ** (-tuning.assumed_snr_db / 10))
    return frames


def check_scale(tuning: Tuning, trained: Trainable, features: str) -> None:
    """How much of a recording's power is signal cannot be told without knowing its class."""
    known = tuning.assumed_snr_db is not None or not isinstance(trained, Signal)
    if not known and not FEATURES[features].any_scale:
        raise ValueError(
            f"its {features} features need the signal at a power of 1 without the noise, so a "
            "recording needs its SNR; give `assumed_snr_db`, or use another model"
        )


def _samples_per_symbol(tuning: Tuning, trained: Trainable) -> int | None:
    """Of the model's frames; None for a data set whose user has not said."""
    if isinstance(trained, Signal):
        if tuning.symbol_rate is None:
            raise SourceError("is resampled by its symbol rate; give `symbol_rate`")
        if tuning.samples_per_symbol not in (None, trained.samples_per_symbol):
            raise SourceError(f"goes to a model of {trained.samples_per_symbol} samples per symbol")
        return trained.samples_per_symbol
    if tuning.symbol_rate is not None and tuning.samples_per_symbol is None:
        raise SourceError(
            "is resampled to the rate of the model's data set, which that file does not say; give "
            "its `samples_per_symbol`"
        )
    return tuning.samples_per_symbol


def _check_length(samples: float) -> None:
    if samples > MAX_SAMPLES:
        raise SourceError(f"gives {samples:,.0f} samples, and the limit is {MAX_SAMPLES:,}; cut it")


def _baseband(
    recording: Recording, tuning: Tuning, per_symbol: int | None, rx: int, start: int, stop: int
) -> np.ndarray:
    """complex64 (rx, samples)."""
    if recording.sample_rate is None and (tuning.symbol_rate or tuning.carrier):
        raise SourceError("does not hold its sample rate; give `sample_rate`")
    if start == stop:
        return np.empty((rx, 0), np.complex64)
    rate, carrier = recording.sample_rate or 1.0, tuning.carrier or 0.0
    wanted = tuning.symbol_rate * (per_symbol or 1) if tuning.symbol_rate else rate
    _check_length(rx * (stop - start) * wanted / rate)
    first = _antennas(next(recording.blocks(start, start + 1)), tuning.channels, rx)
    # Real samples hold a mirror image beyond 0 Hz and half their rate, which must not get in.
    band = rate if np.iscomplexobj(first) else 2 * min(carrier, rate / 2 - carrier)
    if not np.iscomplexobj(first) and tuning.carrier is None:
        raise SourceError("has real samples, so the signal is on a carrier; give `carrier`")
    if abs(carrier) > rate / 2 or band <= 0 or band < (tuning.symbol_rate or 0):
        raise SourceError(
            f"cannot hold {tuning.symbol_rate or 0:g} symbols a second at {carrier:g} Hz with "
            f"{rate:g} samples a second; all three are in Hz, and the carrier counts from the "
            "middle of a complex recording"
        )

    def mixed() -> Iterator[np.ndarray]:
        done = 0
        for block in recording.blocks(start, stop):
            turn = phasor(-2 * np.pi * carrier / rate * np.arange(done, done + len(block)))
            yield _antennas(block, tuning.channels, rx) * turn[:, None]
            done += len(block)

    narrow = min(band, wanted)
    blocks = _resampled(_resampled(mixed(), rate, narrow, rx), narrow, wanted, rx)
    return np.concatenate(list(blocks)).T


def _antennas(block: np.ndarray, channels: str | None, rx: int) -> np.ndarray:
    """(samples, rx)."""
    count, real = block.shape[1], not np.iscomplexobj(block)
    if channels == "iq" and real and count == 2:
        block = block[:, :1] + 1j * block[:, 1:]
    elif channels is not None and channels in [str(n) for n in range(count)]:
        block = block[:, int(channels), None]
    elif channels is not None:
        raise SourceError(f"has no channels {channels}: it has {count}, counted from 0")
    elif real and count == 2 and rx == 1 and np.array_equal(block[:, 0], block[:, 1]):
        block = block[:, :1]
    if block.shape[1] != rx:
        pair = ", or iq if they are I and Q" * (real and count == 2)
        mend = f"; pick one with `channels` 0 to {count - 1}{pair}" * (rx == 1)
        raise SourceError(f"gives {block.shape[1]} channels, and the model takes {rx}{mend}")
    return block


def _resampled(
    blocks: Iterator[np.ndarray], rate: float, wanted: float, rx: int
) -> Iterator[np.ndarray]:
    if rate == wanted:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, wanted, 2 * rx)
    for block in blocks:
        rails = np.ascontiguousarray(block).view(np.float32)
        yield stream.resample_chunk(rails).view(np.complex64)
    yield stream.resample_chunk(np.empty((0, 2 * rx), np.float32), last=True).view(np.complex64)
