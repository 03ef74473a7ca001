import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from amccore import Signal, generate
from amccore.signals.generation import GENERATOR_VERSION
from amccore.signals.modulation import MODULATIONS

NAMES = list(MODULATIONS)[:14]
"""`test_modulations.py` has the others."""
LINKS = [
    {},
    {"samples_per_symbol": 4},
    {"samples_per_symbol": 4, "pulse": "rrc"},
    {"tx": 2, "rx": 4, "samples_per_symbol": 2, "channel": "fixed", "channel_seed": 3},
    {"tx": 4, "rx": 4, "samples_per_symbol": 2},
]


def frames(count=50, seed=0, split="train", start=0, **values):
    if "ebn0_db" not in values:
        values.setdefault("snr_db", math.inf)
    signal = Signal(**{"modulations": ["16qam"], "symbols": 1000, **values})
    return generate(signal, count, seed, split=split, start=start)


def power(x):
    return np.mean(np.abs(x.astype(complex)) ** 2)


def nearest(name, samples):
    return np.abs(samples.ravel()[:, None] - MODULATIONS[name].points).argmin(1)


@pytest.mark.parametrize("name", NAMES)
def test_constellations_are_centred_distinct_symmetric_and_of_unit_power(name):
    points = MODULATIONS[name].points
    assert len(set(points)) == 2 ** MODULATIONS[name].bits
    assert power(points) == pytest.approx(1)
    for mirrored in (points.conj(), -points.conj()):
        np.testing.assert_allclose(points[nearest(name, mirrored)], mirrored, atol=1e-6)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("beta", [0.7, 1, 2, 5, {"values": [1, 5]}, {"min": 1, "max": 5}])
def test_the_measured_snr_is_the_label(link, beta):
    noisy, clean = (
        frames(100, modulations=NAMES, snr_db=db, beta=beta, **link) for db in (-3, math.inf)
    )
    assert noisy.iq.dtype == np.complex64
    for label, name in enumerate(NAMES):
        rows = noisy.labels == label
        # Sampled once a symbol, OQPSK shows three quarters of the power that is sent.
        sent = power(clean.iq[rows]) / (0.75 if name == "oqpsk" and not link else 1)
        measured = 10 * np.log10(sent / power(noisy.iq[rows] - clean.iq[rows]))
        assert measured == pytest.approx(-3, abs=0.1), name


def test_every_frame_has_the_labelled_snr_whatever_its_channel():
    clean = frames(20, modulations=["qpsk"], symbols=40_000, tx=2, rx=4)
    assert [power(frame) for frame in clean.iq] == pytest.approx([1] * 20, abs=0.02)


@pytest.mark.parametrize(("name", "bits"), [("bpsk", 1), ("oqpsk", 2), ("32qam", 5)])
def test_ebn0_converts_by_bits_antennas_and_oversampling(name, bits):
    link = {"modulations": [name], "tx": 2, "rx": 4, "samples_per_symbol": 8}
    snr_db = 3 + 10 * math.log10(bits * 2 / 8)
    np.testing.assert_allclose(
        frames(ebn0_db=3, **link).iq, frames(snr_db=snr_db, **link).iq, atol=1e-5
    )


def square_qam_errors(order, snr):
    rail = 2 * (1 - order**-0.5) * stats.norm.sf(math.sqrt(3 * snr / (order - 1)))
    return 1 - (1 - rail) ** 2


@pytest.mark.parametrize(
    ("name", "snr_db", "theory"),
    [
        ("bpsk", 2, lambda snr: stats.norm.sf(math.sqrt(2 * snr))),
        ("4ask", 9, lambda snr: 1.5 * stats.norm.sf(math.sqrt(0.4 * snr))),
        ("qpsk", 5, lambda snr: square_qam_errors(4, snr)),
        ("8psk", 11, lambda snr: 2 * stats.norm.sf(math.sqrt(2 * snr) * math.sin(math.pi / 8))),
        ("16qam", 13, lambda snr: square_qam_errors(16, snr)),
        ("64qam", 19, lambda snr: square_qam_errors(64, snr)),
    ],
)
def test_symbol_error_rates_follow_theory(name, snr_db, theory):
    sent, heard = (
        nearest(name, frames(200, modulations=[name], snr_db=db).iq) for db in (math.inf, snr_db)
    )
    assert np.mean(sent != heard) == pytest.approx(theory(10 ** (snr_db / 10)), rel=0.04)


@pytest.mark.parametrize(
    ("name", "c40", "c42"),
    [
        ("bpsk", -2, -2),
        ("4ask", -1.36, -1.36),
        ("qpsk", -1, -1),
        ("8psk", 0, -1),
        ("16qam", -0.68, -0.68),
        ("32qam", -0.19, -0.69),
        ("64qam", -0.619, -0.619),
    ],
)
def test_cumulants_follow_theory(name, c40, c42):
    x = frames(200, modulations=[name]).iq.astype(complex)
    m20, m21 = np.mean(x**2), power(x)
    assert np.mean(x**4) - 3 * m20**2 == pytest.approx(c40, abs=0.02)
    assert np.mean(np.abs(x) ** 4) - abs(m20) ** 2 - 2 * m21**2 == pytest.approx(c42, abs=0.02)


