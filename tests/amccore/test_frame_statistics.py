"""The features of pointset, gramnet and cyclonet leave out what they claim to, and no more."""

import math

import numpy as np
import pytest

from amccore import Signal, generate
from amccore.features.cyclic import cyclic_statistics
from amccore.features.gram import gram_statistics
from amccore.features.points import point_statistics
from amccore.models import MODELS, build
from amccore.parameters import with_defaults
from amccore.sources.conditions import Subset

NAMES = ["bpsk", "qpsk", "8psk", "16qam"]
AIR = {"symbols": 512, "samples_per_symbol": 2, "pulse": "rrc", "rolloff": 0.5}


def iq(names=NAMES, count=6, **values):
    return generate(Signal(modulations=names, **{"snr_db": math.inf, **values}), count).iq


def test_point_statistics_ignore_order_and_signs():
    points = iq(symbols=1000, snr_db=0, beta=1)
    shuffled = -np.random.default_rng(0).permuted(points, axis=2).conj()
    np.testing.assert_allclose(point_statistics(shuffled), point_statistics(points), atol=1e-5)


def test_point_statistics_are_means_over_the_points():
    points = iq(symbols=1000, snr_db=0)
    sizes = np.abs(points.real[:, 0])
    expected = np.cos(np.pi * np.arange(1, 4)[:, None, None] * sizes / (sizes + 1.5)).mean(2)
    found = point_statistics(points)
    np.testing.assert_allclose(found[:, :3], expected.T, atol=3e-3)
    np.testing.assert_allclose(np.exp(found[:, 120] + found[:, 128]), sizes.max(1), rtol=1e-4)


@pytest.mark.parametrize("tx", [2, 4])
def test_gram_statistics_do_not_depend_on_the_channel(tx):
    link = {"symbols": 128, "samples_per_symbol": 8, "tx": tx, "rx": 4, "channel": "fixed"}
    # The first columns are the SNRs. A few others tie without noise, and rounding then decides.
    one, other = (gram_statistics(iq(NAMES[1:], **link, channel_seed=n), 8)[:, 4:] for n in (0, 1))
    assert np.mean(np.abs(one - other) < 0.02) > 0.95
    assert np.mean(np.abs(one[:6] - one[-6:]) < 0.02) < 0.7


def test_gram_statistics_measure_the_snr_of_each_direction():
    link = {"symbols": 4000, "samples_per_symbol": 8, "tx": 1, "rx": 2, "snr_db": 0}
    over_noise = np.exp(gram_statistics(iq(**link), 8)[:, :2]).mean(0)
    np.testing.assert_allclose(over_noise, [1, 1 + 2 * 8], rtol=0.03)


def test_the_steadiest_stream_shows_the_order_of_its_psk():
    found = gram_statistics(iq(NAMES[1:3], 40, symbols=128, samples_per_symbol=2, tx=2, rx=4), 2)
    lines = np.median(found[:, -4:-1].reshape(2, 40, 3), 1)
    assert (lines > 0.99).tolist() == [[0, 1, 1], [0, 0, 1]]


def test_cyclic_statistics_need_no_phase_carrier_or_timing():
    off = {"phase_deg": 77, "cfo": 8 / 512, "timing": 0.37}
    moved, still = cyclic_statistics(iq(**AIR, **off) * 0.01, 2), cyclic_statistics(iq(**AIR), 2)
    assert np.mean(np.abs(moved - still) < 0.03) > 0.99


def test_cyclic_statistics_find_the_clock_the_rings_and_the_lines():
    qam, bpsk, qpsk, oqpsk = (
        cyclic_statistics(iq([name], 30, **AIR, timing=0.3), 2)[:, 0].mean(0)
        for name in ("16qam", "bpsk", "qpsk", "oqpsk")
    )
    np.testing.assert_allclose(qam[[3, 12, 22]] / qam[12], np.sqrt([0.2, 1, 1.8]), atol=0.02)
    np.testing.assert_allclose([bpsk[36:39], qpsk[36:39]], [[1, 1, 1], [0.1, 1, 1]], atol=0.05)
    # A raised cosine of rolloff r leaves a clock line of (r / 8) / (1 - r / 4); OQPSK's rails cancel it.
    assert (qpsk[0], oqpsk[0]) == pytest.approx((1 / 14, 0), abs=0.02)


@pytest.mark.parametrize("function", [gram_statistics, cyclic_statistics])
@pytest.mark.parametrize("scale", [0, 1])
@pytest.mark.parametrize("symbols", [1, 16])
def test_silence_and_short_frames_give_finite_statistics(function, scale, symbols):
    frames = iq(symbols=symbols, samples_per_symbol=2) * scale
    assert np.isfinite(function(frames, 2)).all()
    assert np.isfinite(point_statistics(frames)).all()


@pytest.mark.parametrize(("name", "published"), [("mcldnn", 406_199), ("pet_cgdnn", 71_871)])
def test_the_radioml_baselines_have_their_published_sizes(name, published):
    radioml = Subset(
        sha256="",
        modulations=tuple("abcdefghijk"),
        frame_shape=(1, 128),
        sizes=(1, 1, 1),
        split=(0.6, 0.2, 0.2),
        split_seed=0,
        majority_count=1,
    )
    settings = with_defaults(MODELS[name].parameters, {})
    assert build(MODELS[name], radioml, settings).cost().n_parameters == published
