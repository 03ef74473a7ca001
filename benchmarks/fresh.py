"""Epochs on fresh frames, and frames with all impairments, beside the previous release."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.links import MIMO, SINGLE
from benchmarks.measuring import Figure, scratch
from benchmarks.released import released

_SCRIPT = Path(__file__).with_name("stepping.py")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
NOISE = SINGLE | {"beta": {"values": [1, 2, 5]}}
IMPAIRMENTS = {
    "phase_deg": {"min": -180, "max": 180},
    "cfo": {"min": -0.01, "max": 0.01},
    "timing": {"min": -0.5, "max": 0.5},
    "phase_noise_deg": 2,
    "iq_gain_db": {"min": -1, "max": 1},
    "iq_phase_deg": {"min": -5, "max": 5},
    "delay_spread": {"min": 0, "max": 0.5},
}
_EPOCHS = {
    "pointset as in robust-noise": ("pointset", NOISE, 600, 300, 15),
    "pointset on 4,096 symbols": ("pointset", NOISE | {"symbols": 4096, "beta": 1.5}, 250, 100, 7),
    "gramnet as in robust-mimo, 2x4": ("gramnet", MIMO, 8000, 250, 3),
    "gramnet as in robust-mimo, 4x4": ("gramnet", MIMO | {"tx": 4}, 8000, 250, 3),
    "gramnet on 768 symbols, 3x6": (
        "gramnet",
        MIMO | {"symbols": 768, "tx": 3, "rx": 6},
        300,
        50,
        5,
    ),
}
_IMPAIRED = {"pulse": "rrc", "samples_per_symbol": 4, "snr_db": 10, **IMPAIRMENTS}
_FRAMES = {
    "128 symbols": (NOISE["modulations"], {"symbols": 128}, 400),
    "1,000 symbols": (NOISE["modulations"], {"symbols": 1000}, 60),
    "3,000 symbols, 2x2": (MIMO["modulations"], {"symbols": 3000, "tx": 2, "rx": 2}, 40),
    "GFSK and CPFSK": (["gfsk", "cpfsk"], {"symbols": 256, "samples_per_symbol": 8}, 100),
}


def _started(kind: str, arguments: dict[str, Any], **environment: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-P", _SCRIPT, kind, json.dumps(arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **_ONE_THREAD, **environment},
    )


def _step(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def _beside_release(work: str, kind: str, items: int, rounds: int, **arguments: Any) -> Figure:
    """Both take a first step that is not timed, and then take turns."""
    with (
        scratch(),
        released(),
        _started(kind, arguments, PYTHONPATH=str(_SCRIPT.parent.parent)) as ours,
        _started(kind, arguments) as theirs,
    ):
        _, *pairs = ((_step(ours), _step(theirs)) for _ in range(1 + rounds))
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    rates = {"ours_per_s": items / own, "theirs_per_s": items / other}
    return Figure(f"{work}, beside the release", other / own, "x", at_least=2, detail=rates)


def epochs() -> Iterator[Figure]:
    for name, (model, signal, train, val, rounds) in _EPOCHS.items():
        run = {"model": model, "signal": signal, "train": train, "val": val}
        items = train * len(signal["modulations"])
        yield _beside_release(f"Fresh frames for {name}", "epochs", items, rounds, **run)


def impaired_frames() -> Iterator[Figure]:
    for name, (modulations, link, per_class) in _FRAMES.items():
        asked = {
            "signal": {**_IMPAIRED, "modulations": modulations, **link},
            "per_class": per_class,
        }
        items = per_class * len(modulations)
        yield _beside_release(f"Frames with all impairments, {name}", "frames", items, 7, **asked)


def measure() -> Iterator[Figure]:
    yield from epochs()
    yield from impaired_frames()