def test_oqpsk_lags_its_q_rail_by_half_a_symbol():
    held = frames(modulations=["oqpsk"], samples_per_symbol=4).iq[:, 0]
    assert set(np.nonzero(np.diff(held.real))[1] % 4) == {3}
    assert set(np.nonzero(np.diff(held.imag))[1] % 4) == {1}
    once = frames(modulations=["oqpsk"]).iq[:, 0]
    np.testing.assert_allclose(once.imag, (held.imag[:, 0::4] + held.imag[:, 2::4]) / 2)


@pytest.mark.parametrize("name", ["16qam", "oqpsk"])
@pytest.mark.parametrize("rolloff", [0.25, 1])
def test_a_matched_filter_recovers_the_symbols_of_an_rrc_pulse(name, rolloff):
    t = np.arange(-64, 65) / 4 + 1e-7
    taps = np.sin(np.pi * t * (1 - rolloff)) + 4 * rolloff * t * np.cos(np.pi * t * (1 + rolloff))
    taps /= np.pi * t * (1 - (4 * rolloff * t) ** 2)
    link = {"modulations": [name], "samples_per_symbol": 4}
    shaped = frames(1, pulse="rrc", rolloff=rolloff, **link).iq.ravel()
    filtered = np.convolve(shaped, taps / 4, "same")
    sent, lag = frames(1, **link).iq.ravel()[2::4], 2 * MODULATIONS[name].offset
    heard = filtered.real[::4] + 1j * filtered.imag[lag::4]
    np.testing.assert_allclose(heard[20:-20], sent[20:-20], atol=0.01)


def test_clean_mimo_frames_demodulate_without_error():
    clean = frames(tx=2, rx=4)
    symbols = (np.linalg.pinv(clean.channels) @ clean.iq).ravel()
    np.testing.assert_allclose(
        symbols, MODULATIONS["16qam"].points[nearest("16qam", symbols)], atol=1e-4
    )


def test_a_fixed_channel_comes_from_its_seed_alone():
    def matrices(**values):
        found = frames(60, modulations=["bpsk", "qpsk"], tx=2, rx=4, **values).channels
        return {matrix.tobytes() for matrix in found}

    fixed = matrices(channel="fixed")
    assert len(fixed) == 1
    assert matrices(channel="fixed", seed=5, split="test", snr_db=0) == fixed
    assert matrices(channel="fixed", channel_seed=1) != fixed
    assert len(matrices()) == 120


def test_snr_and_beta_change_nothing_but_the_noise():
    clean = frames(tx=2, rx=2).iq
    loud, quiet = (frames(tx=2, rx=2, snr_db=db, beta=1).iq - clean for db in (0, 20))
    np.testing.assert_allclose(loud, 10 * quiet, atol=1e-4)
    np.testing.assert_array_equal(frames(tx=2, rx=2, beta=5).iq, clean)


def test_levels_are_drawn_for_each_frame():
    def levels(drawn):
        noise = frames(400, snr_db=drawn).iq - frames(400).iq
        return np.array([-10 * np.log10(power(frame)) for frame in noise])

    assert stats.kstest(levels({"min": -7, "max": 5}), stats.uniform(-7, 12).cdf).pvalue > 0.01
    assert set(np.round(levels({"values": [0, 10, 20]}), -1)) == {0, 10, 20}


def test_no_frame_recurs_in_another_split_seed_or_block():
    sets = [
        frames(450, seed, split, snr_db=0) for seed in (0, 1) for split in ("train", "val", "test")
    ]
    assert len({frame.tobytes() for each in sets for frame in each.iq}) == 6 * 450


@given(
    st.integers(0, 410),
    st.integers(1, 60),
    st.sampled_from(LINKS),
    st.sampled_from([2, {"values": [1, 5]}, {"min": 1, "max": 3}]),
)
def test_a_frame_is_the_same_however_it_is_asked_for(start, count, link, beta):
    values = {"symbols": 16, "snr_db": {"min": 0, "max": 9}, "beta": beta, **link}
    whole = frames(470, modulations=["bpsk", "oqpsk"], **values).iq[470:]
    part = frames(count, start=start, modulations=["oqpsk"], **values).iq
    np.testing.assert_allclose(part, whole[start : start + count], atol=1e-6)


GOLDEN = [
    ({"snr_db": 0}, 0.18000 - 0.43942j),
    (
        {"ebn0_db": {"min": -7, "max": 5}, "beta": {"values": [1, 5]}, "modulations": ["oqpsk"]},
        0.28751 + 1.10789j,
    ),
    ({"snr_db": 5, "beta": {"min": 1, "max": 3}, **LINKS[2]}, 0.69687 - 0.16239j),
    ({"snr_db": 5, **LINKS[3]}, 0.77964 - 0.34171j),
    ({"snr_db": 5, "modulations": NAMES[:8], **LINKS[4]}, -0.88091 + 0.06263j),
]


def signature(values):
    iq = frames(210, seed=7, **values).iq.astype(complex).ravel()
    return complex(iq @ np.cos(np.arange(len(iq)) ** 2.0)) / len(iq) ** 0.5


@pytest.mark.parametrize(("values", "expected"), GOLDEN)
def test_frames_are_those_of_this_generator_version(values, expected):
    """If the frames must change, GENERATOR_VERSION must rise with these values."""
    assert GENERATOR_VERSION == 1
    assert signature(values) == pytest.approx(expected, abs=1e-4)
