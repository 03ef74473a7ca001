"""Frames that a worker generates from its run's seed."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from amccore.contract import Examples
from amccore.signals.condition import Signal
from amccore.signals.draws import bounds
from amccore.signals.generation import block_size, generate
from study.storage.plan import digest, signal_values
from study.system.version import FINGERPRINT
from study.worker.cache import Cache, joined
from study.worker.sources import Context, FrameSource

_PIECE_BYTES = 8e6
_BATCH_BYTES = 64e6


class GeneratedFrames(FrameSource):
    def __init__(self, signal: Signal, context: Context) -> None:
        self._signal, self._context, self._cache = signal, context, Cache()

    def examples(self, split: str, per_class: int, turn: int = 0) -> Examples:
        return self._examples(split, turn * per_class, per_class, cached=not turn and per_class > 0)

    def test_batches(self, per_class: int) -> Iterator[Examples]:
        context = self._context
        size = self._whole_blocks(
            _BATCH_BYTES / context.input_bytes / len(self._signal.modulations)
        )
        # Cheap inputs are kept only where there are too few to crowd out the training sets.
        are_few = context.test_frames * context.input_bytes < self._cache.limit / 50
        cached = context.extractor.feature.costly or are_few
        for start in range(0, per_class, size):
            yield self._examples("test", start, min(size, per_class - start), cached=cached)

    def clearest(self) -> np.ndarray:
        signal = self._signal.with_keys({self._signal.level_key: bounds(self._signal.level_db)[1]})
        frames = generate(signal, 1, split="samples", library=self._context.library)
        return self._context.extractor(frames)

    def _examples(self, split: str, start: int, count: int, *, cached: bool) -> Examples:
        signal, context = self._signal, self._context
        extractor, row_bytes = context.extractor, context.input_bytes
        seed, library = context.seed, context.library
        size = self._whole_blocks(_PIECE_BYTES / max(row_bytes, 8 * math.prod(signal.frame_shape)))

        def pieces() -> Iterator[np.ndarray]:
            for name in signal.modulations:
                one_class = signal.model_copy(update={"modulations": (name,)})
                for first in range(start, start + count, size):
                    frames = min(size, start + count - first)
                    made = generate(
                        one_class, frames, seed, split=split, start=first, library=library
                    )
                    yield extractor(replace(made, iq=context.scaled(made.iq)))

        labels = context.labels(tuple(signal.modulations), count)
        if not cached:
            return Examples(joined(len(labels), pieces), labels)
        what = [signal_values(signal), self._witness, context.recipe, seed, split, start, count]
        key = digest([FINGERPRINT, context.is_rescaled, *what], 32)
        return Examples(self._cache.array(key, len(labels), row_bytes, pieces), labels)

    @cached_property
    def _witness(self) -> int | None:
        """A user's noise may read a file or a library, so a frame of it is part of the cache's keys."""
        if not self._signal.user_steps:
            return None
        one_class = self._signal.model_copy(update={"modulations": self._signal.modulations[:1]})
        return zlib.crc32(generate(one_class, 4, library=self._context.library).iq.data)

    def _whole_blocks(self, frames: float) -> int:
        """Rounded down so that no block is made twice, where that many frames hold a block at all."""
        return int(frames) - int(frames) % block_size(self._signal.frame_shape) or max(
            1, int(frames)
        )
