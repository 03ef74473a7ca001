"""Clean frames of each class demodulate, and have the spectrum of their definition."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree

from amccore import Signal
from amccore.signals.modulation import MODULATIONS, Modulation
from amccore.signals.pulse import GUARD, waveform
from amccore.sources.labels import RADIOML_2018
from tests.frames import RRC, iq, power

LINEAR = [n for n, m in MODULATIONS.items() if isinstance(m, Modulation) and m.is_memoryless]


def test_the_classes_of_radioml_2018_keep_their_names():
    signal = Signal(modulations=[n.upper() for n in RADIOML_2018], symbols=1, snr_db=0, **RRC)
    assert (len(RADIOML_2018), signal.modulations) == (24, RADIOML_2018)


@pytest.mark.parametrize("name", MODULATIONS)
@pytest.mark.parametrize("link", [{"samples_per_symbol": 4}, RRC])
def test_the_power_is_1_and_only_ook_and_am_with_a_carrier_have_a_mean(name, link):
    frames = iq(name, count=100, **link)
    assert power(frames) == pytest.approx(1, abs=0.02)
    if name != "fm":
        assert (
            (abs(frames.mean()) > 0.5)
            == MODULATIONS[name].has_carrier
            == name.endswith(("ook", "wc"))
        )


@pytest.mark.parametrize("name", sorted(set(LINEAR) - {"oqpsk"}))
def test_a_matched_filter_finds_every_point_equally_often(name):
    points = MODULATIONS[name].points
    shaped = iq(name, count=4, symbols=8 * len(points) + 500, samples_per_symbol=2, pulse="rrc")[
        :, 0
    ]
    cycles = np.abs(np.fft.fftfreq(shaped.shape[1], 1 / 2))
    matched = np.cos(np.pi / 2 * np.clip((cycles - 0.325) / 0.35, 0, 1))
    heard = np.fft.ifft(np.fft.fft(shaped) * matched)[:, 60:-60:2].ravel()
    gaps, nearest = KDTree(np.c_[points.real, points.imag]).query(np.c_[heard.real, heard.imag])
    assert gaps.max() < 0.005
    assert len(set(points)) == 2 ** MODULATIONS[name].bits
    assert stats.chisquare(np.bincount(nearest, minlength=len(points))).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "counts", "radii"),
    [
        ("64apsk", [4, 12, 20, 28], [1, 2.4, 4.3, 7]),
        ("128apsk", [16, 16, 16, 16, 16, 48], [1, 1.715, 2.118, 2.681, 2.75, 3.819]),
    ],
)
def test_apsk_has_the_rings_of_dvb_s2x(name, counts, radii):
    sizes = np.abs(MODULATIONS[name].points)
    found = np.unique((sizes / sizes.min()).astype(float).round(3), return_counts=True)
    assert (list(found[0]), list(found[1])) == (radii, counts)


def test_pi4dqpsk_turns_by_an_odd_multiple_of_45_degrees_at_each_symbol():
    frames = iq("π/4-DQPSK", count=100)[:, 0]
    turns, counts = np.unique(
        np.angle(frames[:, 1:] / frames[:, :-1], deg=True).round(), return_counts=True
    )
    assert list(turns) == [-135, -45, 45, 135]
    assert counts / counts.sum() == pytest.approx([0.25] * 4, abs=0.01)
    assert set(np.angle(frames[:, 0], deg=True).round() % 90) == {0, 45}


@pytest.mark.parametrize(
    ("name", "tones"),
    [("msk", [-0.25, 0.25]), ("2fsk", [-0.5, 0.5]), ("4fsk", [-1.5, -0.5, 0.5, 1.5])],
)
def test_fsk_holds_one_of_its_tones_for_each_symbol(name, tones):
    frames = iq(name, samples_per_symbol=4)[:, 0]
    cycles = (4 * np.angle(frames[:, 1:] / frames[:, :-1]) / (2 * np.pi))[:, :-3].reshape(-1, 4)
    assert np.ptp(cycles, axis=1).max() < 1e-4
    assert list(np.unique(cycles.round(3))) == tones


def test_gmsk_carries_the_bits_of_msk_in_less_bandwidth_than_gfsk():
    def turns(name):
        frames = iq(name, samples_per_symbol=4)[:, 0]
        return np.angle(frames[:, 4::4] / frames[:, :-4:4])

    bits = np.random.default_rng(0).choice([-1.0, 1.0], (1, 1, 500))
    smooth = waveform(bits, MODULATIONS["gmsk"], "rect", 1, None).ravel()
    assert (np.sign(np.angle(smooth[1:] / smooth[:-1])) == bits.ravel()[GUARD : -GUARD - 1]).all()
    assert power(turns("gmsk")) < 0.95 * power(turns("gfsk"))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("am-dsb-sc", [0.5, 0, 0.5]),
        ("am-ssb-sc", [0, 0, 1]),
        ("am-dsb-wc", np.array([0.045, 1, 0.045]) / 1.09),
        ("am-ssb-wc", np.array([0, 1, 0.18]) / 1.18),
    ],
)
def test_am_has_its_sidebands_and_carrier(name, parts):
    frames = iq(name, count=100, samples_per_symbol=2)[:, 0]
    spectrum = np.mean(np.abs(np.fft.fft(frames, norm="forward")) ** 2, 0)
    found = np.histogram(np.fft.fftfreq(1000, 1 / 2), [-0.47, -0.02, 0.02, 0.47], weights=spectrum)[
        0
    ]
    assert found == pytest.approx(parts, abs=0.015)


def test_fm_has_a_constant_envelope_and_its_deviation():
    frames = iq("fm", count=50, samples_per_symbol=8)
    np.testing.assert_allclose(np.abs(frames), 1, atol=1e-5)
    assert np.std(8 * np.angle(frames[..., 1:] / frames[..., :-1]) / (2 * np.pi)) == pytest.approx(
        0.3, rel=0.02
    )


@pytest.mark.parametrize("rate", [1, 3])
def test_ofdm_demodulates_once_its_prefix_has_been_found(rate):
    starts = set()
    for frame in iq("ofdm", samples_per_symbol=rate)[:, 0, ::rate]:
        gaps = [np.abs(frame[n : n + 16] - frame[n + 64 : n + 80]).max() for n in range(80)]
        starts.add(start := np.argmin(gaps))
        carriers = np.fft.fft(frame[start:][:400].reshape(5, 80)[:, 16:]) * np.sqrt(52) / 64
        np.testing.assert_allclose(carriers[:, np.r_[1:27, -26:0]] ** 4, -1, atol=1e-4)
        np.testing.assert_allclose(carriers[:, np.r_[0, 27:38]], 0, atol=1e-4)
    assert len(starts) > 12
