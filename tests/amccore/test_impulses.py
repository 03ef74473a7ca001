"""Impulsive and correlated noise against theory, and the Bayes classifier under them."""

import math

import numpy as np
import pytest
from scipy import special, stats

from amccore import Signal, generate
from amccore.features import FEATURES, Extractor
from amccore.models.likelihood import PointLikelihood, likelihood_for
from amccore.parameters import with_defaults
from amccore.signals.impulses import IMPULSES
from amccore.signals.modulation import MODULATIONS
from tests.frames import iq, power

FAMILIES = [
    {"noise": "stable", "alpha": 1.2},
    {"noise": "stable", "alpha": 1.97},
    {"noise": "class_a", "impulse_index": 0.5, "gaussian_ratio": 0.1},
    {"noise": "bernoulli", "impulse_rate": 0.05, "impulse_ratio": 50},
]


def noise(count=1000, snr_db=0, **keys):
    return (iq(count=count, snr_db=snr_db, **keys).astype(complex) - iq(count=count))[:, 0]


def stable_cf(t, alpha, noise_power=1):
    scale = math.sqrt(noise_power / 4 / 1.78107 ** (2 / alpha - 1))
    return math.exp(-((scale * t) ** alpha))


@pytest.mark.parametrize("alpha", [0.5, 1, 1.5, 1.9])
def test_stable_noise_has_its_characteristic_function_in_every_direction(alpha):
    drawn = noise(noise="stable", alpha=alpha, snr_db=-3)
    for t in (0.1, 1, 3):
        for direction in (1, 1j, np.exp(0.25j * np.pi)):
            found = np.mean(np.cos(t * (drawn * direction).real))
            assert found == pytest.approx(stable_cf(t, alpha, 10**0.3), abs=0.004)


def test_the_geometric_snr_is_the_label_and_alpha_2_is_gaussian_noise():
    gaussian = noise()
    np.testing.assert_allclose(noise(noise="stable", alpha=2), gaussian, rtol=1e-4, atol=1e-6)
    logs = [np.mean(np.log(np.abs(each))) for each in (noise(**FAMILIES[0]), gaussian)]
    assert logs[0] == pytest.approx(logs[1], abs=0.005)


@pytest.mark.parametrize(
    ("keys", "fourth_moment"),
    [(FAMILIES[2], 2 * (1 + 1 / (0.5 * 1.1**2))), (FAMILIES[3], 2 * (0.95 + 125) / 3.45**2)],
)
def test_the_moments_of_class_a_and_bernoulli_noise(keys, fourth_moment):
    drawn = noise(**keys)
    assert (power(drawn), power(drawn**2)) == pytest.approx((1, fourth_moment), rel=0.03)
    assert abs(np.mean(drawn**2)) < 0.02


@pytest.mark.parametrize("keys", FAMILIES)
def test_the_law_that_bayes_uses_is_that_of_the_samples(keys):
    name, *values = keys.values()
    variances, chances = IMPULSES[name].law(*values)
    sizes = np.abs(noise(**keys)) ** 2
    assert chances.sum() == pytest.approx(1)
    for limit in (0.01, 0.3, 3, 10, 30):
        above = chances @ np.exp(-limit / variances)
        assert np.mean(sizes > limit) == pytest.approx(above, abs=4 * math.sqrt(above / sizes.size))


def test_a_family_and_its_keys_are_drawn_for_each_frame():
    keys = {"impulse_rate": {"values": [0.01, 0.2]}, "impulse_ratio": 1e6, "beta": 1000}
    drawn = np.abs(noise(count=600, noise={"values": ["ggn", "bernoulli"]}, **keys))
    loud = np.mean(drawn > 0.03, axis=1)
    assert np.histogram(loud, [0, 0.1, 0.5, 1])[0] / 600 == pytest.approx(
        [0.25, 0.25, 0.5], abs=0.05
    )
    assert drawn[loud > 0.5].max() < math.sqrt(3.01)


def test_a_family_that_is_listed_twice_repeats_no_impulses():
    twice = noise(count=200, noise={"values": ["bernoulli", "bernoulli"]})
    np.testing.assert_array_equal(twice, noise(count=200, noise="bernoulli"))


@pytest.mark.parametrize("keys", [{}, {"beta": 1}, FAMILIES[3]])
def test_correlated_noise_is_first_order_from_its_first_sample(keys):
    drawn = noise(count=4000, noise_correlation=0.8, **keys)
    assert [power(drawn[:, :3]), power(drawn)] == pytest.approx([1, 1], abs=0.1)
    for lag in (1, 2, 5):
        found = np.mean(drawn[:, lag:] * drawn[:, :-lag].conj()) / power(drawn)
        assert found == pytest.approx(0.8**lag, abs=0.01)


