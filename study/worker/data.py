"""A run's examples: generated on the worker from its seed, or read there from a user's files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from amccore.contract import Examples
from amccore.features import FEATURES, extract, recipe
from amccore.signals.condition import Signal
from amccore.signals.draws import bounds
from amccore.signals.generation import block_size, generate
from amccore.sources.conditions import Source, Trainable
from study.storage.plan import digest, signal_values
from study.system.version import FINGERPRINT
from study.worker.cache import Cache, joined
from study.worker.messages import Job
from study.worker.stored import clearest_inputs, stored_examples

_PIECE_BYTES = 8e6
_BATCH_BYTES = 64e6


class Data:
    """Labels are indices into the trained modulations, whichever of them a condition has."""

    def __init__(self, job: Job) -> None:
        self._job, self._cache = job, Cache()
        self._seed = job.seed if job.frames_seed is None else job.frames_seed
        self._row_bytes = self.samples()[0].nbytes

    def samples(self) -> np.ndarray:
        """One input of each class, at the highest SNR of the training condition."""
        signal = self._job.signal
        if not isinstance(signal, Signal):
            return clearest_inputs(self._job, signal)
        clearest = signal.model_copy(update={signal.level_key: bounds(signal.level_db)[1]})
        return extract(generate(clearest, 1, split="samples"), self._job.settings)

    def whole(self, signal: Trainable, split: str, frames: int) -> Examples:
        if not isinstance(signal, Signal):
            return stored_examples(self._job, signal, split)

        def of_epoch(done: int) -> Examples:
            return self._examples(signal, split, done * frames, frames, cached=False)

        first = self._examples(signal, split, 0, frames, cached=frames > 0)
        return replace(first, of_epoch=of_epoch)

    def batches(self, signal: Source, frames: int) -> Iterator[Examples]:
        """The test frames of a cell, in batches of bounded size."""
        if not isinstance(signal, Signal):
            yield stored_examples(self._job, signal, "test")
            return
        size = _whole_blocks(signal, _BATCH_BYTES / self._row_bytes / len(signal.modulations))
        costly = FEATURES[str(self._job.settings["features"])].costly
        # Cheap inputs are kept only where there are too few to crowd out the training sets.
        in_all = sum(len(cell.signal.modulations) for cell in self._job.cells) * frames
        cached = costly or in_all * self._row_bytes < self._cache.limit / 50
        for start in range(0, frames, size):
            yield self._examples(signal, "test", start, min(size, frames - start), cached=cached)

    def _examples(
        self, signal: Signal, split: str, start: int, frames: int, *, cached: bool
    ) -> Examples:
        trained = self._job.signal.modulations
        labels = np.repeat([trained.index(name) for name in signal.modulations], frames)
        pieces = partial(self._pieces, signal, split, start, frames)
        if not cached:
            return Examples(joined(len(labels), pieces), labels)
        what = [signal_values(signal), recipe(self._job.settings), self._seed, split]
        key = digest([FINGERPRINT, *what, start, frames], 32)
        return Examples(self._cache.array(key, len(labels), self._row_bytes, pieces), labels)

    def _pieces(self, signal: Signal, split: str, start: int, frames: int) -> Iterator[np.ndarray]:
        rx, samples = signal.frame_shape
        size = _whole_blocks(signal, _PIECE_BYTES / max(self._row_bytes, 8 * rx * samples))
        for name in signal.modulations:
            one_class = signal.model_copy(update={"modulations": (name,)})
            for first in range(start, start + frames, size):
                count = min(size, start + frames - first)
                made = generate(one_class, count, self._seed, split=split, start=first)
                yield extract(made, self._job.settings)


def _whole_blocks(signal: Signal, frames: float) -> int:
    """Rounded down so that no block is made twice, where that many frames hold a block at all."""
    return int(frames) - int(frames) % block_size(signal) or max(1, int(frames))
