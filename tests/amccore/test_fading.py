"""Fading and channel matrices, against theory and against Sionna."""

import math

import numpy as np
import pytest
import torch
from scipy import special, stats

from amccore import Signal, generate
from amccore.signals.fading import Fading
from amccore.signals.periodic import Periodic
from amccore.signals.transforms import Block
from tests.frames import RRC, iq, power


def gains(count=4000, symbols=1, samples_per_symbol=1, **keys):
    """Of a flat channel, as (frames, samples)."""
    link = {"count": count, "symbols": symbols, "samples_per_symbol": samples_per_symbol}
    return (iq(**link, **keys) / iq(**link))[:, 0]


@pytest.mark.parametrize("k_factor_db", [-math.inf, 0, 10])
def test_the_envelope_is_rayleigh_or_rician_at_a_mean_power_of_1(k_factor_db):
    k = 10 ** (k_factor_db / 10)
    keys = {"fading": "rician", "k_factor_db": k_factor_db} if k else {"fading": "rayleigh"}
    drawn = gains(**keys)[:, 0]
    law = stats.rice(math.sqrt(2 * k), scale=math.sqrt(0.5 / (k + 1)))
    assert stats.kstest(np.abs(drawn), law.cdf).pvalue > 0.01
    assert drawn.mean() == pytest.approx(math.sqrt(k / (k + 1)), abs=0.04)


@pytest.mark.parametrize("samples_per_symbol", [1, 3])
def test_the_autocorrelation_is_j0(samples_per_symbol):
    link = {"samples_per_symbol": samples_per_symbol, "symbols": 200, "count": 1000}
    drawn = gains(fading="rayleigh", doppler=0.02, **link)[:, ::samples_per_symbol]
    for lag in (1, 10, 19, 30, 56):
        found = np.mean(drawn[:, lag:] * drawn[:, :-lag].conj())
        assert found == pytest.approx(special.j0(2 * np.pi * 0.02 * lag), abs=0.035)


@pytest.mark.parametrize("antennas", [1, 2])
def test_bpsk_errs_as_in_rayleigh_fading_with_maximum_ratio_combining(antennas):
    link = {"name": "bpsk", "count": 10_000, "symbols": 20}
    faded = link | {"fading": "rayleigh", "rx": antennas}
    sent = iq(**link)
    combined = (iq(snr_db=3, **faded) * (iq(**faded) / sent).conj()).sum(1, keepdims=True)
    one = (1 - math.sqrt(10**0.3 / (1 + 10**0.3))) / 2
    theory = one if antennas == 1 else one**2 * (3 - 2 * one)
    assert np.mean(combined.real * sent.real < 0) == pytest.approx(theory, rel=0.05)


@pytest.mark.parametrize("name", ["tdl_a", "tdl_d"])
def test_a_tdl_channel_is_sionnas(name):
    """By the correlation of its response over frequency and over time."""
    from sionna.phy import config
    from sionna.phy.channel.tr38901 import TDL

    config.seed, spread, doppler, symbols = 0, 0.2, 0.004, 128
    # At one symbol a second and a wavelength of one metre, a speed is a Doppler shift.
    tdl = TDL(name[-1].upper(), spread, 299_792_458.0, min_speed=doppler, max_speed=doppler)
    with torch.no_grad():
        paths, delays = (each.numpy() for each in tdl(3000, 2, 1 / 60))
    paths, delays = paths.reshape(3000, -1, 2), delays[0].ravel()
    signal = Signal(modulations=["qpsk"], symbols=1, snr_db=0, fading=name, delay_spread=spread)
    ours = Fading.of(vars(signal)).profile(name, Block(1, 1, ()))
    assert ours[1][0] @ ours[0][0] == pytest.approx(
        np.mean(np.abs(paths[..., 0]) ** 2, 0) @ delays, rel=0.05
    )

    # A tone's gain is the response at its frequency.
    def responses(cycles):
        tone = np.exp(2j * np.pi * cycles * np.arange(4 * symbols) / 4).astype(np.complex64)
        sent = Periodic(np.tile(tone, (1500, 1, 1)), 16, 4)
        fading = Fading.of(vars(signal) | {"doppler": doppler})
        arrived = fading(name, sent, np.ones((1500, 1, 1), np.complex64), Block(1500, 4, ()))
        return (arrived.frames() / sent.frames())[:, 0, [0, 240]]

    found = np.hstack([responses(cycles) for cycles in (0, 0.5)])
    theirs = np.hstack([np.exp(-2j * np.pi * cycles * delays) @ paths for cycles in (0, 0.5)])
    covariances = [each.T @ each.conj() / len(each) for each in (found, theirs)]
    np.testing.assert_allclose(*covariances, atol=0.09)


