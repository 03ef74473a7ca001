"""Frames under a few keys, for the tests against theory."""

import math

import numpy as np

from amccore import Signal, generate

RRC = {"pulse": "rrc", "samples_per_symbol": 4}


def iq(name="qpsk", count=20, start=0, **values):
    signal = Signal(**{"modulations": [name], "symbols": 500, "snr_db": math.inf, **values})
    return generate(signal, count, start=start).iq


def power(x):
    return np.mean(np.abs(x) ** 2, dtype=float)
