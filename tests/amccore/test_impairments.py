"""Each impairment, and frequency keying, against theory."""

import math

import numpy as np
import pytest
from scipy import ndimage, special

from amccore.signals.echoes import Echoes
from amccore.signals.impairments import IMPAIRMENTS, PATH_DELAYS, path_gains
from amccore.signals.modulation import MODULATIONS
from amccore.signals.pulse import GUARD, waveform
from tests.frames import RRC, iq, power

ALL = {key: {"min": each.low / 2, "max": each.high / 2} for key, each in IMPAIRMENTS.items()}


def test_phase_and_frequency_offset_turn_every_antenna_alike():
    link = {"tx": 2, "rx": 3, "samples_per_symbol": 4}
    turned = iq(phase_deg=30, cfo=0.01, **link)
    angle = np.pi / 6 + 2 * np.pi * 0.01 * np.arange(1000) / 4
    np.testing.assert_allclose(turned, iq(**link) * np.exp(1j * angle), atol=1e-5)


def test_a_drawn_impairment_is_uniform_over_the_frames():
    drawn = iq(count=2000, symbols=4, phase_deg={"min": -20, "max": 40})
    angles = np.angle(drawn / iq(count=2000, symbols=4), deg=True)[:, 0, 0]
    np.testing.assert_allclose(np.quantile(angles, [0, 0.5, 1]), [-20, 10, 40], atol=2)


@pytest.mark.parametrize("name", ["16qam", "oqpsk", "gfsk", "cpfsk"])
@pytest.mark.parametrize("pulse", ["rect", "rrc"])
def test_a_timing_offset_of_whole_samples_shifts_the_frame(name, pulse):
    link = {"pulse": pulse, "samples_per_symbol": 4}
    late, clean = iq(name, timing=0.75, **link), iq(name, **link)
    np.testing.assert_allclose(late[..., 3:], clean[..., :-3], atol=0.01)


def test_a_timing_offset_gives_the_raised_cosine_its_interference():
    sent = iq(count=400, samples_per_symbol=4)[..., ::4]
    late = iq(count=400, timing=0.25, **RRC)
    cycles = np.abs(np.fft.fftfreq(2000, 1 / 4))
    matched = np.cos(np.pi / 2 * np.clip((cycles - 0.325) / 0.35, 0, 1))
    received = np.fft.ifft(np.fft.fft(late) * matched)[..., ::4]
    for lag in (-1, 0, 1, 2):
        t = lag - 0.25
        theory = np.sinc(t) * np.cos(np.pi * 0.35 * t) / (1 - (0.7 * t) ** 2)
        assert np.mean(received * np.roll(sent, lag, -1).conj()) == pytest.approx(theory, abs=0.01)


def test_half_a_symbol_swaps_the_roles_of_the_rails_of_oqpsk():
    late = iq("oqpsk", timing=-0.5)
    assert np.abs(late.imag).min() > 0.6
    assert np.mean(np.abs(late.real) < 1e-5) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("samples_per_symbol", [1, 4])
def test_phase_noise_is_a_random_walk(samples_per_symbol):
    link = {"count": 2000, "symbols": 101, "samples_per_symbol": samples_per_symbol}
    walk = np.degrees(np.unwrap(np.angle(iq(phase_noise_deg=2, **link) / iq(**link))))[:, 0]
    for symbols in (0, 1, 25, 100):
        spread = walk[:, symbols * samples_per_symbol].std()
        assert spread == pytest.approx(2 * math.sqrt(symbols), rel=0.05, abs=1e-4)


@pytest.mark.parametrize(("gain_db", "phase_deg"), [(1, 0), (0, 5), (-3, 20)])
def test_iq_imbalance_has_its_image_rejection(gain_db, phase_deg):
    sent, got = iq(count=1).ravel(), iq(count=1, iq_gain_db=gain_db, iq_phase_deg=phase_deg).ravel()
    wanted, image = np.linalg.lstsq(np.stack([sent, sent.conj()], 1), got)[0]
    g, c = 10 ** (gain_db / 20), math.cos(math.radians(phase_deg))
    theory = (1 - 2 * g * c + g**2) / (1 + 2 * g * c + g**2)
    assert abs(image / wanted) ** 2 == pytest.approx(theory, rel=1e-3)