@pytest.mark.parametrize("fading", ["rayleigh", "rician", "tdl_a", "tdl_d"])
def test_the_mean_power_is_1_and_a_vanishing_doppler_changes_nothing(fading):
    link = {
        "fading": fading,
        "delay_spread": 2,
        "timing": 0.3,
        "tx": 2,
        "rx": 3,
        "symbols": 16,
        **RRC,
    }
    still = iq(count=600, cfo=0.01, iq_gain_db=3, **link)
    assert power(still) == pytest.approx(1, abs=0.05)
    assert np.std([power(frame) for frame in still]) > 0.1
    np.testing.assert_allclose(iq(doppler=1e-9, **link), iq(**link), atol=1e-4)


@pytest.mark.parametrize("name", ["16qam", "oqpsk", "gfsk", "ofdm"])
@pytest.mark.parametrize("link", [{}, {"samples_per_symbol": 3}, RRC])
def test_a_bare_line_of_sight_is_the_timing_offset(name, link):
    plain = iq(name, timing=0.3, **link)
    direct = iq(name, timing=0.3, fading="rician", k_factor_db=60, **link)
    # The impairment scales each frame back to its power, and FSK may begin at another phase.
    factor = np.vecdot(direct, plain)[..., None] / np.vecdot(direct, direct)[..., None]
    np.testing.assert_allclose(direct * factor, plain, atol=0.02)


@pytest.mark.parametrize("keys", [{}, {"fading": "rayleigh"}])
def test_antennas_are_correlated_by_the_kronecker_model(keys):
    link = {"modulations": ["qpsk"], "symbols": 32, "snr_db": math.inf, "tx": 2, "rx": 8}
    frames = generate(Signal(antenna_correlation=0.6, **link, **keys), 3000)
    sent = generate(Signal(**link | {"rx": 2, "channel": "none"}), 3000).iq
    entries = (frames.iq @ np.linalg.pinv(sent)).reshape(3000, -1)
    sides = [0.6 ** np.abs(np.subtract.outer(range(n), range(n))) for n in (8, 2)]
    # Scaling each matrix to its power weakens the correlation a little.
    np.testing.assert_allclose(2 * entries.T @ entries.conj() / 3000, np.kron(*sides), atol=0.08)


def test_a_users_matrix_is_scaled_to_the_labelled_power():
    link = {"modulations": ["qpsk"], "symbols": 8, "snr_db": math.inf, "tx": 2, "rx": 2}
    frames = generate(Signal(channel_matrix=[[2, "0 + 2i"], [0, 0]], **link), 3)
    np.testing.assert_allclose(frames.channels, [[[1, 1j], [0, 0]]] * 3, atol=1e-6)
    np.testing.assert_allclose(
        frames.iq, frames.channels @ generate(Signal(channel="none", **link), 3).iq
    )


def test_a_fading_is_drawn_for_each_frame():
    drawn, faded = (
        gains(1000, fading={"values": ["none", "rayleigh"]}),
        gains(1000, fading="rayleigh"),
    )
    is_faded = np.abs(drawn - 1) > 1e-6
    assert is_faded.mean() == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose(drawn[is_faded], faded[is_faded], atol=1e-6)
