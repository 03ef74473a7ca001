"""Each feature and each impairment alone: its cost, and how that grows with ten times the work."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from amccore import Signal, generate
from amccore.features import FEATURES, Extractor
from amccore.parameters import with_defaults
from benchmarks.fresh import IMPAIRMENTS, NOISE
from benchmarks.links import MIMO
from benchmarks.measuring import Figure

_FRAMES = 100
_ROUNDS = 3
_PLAIN = {"modulations": ["16qam"], "symbols": 1000, "snr_db": {"min": 0, "max": 10}}
_RECT = _PLAIN | {"symbols": 256, "samples_per_symbol": 4}
_RRC = _RECT | {"pulse": "rrc"}
_MIMO = MIMO | {"modulations": ["16qam"]}
_FEATURES = {
    "iq": ("iq", {}, _MIMO),
    "iq_median": ("iq_median", {}, _MIMO),
    "kd, 32 px": ("kd", {"pixels": 32}, _PLAIN),
    "kd, 224 px": ("kd", {}, _PLAIN),
    "constellation, 224 px": ("constellation", {}, _PLAIN),
    "density, 224 px": ("density", {}, _PLAIN),
    "cumulants": ("cumulants", {}, _PLAIN),
    "points": ("points", {}, _PLAIN),
    "gram": ("gram", {}, _MIMO),
    "cyclic": ("cyclic", {}, _RRC),
}
_CONDITIONS = {
    "no impairment": _RECT,
    "a drawn beta": _RECT | {"beta": {"min": 1, "max": 5}},
    "an RRC pulse": _RRC,
    "GFSK": _RECT | {"modulations": ["gfsk"]},
    **{key: _RECT | {key: size} for key, size in IMPAIRMENTS.items()},
    "delay_spread and an RRC pulse": _RRC | {"delay_spread": IMPAIRMENTS["delay_spread"]},
    **{f"{name} noise": _RECT | {"noise": name} for name in ("stable", "class_a", "bernoulli")},
    "correlated noise": _RECT | {"noise_correlation": 0.5},
    "Rayleigh fading": _RECT | {"fading": "rayleigh"},
    "Rician fading and Doppler": _RECT | {"fading": "rician", "doppler": 0.001},
    "TDL-A": _RRC | {"fading": "tdl_a", "delay_spread": 0.3},
    "TDL-D and Doppler": _RRC | {"fading": "tdl_d", "delay_spread": 0.3, "doppler": 0.001},
    "correlated antennas": _MIMO | {"antenna_correlation": 0.5},
    "a tone": _RECT | {"interferer": "tone"},
    "a co-channel interferer": _RRC | {"interferer": "qpsk"},
    "backoff_db": _RRC | {"backoff_db": 3},
    "clock_ppm": _RRC | {"clock_ppm": 500},
    "a drawn clock_ppm": _RRC | {"clock_ppm": {"min": -500, "max": 500}},
    "dc_offset_db": _RECT | {"dc_offset_db": -10},
    "adc_bits": _RECT | {"adc_bits": 8},
    **{name: _RECT | {"modulations": [name]} for name in ("4fsk", "am-ssb-wc", "fm", "ofdm")},
}
_QUICKSTARTS = {
    "quickstart-noise": ("kd", {"pixels": 32}, NOISE | {"beta": 1}, 300),
    "quickstart-mimo": ("iq", {}, MIMO | {"channel": "fixed"}, 1000),
}

Work = Callable[[], object]


def _cpu_seconds(work: Work) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _extractor(name: str, settings: dict[str, Any]) -> Extractor:
    return Extractor(name, FEATURES[name], with_defaults(FEATURES[name].parameters, settings))


def _making(signal: Signal, frames: int) -> Work:
    return partial(generate, signal, frames)


def _extracting(extractor: Extractor, signal: Signal, frames: int) -> Work:
    return partial(extractor, generate(signal, frames))


def _growth(name: str, prepared: Callable[[Signal, int], Work], link: dict[str, Any]) -> Figure:
    """The three sizes take turns, so that a slow spell of the machine meets them all."""
    short, long = Signal(**link), Signal(**link | {"symbols": 10 * link["symbols"]})
    works = prepared(short, _FRAMES), prepared(short, 10 * _FRAMES), prepared(long, _FRAMES)
    works[0]()
    rounds = [[_cpu_seconds(work) for work in works] for _ in range(_ROUNDS)]
    small, more, longer = (statistics.median(each) for each in zip(*rounds, strict=True))
    growth = {"ten_times_the_frames": more / small, "ten_times_the_length": longer / small}
    return Figure(name, small / _FRAMES * 1e6, "us a frame", detail=growth)


def _inputs(extractor: Extractor, link: dict[str, Any], per_class: int) -> None:
    for name in link["modulations"]:
        extractor(generate(Signal(**link | {"modulations": [name]}), per_class))


def measure() -> Iterator[Figure]:
    for name, (feature, settings, link) in _FEATURES.items():
        yield _growth(f"Feature {name}", partial(_extracting, _extractor(feature, settings)), link)
    for name, link in _CONDITIONS.items():
        yield _growth(f"Frames with {name}", _making, link)
    for name, (feature, settings, link, per_class) in _QUICKSTARTS.items():
        work = partial(_inputs, _extractor(feature, settings), link, per_class)
        seconds = statistics.median(_cpu_seconds(work) for _ in range(_ROUNDS))
        yield Figure(f"The training inputs of {name}", seconds, "s")
