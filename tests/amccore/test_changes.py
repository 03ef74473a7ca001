"""Distortions of stored frames, against their formulas and against the generator's."""

import math

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import j0
from scipy.stats import kurtosis

from amccore.signals.changes import Changes
from tests.frames import RRC, iq, power

STORED = 0.008 * iq(count=100, **RRC)
TONE = np.tile(np.exp(2j * np.pi * 5 * np.arange(400) / 400), (2000, 1, 1)).astype(np.complex64)


def changed(frames=STORED, **keys):
    return Changes(**keys).applied(frames, ("test", 0), {})


@pytest.mark.parametrize("db", [-5, 10])
def test_added_noise_is_against_each_frames_own_power(db):
    frames = STORED * np.geomspace(1e-3, 1e3, len(STORED), dtype=np.float32)[:, None, None]
    added = changed(frames, added_snr_db=db) - frames
    snrs_db = [10 * math.log10(power(x) / power(w)) for x, w in zip(frames, added, strict=True)]
    assert np.abs(np.array(snrs_db) - db).max() < 0.4
    assert np.mean(snrs_db) == pytest.approx(db, abs=0.05)


def test_added_noise_has_the_shape_that_is_asked_for():
    added = changed(added_snr_db=0, beta=1) - STORED
    assert kurtosis(added.real.ravel()) == pytest.approx(3, abs=0.25)


@pytest.mark.parametrize(
    "keys",
    [
        {"phase_deg": 30, "cfo": 0.01},
        {"iq_gain_db": 2, "iq_phase_deg": 10},
        {"timing": 0.3},
        {"backoff_db": 0},
        {"clock_ppm": 2000},
    ],
    ids=str,
)
def test_away_from_the_ends_a_stored_frame_changes_as_a_generated_one(keys):
    ours, theirs = changed(iq(**RRC), samples_per_symbol=4, **keys), iq(**RRC, **keys)
    middle = np.s_[:, :, 200:-200]
    assert power((ours - theirs)[middle]) < 1e-4
    assert power((iq(**RRC) - theirs)[middle]) > 5e-3


def test_fading_keeps_the_mean_power_and_follows_jakes():
    gains = changed(TONE, fading="rayleigh", doppler=0.02, samples_per_symbol=4) / TONE
    assert power(gains) == pytest.approx(1, abs=0.05)
    for lag in (20, 76, 120):
        found = np.mean(gains[..., lag:] * gains[..., :-lag].conj()).real
        assert found == pytest.approx(j0(2 * np.pi * 0.02 * lag / 4), abs=0.04)


@pytest.mark.parametrize("interferer", ["tone", "qpsk", "2fsk"])
def test_an_interferer_fits_a_frame_that_is_no_whole_number_of_symbols(interferer):
    frames = STORED[..., :1001]
    other = changed(frames, interferer=interferer, sir_db=7, samples_per_symbol=4) - frames
    assert 10 * math.log10(power(frames) / power(other)) == pytest.approx(7, abs=0.01)


def test_the_stored_frames_are_left_as_they_are():
    before = STORED.copy()
    levels = changed(adc_bits=1, dc_offset_db=-10).real[0]
    assert len(np.unique(levels)) == 2
    assert np.array_equal(before, STORED)


def test_a_key_in_symbols_needs_their_length():
    with pytest.raises(ValidationError, match="give samples_per_symbol"):
        Changes(cfo=0.01)
    assert Changes(phase_deg=10, samples_per_symbol=8).in_effect() == Changes(phase_deg=10)
    assert Changes(cfo=0, samples_per_symbol=8).in_effect() is None
