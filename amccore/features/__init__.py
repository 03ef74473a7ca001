"""What a model is fed: the table of features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amccore.components import Choice, Component
from amccore.features import cumulants, cyclic, gram, images, points, samples
from amccore.parameters import Settings, keywords
from amccore.signals.generation import Frames


@dataclass(frozen=True)
class Feature(Component[Callable[..., np.ndarray]]):
    """A function from complex64 (frames, rx, samples) to one input a frame."""

    costly: bool = False
    """Slower to make than to read from a disk."""
    any_scale: bool = False
    """The same for a frame at any power. The others expect the signal alone to have a power of 1."""
    is_summary: bool = False
    """A short vector of statistics over the frame, so that frames of one class lie close together."""
    sees_channel: bool = False
    """Also takes `channels`: knowledge that no receiver has, for a reference classifier alone."""


FEATURES = {
    "iq": Feature.of_function(samples.iq_components, any_scale=True),
    "iq_median": Feature.of_function(samples.iq_by_median, any_scale=True),
    "kd": Feature.of_function(images.kd_image, costly=True),
    "constellation": Feature.of_function(images.constellation_image),
    "density": Feature.of_function(images.density_image, costly=True),
    "cumulants": Feature.of_function(cumulants.cumulants, any_scale=True, is_summary=True),
    "points": Feature.of_function(points.point_statistics, costly=True, is_summary=True),
    "gram": Feature.of_function(gram.gram_statistics, costly=True, any_scale=True, is_summary=True),
    "cyclic": Feature.of_function(
        cyclic.cyclic_statistics, costly=True, any_scale=True, is_summary=True
    ),
    "iq_and_channel": Feature.of_function(samples.iq_and_channel, sees_channel=True),
}
SAMPLES = ("iq", "iq_median")
IMAGES = ("kd", "constellation", "density")


def feature_choice(*names: str) -> Choice:
    """For a model that can be fed any of these features, by default the first."""
    options = {name: FEATURES[name] for name in names}
    return Choice("features", "what the model is fed", options, names[0], always_conditional=True)


class Extractor:
    """A feature under a run's settings. Called on frames, it gives the model's input for each."""

    def __init__(self, name: str, feature: Feature, settings: Settings) -> None:
        self.name, self.feature = name, feature
        self._function = feature.configured(settings)
        self._arguments = keywords(feature.parameters, settings)

    @property
    def recipe(self) -> Settings:
        """All that decides the inputs of given frames."""
        code = {"code": self.feature.version} if self.feature.version else {}
        return {"features": self.name, **self._arguments, **code}

    def __call__(self, frames: Frames) -> np.ndarray:
        if self.feature.sees_channel:
            return self._function(frames.iq, frames.channels)
        if self.feature.version or self._arguments.get("oversampling") != 0:
            return self._function(frames.iq)
        if frames.samples_per_symbol is None:
            raise ValueError("a data set does not say its samples a symbol; set oversampling")
        return self._function(frames.iq, oversampling=frames.samples_per_symbol)
