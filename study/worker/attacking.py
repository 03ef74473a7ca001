"""A run's test frames under attack."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from amccore.attacks.attacker import Attacker, frames_needed
from amccore.attacks.victim import Victim
from amccore.contract import Classifier, Examples
from amccore.features import FEATURES, Extractor
from amccore.inputs import in_pieces
from amccore.signals.generation import Frames
from amccore.sources.conditions import Source
from study.worker.sources import Context, FrameSource

_UNTOUCHED = Extractor("iq_and_channel", FEATURES["iq_and_channel"], {})


class Attacks:
    def __init__(
        self,
        classifier: Classifier,
        context: Context,
        source_of: Callable[[Source, Context], FrameSource],
    ) -> None:
        self._context, self._source_of = (
            replace(context, extractor=_UNTOUCHED, before_gain_control=True),
            source_of,
        )
        self._victim = Victim(classifier, context.extractor, context.scaled)
        self._attacker = Attacker(self._victim, self._validation, context.seed)

    def test_batches(self, condition: Source, per_class: int) -> Iterator[Examples]:
        """They hold the frames of the same condition without its attack."""
        keys, source = condition.study_keys, self._source_of(condition.unattacked, self._context)
        parts = (
            frames for batch in source.test_batches(per_class) for frames in self._frames(batch)
        )
        for part, frames in enumerate(parts):
            for each in self._attacker.attacked(frames, keys["attack"], keys["psr_db"], part):
                yield Examples(self._victim.inputs(each), each.labels)

    def _validation(self) -> Frames:
        trained = self._context.trained
        per_class = -(-frames_needed(trained.frame_shape) // len(trained.modulations))
        examples = self._source_of(trained, self._context).sample("val", per_class)
        return self._unpacked(examples.inputs[:], examples.labels)

    def _frames(self, examples: Examples) -> Iterator[Frames]:
        first = 0
        for piece in in_pieces(examples.inputs):
            yield self._unpacked(piece, examples.labels[first : first + len(piece)])
            first += len(piece)

    def _unpacked(self, inputs: np.ndarray, labels: np.ndarray) -> Frames:
        trained = self._context.trained
        iq, channels = np.split(inputs, [trained.frame_shape[1]], axis=2)
        return Frames(np.ascontiguousarray(iq), labels, channels, trained.samples_per_symbol)
