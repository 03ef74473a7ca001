"""Recordings made from simulated signals."""

import json
import math

import numpy as np
from scipy.signal import resample_poly

from amccore import Signal, generate

RATE, SYMBOL_RATE, CARRIER = 48_000, 4800, 11_000


def burst(name, symbols, seed=0):
    """Clean, at two samples a symbol."""
    link = {"symbols": symbols, "samples_per_symbol": 2, "pulse": "rrc", "snr_db": math.inf}
    return generate(Signal(modulations=[name], **link), 1, seed, split="air").iq.ravel()


def on_air(*parts, noise=0.02):
    """Bursts, and pauses of so many symbols, on the carrier with white noise throughout."""
    baseband = np.concatenate([np.zeros(2 * p) if isinstance(p, int) else p for p in parts])
    iq = 0.2 * resample_poly(baseband, RATE // SYMBOL_RATE, 2)
    iq = iq * np.exp(2j * np.pi * CARRIER / RATE * np.arange(len(iq)))
    hiss = np.random.default_rng(0).normal(0, noise, (len(iq), 2)) @ [1, 1j]
    return (iq + hiss).astype(np.complex64)


def write_sigmf(path, samples, datatype="cf32_le", annotations=(), **more):
    about = {"core:datatype": datatype, "core:sample_rate": RATE, "core:version": "1.2.0"}
    about |= {f"core:{key}": value for key, value in more.items()}
    meta = {
        "global": {key: value for key, value in about.items() if value is not None},
        "captures": [{"core:sample_start": more.get("offset", 0), "core:frequency": 1e8}],
        "annotations": [{f"core:{k}": v for k, v in each.items()} for each in annotations],
    }
    samples.tofile(path.with_suffix(".sigmf-data"))
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return path.with_suffix(".sigmf-meta")
