"""The frames a second that each network trains on and scores, small and at ten times the arithmetic."""

from collections.abc import Iterator
from functools import partial

from amccore import Signal
from amccore.features import IMAGES
from amccore.models import MODELS
from benchmarks.measuring import Figure
from benchmarks.steps import MIMO, SINGLE, Ours, call_seconds

_LIKE_RADIOML = Signal(modulations=["qpsk", "16qam"], symbols=16, samples_per_symbol=8, snr_db=5)
_SIGNALS = {"mcldnn": _LIKE_RADIOML, "pet_cgdnn": _LIKE_RADIOML, "pointset": SINGLE}
_WIDTHS = (0.3, 1)
_PIXELS = 64
_BATCHES_SCORED = 4


def _rates(name: str, width: float) -> Figure:
    if MODELS[name].features.default in IMAGES:
        ours = Ours(name, SINGLE, width=width, pixels=_PIXELS)
    else:
        ours = Ours(name, _SIGNALS.get(name, MIMO), width=width)
    network, frames = ours.network, len(ours.truth)
    training = frames / call_seconds(ours.step, 4, as_in_fit=True)
    scored = ours.inputs.repeat_interleave(_BATCHES_SCORED, 0).numpy()
    scoring = len(scored) / call_seconds(partial(network.logits, scored), 1, as_in_fit=True)
    detail = {
        "scored_per_s": round(scoring),
        "precision": network.precision,
        "macs": network.cost().macs,
    }
    return Figure(f"{name} steps, width {width}", training, "frames/s", detail=detail)


def measure() -> Iterator[Figure]:
    networks = [name for name, model in MODELS.items() if "optimizer" in model.choices]
    return (_rates(name, width) for name in networks for width in _WIDTHS)
