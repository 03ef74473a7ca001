"""Recordings made from simulated signals."""

import json
import math

import numpy as np
from scipy.signal import resample_poly

from amccore import Signal, generate
from amccore.sources.conditions import Subset

RATE, SYMBOL_RATE, CARRIER = 48_000, 4800, 11_000
TRAINED = Signal(modulations=["bpsk", "qpsk"], symbols=256, samples_per_symbol=2, snr_db=0)


def burst(name, symbols, seed=0):
    """Clean, at two samples a symbol."""
    link = {"symbols": symbols, "samples_per_symbol": 2, "pulse": "rrc", "snr_db": math.inf}
    return generate(Signal(modulations=[name], **link), 1, seed, split="air").iq.ravel()


def on_air(*parts, noise=0.02, carrier=CARRIER):
    """Bursts, and pauses of so many symbols, on the carrier with white noise throughout."""
    baseband = np.concatenate([np.zeros(2 * p) if isinstance(p, int) else p for p in parts])
    iq = 0.2 * resample_poly(baseband, RATE // SYMBOL_RATE, 2)
    iq = iq * np.exp(2j * np.pi * carrier / RATE * np.arange(len(iq)))
    hiss = np.random.default_rng(0).normal(0, noise, (len(iq), 2)) @ [1, 1j]
    return (iq + hiss).astype(np.complex64)


def write_sigmf(path, samples, datatype="cf32_le", annotations=(), captures=None, **more):
    about = {"core:datatype": datatype, "core:sample_rate": RATE, "core:version": "1.2.0"}
    about |= {f"core:{key}": value for key, value in more.items()}
    captures = captures or [{"sample_start": more.get("offset", 0), "frequency": 1e8}]
    meta = {
        "global": {key: value for key, value in about.items() if value is not None},
        "captures": [{f"core:{k}": v for k, v in each.items()} for each in captures],
        "annotations": [{f"core:{k}": v for k, v in each.items()} for each in annotations],
    }
    samples.tofile(path.with_suffix(".sigmf-data"))
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return path.with_suffix(".sigmf-meta")


def raw(tmp_path, iq):
    iq.astype(np.complex64).tofile(tmp_path / "air.cf32")
    return tmp_path / "air.cf32"


def data_set(*classes, samples=128):
    """The condition of a model that was trained on a data set."""
    shape = {"frame_shape": (1, samples), "sizes": (1, 1, 1), "commonest": 1}
    return Subset(sha256="", modulations=classes, split=(0.6, 0.2, 0.2), split_seed=0, **shape)


def likeness(frame, sent):
    return abs(np.vdot(sent, frame)) / np.linalg.norm(sent) / np.linalg.norm(frame)


def best_likeness(frame, sent):
    """To any stretch of `sent`, at delays of an eighth of a sample."""
    fine = resample_poly(sent, 8, 1)
    delayed = (fine[n::8] for n in range(8))
    lags = ((each, np.abs(np.correlate(each, frame)).argmax()) for each in delayed)
    return max(likeness(frame, each[lag : lag + len(frame)]) for each, lag in lags)
