"""What a model is fed: the table of features."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from amccore.features import cumulants, cyclic, gram, images, points, samples
from amccore.parameters import Parameter, Settings
from amccore.signals.generation import Frames


@dataclass(frozen=True)
class Feature:
    """`function` takes `iq`, then the parameters named in `takes`, and gives one input a frame."""

    function: Callable[..., np.ndarray]
    takes: tuple[str, ...] = ()
    costly: bool = False
    """Slower to make than to read from a disk."""
    any_scale: bool = False
    """The same for a frame at any power. The others expect the signal alone to have a power of 1."""
    sees_channel: bool = False
    """Also takes `channels`: knowledge that no receiver has, for the Bayes reference alone."""


FEATURES = {
    "iq": Feature(samples.iq_components, any_scale=True),
    "kd": Feature(images.kd_image, ("pixels", "extent", "colour_scale"), costly=True),
    "constellation": Feature(images.constellation_image, ("pixels", "extent")),
    "density": Feature(images.density_image, ("pixels", "extent"), costly=True),
    "cumulants": Feature(cumulants.cumulants, ("averaged",), any_scale=True),
    "points": Feature(points.point_statistics, costly=True),
    "gram": Feature(gram.gram_statistics, ("oversampling",), costly=True, any_scale=True),
    "cyclic": Feature(cyclic.cyclic_statistics, ("oversampling",), costly=True, any_scale=True),
    "iq_and_channel": Feature(samples.iq_and_channel, sees_channel=True),
}
IMAGES = ("kd", "constellation", "density")

_PARAMETERS = (
    Parameter(
        "averaged", 1, "samples averaged first; best set to samples_per_symbol", low=1, high=1024
    ),
    Parameter("oversampling", 0, "samples a symbol; 0 for those of the signal", low=0, high=1024),
    Parameter("pixels", 224, "side of the image", low=16, high=1024),
    Parameter("extent", 2.5, "the axes run from -extent to extent", low=0.1, high=100),
    Parameter("colour_scale", 0.04, "neighbour distance at mid-scale colour", low=1e-4, high=10),
)


def feature_parameters(*choices: str) -> tuple[Parameter, ...]:
    """The parameters of a model that can be fed any of `choices`, by default the first."""
    declared = [Parameter("features", choices[0], "what the model is fed", choices=choices)]
    for parameter in _PARAMETERS:
        if users := tuple(name for name in choices if parameter.name in FEATURES[name].takes):
            declared.append(replace(parameter, needs=("features", users)))
    return tuple(declared)


def recipe(settings: Settings) -> Settings:
    """Those of a run's settings that decide its inputs."""
    return {name: settings[name] for name in ("features", *FEATURES[settings["features"]].takes)}


def extract(frames: Frames, settings: Settings) -> np.ndarray:
    """The model's input for each frame."""
    feature = FEATURES[settings["features"]]
    known = (frames.iq, frames.channels) if feature.sees_channel else (frames.iq,)
    taken = {name: settings[name] for name in feature.takes}
    if taken.get("oversampling") == 0:
        if frames.samples_per_symbol is None:
            raise ValueError("a data set does not say its samples a symbol; set oversampling")
        taken["oversampling"] = frames.samples_per_symbol
    return feature.function(*known, **taken)