def test_the_paths_are_rayleigh_with_the_stated_spread():
    powers = np.abs(path_gains(np.random.default_rng(0), 50_000)) ** 2
    profile = powers.mean(0)
    np.testing.assert_allclose(powers.std(0), profile, rtol=0.03)
    moments = [profile @ PATH_DELAYS**n for n in range(3)]
    np.testing.assert_allclose(moments, [1, 0, 1], atol=0.02)


def test_multipath_is_those_paths_at_the_stated_delays():
    spread = 1 / (4 * np.diff(PATH_DELAYS)[0])  # one sample between paths
    link = {"samples_per_symbol": 4, "timing": -spread * PATH_DELAYS[0], "count": 200}
    echoed, sent = iq(delay_spread=spread, **link)[:, 0], iq(**link | {"timing": 0})[:, 0]
    taps = []
    for y, x in zip(echoed, sent, strict=True):
        copies = np.stack([np.roll(x, n) for n in range(8)], 1)[8:]
        taps.append(np.linalg.lstsq(copies, y[8:])[0])
        assert power(copies @ taps[-1] - y[8:]) < 1e-8
    profile = np.median(np.abs(taps) ** 2, 0)
    assert profile[6:].max() < 1e-8
    assert np.polyfit(range(6), np.log(profile[:6]), 1)[0] == pytest.approx(-1, abs=0.1)


def test_a_vanishing_spread_changes_nothing():
    np.testing.assert_allclose(iq(delay_spread=1e-6, **RRC), iq(**RRC), atol=1e-3)


@pytest.mark.parametrize("name", MODULATIONS)
@pytest.mark.parametrize("link", [{}, RRC, {"tx": 2, "rx": 2, "samples_per_symbol": 2}])
def test_impairments_keep_the_power_and_the_noise(name, link):
    least = max(MODULATIONS[name].least_samples, link.get("samples_per_symbol", 1))
    link = link | {"samples_per_symbol": least}
    clean, impaired = iq(name, **link), iq(name, **link, **ALL)
    assert impaired.dtype == np.complex64
    assert power(impaired[3]) == pytest.approx(power(clean[3]), rel=1e-4)
    noise = iq(name, snr_db=0, **link) - clean
    np.testing.assert_allclose(iq(name, snr_db=0, **link, **ALL) - impaired, noise, atol=1e-5)


def test_an_impaired_frame_does_not_depend_on_the_others():
    link = {**RRC, **ALL, "rolloff": {"min": 0.2, "max": 1}}
    np.testing.assert_allclose(iq(count=3, start=2, **link), iq(**link)[2:5], atol=1e-6)


def test_a_drawn_rolloff_sets_each_frames_bandwidth():
    spectra = np.abs(np.fft.fft(iq(count=60, rolloff={"values": [0.1, 1]}, **RRC)[:, 0])) ** 2
    beyond = spectra[:, np.abs(np.fft.fftfreq(2000, 1 / 4)) > 0.5].sum(1) / spectra.sum(1)
    wide = beyond > 0.1
    for rolloff, shares in ((0.1, beyond[~wide]), (1, beyond[wide])):
        assert shares.mean() == pytest.approx(rolloff * (1 / 2 - 1 / np.pi), rel=0.1)


def test_cpfsk_turns_a_quarter_each_symbol():
    x = iq("cpfsk", samples_per_symbol=8)
    np.testing.assert_allclose(np.abs(x), 1, atol=1e-6)
    np.testing.assert_allclose(np.abs(np.angle(x[..., 1:] / x[..., :-1])), np.pi / 16, atol=1e-5)


def test_gfsk_is_cpfsk_through_a_gaussian_filter():
    bits = np.random.default_rng(0).choice([-1.0, 1.0], (1, 1, 200))
    plain, smooth = (
        np.diff(np.unwrap(np.angle(waveform(bits, MODULATIONS[name], "rect", 32, None).ravel())))
        for name in ("cpfsk", "gfsk")
    )
    # This width halves the power at 0.35 cycles per symbol.
    expected = ndimage.gaussian_filter1d(plain, 32 * math.sqrt(math.log(2)) / (2 * np.pi * 0.35))
    np.testing.assert_allclose(smooth[99:-99], expected[99:-99], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "counts", "radii"),
    [("16apsk", [4, 12], [1, 2.85]), ("32apsk", [4, 12, 16], [1, 2.84, 5.27])],
)
def test_apsk_has_the_rings_of_dvb_s2(name, counts, radii):
    sizes = np.abs(MODULATIONS[name].points)
    found = np.unique((sizes / sizes.min()).astype(float).round(3), return_counts=True)
    assert (list(found[0]), list(found[1])) == (radii, counts)


