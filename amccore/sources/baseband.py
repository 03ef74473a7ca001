"""Mixing a recording down to baseband, and resampling it."""

from collections.abc import Iterator

import numpy as np

from amccore.signals.phasors import phasor
from amccore.sources import SourceError
from amccore.sources.captures import Recording
from amccore.sources.conditions import ReceiverSettings
from amccore.sources.parts import Part


def baseband(
    recording: Recording, part: Part, settings: ReceiverSettings, rx: int, wanted: float
) -> np.ndarray:
    """Mix the carrier of `part` down to 0 Hz, and return complex64 (rx, samples) at `wanted` Hz."""
    rate, carrier = recording.sample_rate or 1.0, part.carrier or 0.0
    first = _antennas(next(recording.blocks(part.start, part.start + 1)), settings.channels, rx)
    # Real samples hold a mirror image beyond 0 Hz and half their rate, which must not get in.
    band = rate if np.iscomplexobj(first) else 2 * min(carrier, rate / 2 - carrier)
    if not np.iscomplexobj(first) and part.carrier is None:
        raise SourceError("has real samples, so the signal is on a carrier; give `carrier`")
    if abs(carrier) > rate / 2 or band <= 0 or band < (settings.symbol_rate or 0):
        raise SourceError(
            f"cannot hold {settings.symbol_rate or 0:g} symbols a second at {carrier:g} Hz with "
            f"{rate:g} samples a second; all three are in Hz, and the carrier counts from the "
            "middle of a complex recording"
        )

    def mixed() -> Iterator[np.ndarray]:
        done = 0
        for block in recording.blocks(part.start, part.stop):
            rotation = phasor(-2 * np.pi * carrier / rate * np.arange(done, done + len(block)))
            yield _antennas(block, settings.channels, rx) * rotation[:, None]
            done += len(block)

    narrow = min(band, wanted)
    blocks = _stream(_stream(mixed(), rate, narrow, rx), narrow, wanted, rx)
    return np.concatenate(list(blocks)).T


def resampled(iq: np.ndarray, ratio: float) -> np.ndarray:
    """Resample complex64 (rx, samples) to `ratio` times as many samples."""
    if ratio == 1:
        return iq
    return np.concatenate(list(_stream(iter([iq.T]), 1.0, ratio, len(iq)))).T


def _antennas(block: np.ndarray, channels: str | None, rx: int) -> np.ndarray:
    """Return (samples, rx) from the channels of a (samples, channels) block that the user chose."""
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
        pair = ", or iq if they are I and Q" if real and count == 2 else ""
        advice = f"; pick one with `channels` 0 to {count - 1}{pair}" if rx == 1 else ""
        raise SourceError(f"gives {block.shape[1]} channels, and the model takes {rx}{advice}")
    return block


def _stream(
    blocks: Iterator[np.ndarray], rate: float, wanted: float, rx: int
) -> Iterator[np.ndarray]:
    if rate == wanted:
        yield from blocks
        return
    import soxr

    stream = soxr.ResampleStream(rate, wanted, 2 * rx)
    for block in blocks:
        components = np.ascontiguousarray(block).view(np.float32)
        yield stream.resample_chunk(components).view(np.complex64)
    yield stream.resample_chunk(np.empty((0, 2 * rx), np.float32), last=True).view(np.complex64)