def test_correlated_stable_noise_keeps_its_law():
    drawn = noise(noise_correlation={"values": [-0.5, 0.8]}, **FAMILIES[0])
    assert np.mean(np.cos(2 * drawn.real)) == pytest.approx(stable_cf(2, 1.2), abs=0.01)


@pytest.mark.parametrize("name", sorted(FEATURES.keys() - {"iq_and_channel"}))
def test_every_feature_is_finite_under_the_wildest_noise(name):
    link = {"symbols": 256, "samples_per_symbol": 2, "rx": 1 + 3 * (name == "gram")}
    signal = Signal(modulations=["qpsk"], snr_db=-20, noise="stable", alpha=0.5, **link)
    extractor = Extractor(name, FEATURES[name], with_defaults(FEATURES[name].parameters, {}))
    assert np.isfinite(extractor(generate(signal, 10))).all()


def test_one_impulse_does_not_erase_a_frame_that_is_scaled_by_its_median():
    clean = iq(count=2)
    hit = 0.01 * clean
    hit[:, 0, 0] = 1e4j
    scaled = FEATURES["iq_median"].make()(hit)
    np.testing.assert_allclose(scaled[..., 1:], FEATURES["iq"].make()(clean)[..., 1:], atol=1e-5)
    np.testing.assert_allclose(scaled[:, 0, :, 0], [[0, 10]] * 2, atol=1e-5)


def test_bayes_agrees_with_the_exact_densities_of_a_mix_of_families():
    names, keys = ["qpsk", "8psk", "16qam"], FAMILIES[3] | FAMILIES[2]
    keys |= {"noise": {"values": ["ggn", "class_a", "bernoulli"]}, "beta": {"values": [1, 2, 5]}}
    signal = Signal(modulations=names, symbols=20, snr_db=3, **keys)
    frames, variance = generate(signal, 100), 10**-0.3
    counts = np.arange(20)
    mixes = [
        ((counts / 0.5 + 0.1) / 1.1, stats.poisson.pmf(counts, 0.5)),
        (np.array([1, 50]) / 3.45, np.array([0.95, 0.05])),
    ]
    exact = []
    for name in names:
        errors, cases = frames.iq[:, 0, :, None] - MODULATIONS[name].points, []
        for beta in (1, 2, 5):
            law = stats.gennorm(beta, scale=math.sqrt(variance / 2) / stats.gennorm(beta).std())
            cases.append(law.pdf(errors.real) * law.pdf(errors.imag))
        for scales, chances in mixes:
            powers = variance * scales
            cases.append(
                np.exp(-(np.abs(errors[..., None]) ** 2) / powers) @ (chances / np.pi / powers)
            )
        logs = np.log(np.maximum(np.mean(cases, 3), 1e-300)).sum(2)
        exact.append(special.logsumexp(logs, 0, np.array([1, 1, 1, 3, 3])[:, None]))
    found = special.softmax(PointLikelihood(signal)(frames.iq, frames.channels), 1)
    assert np.abs(found - special.softmax(np.transpose(exact), 1)).mean() < 0.008


@pytest.mark.parametrize(
    ("keys", "reference"),
    [(FAMILIES[0], 97.8), (FAMILIES[0] | {"alpha": 1.7}, 94.8), (FAMILIES[3], 98.6)],
)
def test_bayes_reaches_the_reference_accuracies(keys, reference):
    link = {"modulations": list(MODULATIONS)[:8], "symbols": 1000, "snr_db": {"min": 0, "max": 15}}
    frames = generate(signal := Signal(**link, **keys), 150)
    decided = PointLikelihood(signal)(frames.iq, frames.channels).argmax(1)
    assert 100 * np.mean(decided == frames.labels) == pytest.approx(reference, abs=1.5)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"noise_correlation": 0.1}, "noise_correlation"),
        ({"fading": "rician"}, "fading"),
        ({"interferer": "tone"}, "interferer"),
        ({"adc_bits": 8}, "adc_bits"),
        ({"modulations": ["pi4dqpsk"]}, "pi4dqpsk"),
        ({"modulations": ["ofdm"]}, "ofdm"),
        ({"noise": "stable", "rx": 2}, "needs noise ggn"),
    ],
)
def test_bayes_refuses_what_it_has_no_likelihood_for(keys, cause):
    with pytest.raises(ValueError, match=cause):
        likelihood_for(Signal(**{"modulations": ["bpsk"], "symbols": 8, "snr_db": 0} | keys))
