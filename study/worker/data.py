"""A run's examples for training, validation and testing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from amccore.attacks.victim import Victim
from amccore.contract import Classifier, Examples, Validation
from amccore.evaluation.novelty import FRAMES_PER_CLASS, Novelty
from amccore.features import Extractor, Feature
from amccore.models.definition import Model
from amccore.signals.condition import Signal
from amccore.sources.conditions import Recorded, Source, Subset, received
from amccore.streams import stream
from amccore.training.augmentations import Augmentation
from study.plugins.components import library_for
from study.worker.attacking import Attacks
from study.worker.generated import GeneratedFrames
from study.worker.messages import Job
from study.worker.sources import Context, FrameSource
from study.worker.stored import DatasetFrames, RecordedFrames

SOURCES: dict[type, Any] = {
    Signal: GeneratedFrames,
    Subset: DatasetFrames,
    Recorded: RecordedFrames,
}
"""The frame source for each kind of condition."""
_SAMPLES = Extractor("samples", Feature(lambda: np.asarray), {})


def preload(job: Job) -> None:
    # The job meets the same error, and reports it.
    with suppress(Exception):
        SOURCES[type(job.signal)].preload(job.signal, job.files)


def source_of(condition: Source, context: Context) -> FrameSource:
    source: FrameSource = SOURCES[type(condition)](condition, context)
    return source


class Data:
    """Labels are indices into the trained modulations, whichever of them a condition has."""

    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model = job, model
        self._context = Context(
            trained=job.signal,
            extractor=model.extractor(job.settings),
            seed=job.seed if job.frames_seed is None else job.frames_seed,
            files=job.files,
            library=library_for(
                [job.signal, *job.validation, *(c.signal for c in job.cells)], job.code
            ),
            test_frames=sum(c.signal.frame_count("test", job.test_frames) for c in job.cells),
            sampled_split=job.sampled_split,
        )

    def source(self, condition: Source) -> FrameSource:
        return source_of(condition, self._context)

    def samples(self) -> np.ndarray:
        """One input of each class, at the highest SNR of the training condition."""
        return self.source(self._job.signal).clearest()

    def training(self, classifier: Classifier | None = None) -> Examples:
        """An adversary needs the `classifier`, and attacks it as it is when a batch is read."""
        job, source = self._job, self.source(self._job.signal)
        per_class = job.train_frames if self._model.learns else 0
        steps = [each for each in (self._changes(), self._part("augment")) if each]
        if steps or self._part("adversary"):
            return self._augmented(steps, classifier)
        first = source.examples("train", per_class)
        if not job.settings.get("fresh_frames"):
            return first
        return replace(first, of_epoch=lambda done: source.examples("train", per_class, done))

    def _changes(self) -> Augmentation | None:
        """In training, those of a data set are drawn anew in each epoch."""
        trained = self._job.signal.in_effect()
        context = replace(self._context, before_gain_control=self._part("adversary") is not None)
        if not isinstance(trained, Subset) or (changes := trained.changes) is None:
            return None
        return lambda iq, rng: context.scaled(
            changes.applied(iq, ("train", int(rng.bit_generator.random_raw())), context.library)
        )

    def _part(self, key: str) -> Any:
        return self._model.part(key, self._job.settings) if key in self._model.choices else None

    def _augmented(self, steps: list[Augmentation], classifier: Classifier | None) -> Examples:
        """The frames are kept as samples, and the features of each batch are taken as it is needed."""
        job, context = self._job, self._context
        signal = job.signal.unchanged if isinstance(job.signal, Subset) else job.signal
        source = source_of(signal, replace(context, extractor=_SAMPLES))
        first, adversary = source.examples("train", job.train_frames), self._part("adversary")

        def of_epoch(done: int) -> Examples:
            is_fresh = done and job.settings.get("fresh_frames")
            iq = (source.examples("train", job.train_frames, done) if is_fresh else first).inputs
            rng = stream("augment", job.seed, done)

            def read(rows: np.ndarray) -> np.ndarray:
                batch = iq[rows]
                for step in steps:
                    batch = step(batch, rng)
                if adversary is None or classifier is None:
                    return batch
                frames = replace(received(batch, job.signal), labels=first.labels[rows])
                victim = Victim(classifier, context.extractor, context.scaled)
                return np.asarray(adversary.attacked(victim, frames))

            return Examples(context.inputs(len(iq), read, is_random=True), first.labels)

        return replace(of_epoch(0), of_epoch=of_epoch)

    def validation(self) -> Validation:
        job = self._job
        matched, *others = (
            self.source(each).examples("val", job.val_frames)
            for each in (job.signal, *job.validation)
        )
        return Validation(matched, others, job.select_worst)

    def attacks(self, classifier: Classifier) -> Attacks:
        return Attacks(classifier, self._context, source_of)

    def novelty(self, classifier: Classifier) -> Novelty:
        frames = self.source(self._job.signal).sample("val", FRAMES_PER_CLASS)
        return Novelty(classifier, self._context.extractor.feature, frames.inputs)

    def test_batches(self, condition: Source) -> Iterator[Examples]:
        return self.source(condition).test_batches(self._job.test_frames)