@pytest.mark.parametrize(("key", "limits"), [(k, (v.low, v.high)) for k, v in IMPAIRMENTS.items()])
def test_an_impairment_past_its_limit_is_refused(key, limits):
    for value in (limits[0] - 0.1, {"min": 0, "max": limits[1] + 0.1}, math.nan):
        with pytest.raises(ValueError, match="must be from"):
            iq(**{key: value})


@pytest.mark.parametrize("name", ["qpsk", "oqpsk", "gfsk"])
@pytest.mark.parametrize("pulse", ["rect", "rrc"])
def test_at_the_longest_delays_a_frames_ends_are_as_the_middle_of_a_longer_one(name, pulse):
    modulation, more = MODULATIONS[name], 200
    symbols = np.random.default_rng(0).choice(modulation.points, (2, 1, 2 * (more + GUARD) + 20))
    timing, spread = IMPAIRMENTS["timing"], IMPAIRMENTS["delay_spread"]
    delays = np.array([timing.low, timing.high]) + spread.high * PATH_DELAYS[[0, -1]]
    short, long = (
        waveform(each, modulation, pulse, 4, np.full(2, 0.35), Echoes.single(delays))
        for each in (symbols[..., more:-more], symbols)
    )
    middle = long[..., 4 * more : -4 * more]
    # The phase of FSK starts from the first symbol that was sent.
    turn = np.exp(1j * np.angle(np.sum(middle * short.conj(), -1, keepdims=True)))
    assert np.abs(short * turn - middle).max() < 0.02


def plain_waveform(symbols, name, pulse, times):
    """The definitions in float64, for (symbols,) at 3 samples a symbol; `times` count from the guard."""
    modulation, count = MODULATIONS[name], len(symbols)
    since = times[:, None] - np.arange(count)
    if name == "cpfsk":
        return np.exp(0.5j * np.pi * np.clip(since, 0, 1) @ symbols.real)
    if name == "gfsk":
        sigma = math.sqrt(math.log(2)) / (2 * np.pi * 0.35)
        start, end = (
            sigma * (z * special.ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * np.pi))
            for z in (since / sigma, (since - 1) / sigma)
        )
        return np.exp(0.5j * np.pi * (start - end) @ symbols.real)

    def shape(t):
        if pulse == "rect":
            return 3 * (np.clip(t + 1 / 3, 0, 1) - np.clip(t, 0, 1))
        cycles = np.arange(-count, count) / count
        response = np.cos(np.pi / 2 * np.clip((np.abs(cycles) - 0.1) / 0.8, 0, 1))
        return np.exp(2j * np.pi * t[..., None] * cycles) @ response / count

    return shape(since) @ symbols.real + 1j * shape(since - modulation.offset / 2) @ symbols.imag


@pytest.mark.parametrize("name", ["16qam", "oqpsk", "gfsk", "cpfsk"])
@pytest.mark.parametrize("pulse", ["rect", "rrc"])
def test_echoes_are_the_sum_of_the_delayed_waveforms(name, pulse):
    rng = np.random.default_rng(0)
    symbols = rng.choice(MODULATIONS[name].points, (2, 2, 2 * GUARD + 5))
    delays = np.array([[-2.3, 0, 1 / 3], [1e-20, 0.77, 10.9]])
    gains = rng.normal(size=(2, 6)).astype(np.float32).view(np.complex64)
    found = waveform(symbols, MODULATIONS[name], pulse, 3, np.full(2, 0.8), Echoes(delays, gains))
    times = GUARD + np.arange(15) / 3
    for frame, antenna in np.ndindex(2, 2):
        sent = symbols[frame, antenna].astype(complex)
        paths = [plain_waveform(sent, name, pulse, times - delay) for delay in delays[frame]]
        np.testing.assert_allclose(found[frame, antenna], gains[frame] @ paths, atol=3e-6)


def test_the_carrier_keeps_its_phase_to_the_end_of_a_long_frame():
    link = {"count": 1, "symbols": 200_000}
    carrier = np.exp(2j * np.pi * 0.37 * np.arange(200_000))
    for walk in (0, 3):
        moved = iq(cfo=0.37, phase_noise_deg=walk, **link)
        np.testing.assert_allclose(moved, iq(phase_noise_deg=walk, **link) * carrier, atol=1e-5)
