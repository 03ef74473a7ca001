"""Interference, the amplifier, the clock, the DC offset and the converter, against theory."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amccore import Signal
from amccore.signals.keys import NAMES, NUMBERS
from amccore.signals.modulation import MODULATIONS
from tests.frames import RRC, iq, power


@pytest.mark.parametrize("interferer", ["tone", "QAM16", "gmsk", "am-dsb-wc", "ofdm"])
@pytest.mark.parametrize("link", [{}, RRC | {"tx": 2, "rx": 3}])
def test_every_frame_has_the_labelled_sir_and_its_own_interferer(interferer, link):
    link = link | {"name": "16qam", "snr_db": 5}
    other = iq(interferer=interferer, sir_db=7, **link) - iq(**link)
    assert [power(each) for each in other] == pytest.approx([10**-0.7] * 20, rel=1e-3)
    assert np.abs(np.mean(other * iq(**link).conj(), 2)).mean() < 0.05


def test_a_tone_lies_anywhere_within_half_a_cycle_a_symbol():
    link = {"count": 1000, "symbols": 8, "samples_per_symbol": 4}
    tones = (iq(interferer="tone", sir_db=0, **link) - iq(**link))[:, 0]
    cycles = 4 * np.angle(tones[:, 1:] / tones[:, :-1]) / (2 * np.pi)
    assert np.ptp(cycles, axis=1).max() < 1e-4
    np.testing.assert_allclose(np.quantile(cycles, [0, 0.25, 1]), [-0.5, -0.25, 0.5], atol=0.04)


@pytest.mark.parametrize("link", [{}, RRC])
def test_the_amplifier_follows_rapps_curve_and_keeps_the_power(link):
    sent, bent = (iq("64qam", backoff_db=db, symbols=4000, **link) for db in (math.inf, 3))
    expected = sent / (1 + (np.abs(sent) ** 2 / 10**0.3) ** 2) ** 0.25
    for frame, theory, clean in zip(bent, expected, sent, strict=True):
        np.testing.assert_allclose(
            frame, theory * math.sqrt(power(clean) / power(theory)), atol=0.005
        )


def test_the_amplifier_acts_before_the_channel_and_its_paths():
    link = {"tx": 2, "rx": 3, "delay_spread": 0.5, "samples_per_symbol": 2}
    np.testing.assert_allclose(iq(backoff_db=-5, **link), iq(**link), atol=1e-4)


@pytest.mark.parametrize("name", ["16qam", "oqpsk", "am-ssb-sc"])
@pytest.mark.parametrize("link", [{}, RRC])
@pytest.mark.parametrize("ppm", [2000, -10_000])
def test_a_clock_error_is_a_timing_offset_that_grows(name, link, ppm):
    drifting, rate = iq(name, clock_ppm=ppm, **link), link.get("samples_per_symbol", 1)
    for symbol in (0, 37, 90):
        late = iq(name, timing=symbol * (1 - 1 / (1 + ppm / 1e6)), **link)
        # A timing offset scales each frame back to its power.
        ratios = (drifting / late)[:, 0, symbol * rate]
        assert np.median(np.abs(np.angle(ratios))) < 0.015
        assert np.std(np.abs(ratios)) < 0.05


def test_the_dc_offset_has_its_power_and_any_phase():
    link = {"count": 500, "symbols": 8, "rx": 2, "snr_db": 0}
    added = iq(dc_offset_db=-10, **link) - iq(**link)
    np.testing.assert_allclose(added, added[..., :1] * np.ones(8), atol=1e-5)
    np.testing.assert_allclose(np.abs(added) ** 2, 0.1, rtol=1e-4)
    assert abs(added.mean()) < 0.03


@pytest.mark.parametrize("bits", [4, 5.5, 8])
def test_the_converter_adds_a_twelfth_of_its_squared_step(bits):
    exact = iq(snr_db=0)
    step = 2 * 4 * math.sqrt(power(exact) / 2) / 2**bits
    assert power(iq(snr_db=0, adc_bits=bits) - exact) == pytest.approx(2 * step**2 / 12, rel=0.03)


def test_the_converter_has_its_levels_and_clips():
    for frame in iq(snr_db=0, adc_bits=2, noise="bernoulli"):
        assert len(np.unique(frame.view(np.float32))) == 4


def spans(*names):
    return {name: dict(zip(("min", "max"), NUMBERS[name].stress, strict=True)) for name in names}


@given(st.sampled_from(sorted(MODULATIONS)), st.integers(0, 9), st.integers(1, 4), st.booleans())
def test_under_all_steps_a_frame_does_not_depend_on_the_others(name, start, count, is_rrc):
    drawn = {key: {"values": list(names[:5])} for key, names in NAMES.items() if key != "attack"}
    keys = spans(*NUMBERS.keys() - {"adc_bits", "psr_db"}) | drawn | RRC | {"tx": 2, "rx": 2}
    keys |= {"name": name, "symbols": 8, "snr_db": 5, "pulse": "rrc" if is_rrc else "rect"}
    whole = iq(count=14, **keys)
    assert whole.dtype == np.complex64
    np.testing.assert_allclose(
        iq(count=count, start=start, **keys), whole[start:][:count], 1e-4, 1e-4
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"alpha": 1.2}, "alpha applies only with noise: stable"),
        ({"noise": "stable", "beta": 1}, "beta applies only with noise: ggn"),
        ({"sir_db": 0}, "interferer: tone, or a modulation"),
        ({"fading": "rayleigh", "k_factor_db": 1}, "fading: rician"),
        ({"noise": {"values": ["ggn", "cauchy"]}}, "not 'cauchy'"),
        ({"adc_bits": 0}, "must be from 1 to 24"),
        ({"backoff_db": -math.inf}, "must be from"),
        ({"interferer": "4fsk"}, "4fsk needs samples_per_symbol of 4"),
        ({"modulations": ["msk", "cpfsk"]}, "the same signal"),
        ({"modulations": ["AM_DSB_SC"], "snr_db": None, "ebn0_db": 0}, "am-dsb-sc carries no bits"),
        ({"antenna_correlation": 0.5}, "needs several antennas"),
        ({"channel_matrix": [[1, 2]]}, "needs rx: 1 and tx: 2"),
        ({"channel_matrix": [[1], [2, 3]]}, "a row of numbers"),
        ({"channel_matrix": "nan"}, "a row of numbers"),
        ({"channel_matrix": "1", "channel": "per_frame"}, "applies only with channel: fixed"),
        ({"clock_ppm": -10_000, "symbols": 2000}, "slow clock"),
    ],
)
def test_keys_that_would_not_do_what_they_say_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Signal(**{"modulations": ["bpsk"], "symbols": 8, "snr_db": 0} | keys)


@pytest.mark.parametrize("name", ["qpsk", "oqpsk", "ook", "gfsk", "ofdm"])
@pytest.mark.parametrize("samples_per_symbol", [1, 2])
@pytest.mark.parametrize(
    "keys",
    [
        {"fading": "rician", "k_factor_db": 30, "timing": 0.3},
        {"fading": "tdl_a", "delay_spread": 1},
        {"fading": "rayleigh", "delay_spread": 0.5, "doppler": 0.1},
        {"clock_ppm": 10_000},
    ],
)
def test_no_class_loses_power_to_a_delay(name, samples_per_symbol, keys):
    link = {"name": name, "symbols": 16, "count": 2400, "samples_per_symbol": samples_per_symbol}
    assert power(iq(**link, **keys)) == pytest.approx(power(iq(**link)), rel=0.05)
