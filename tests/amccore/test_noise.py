import numpy as np
import pytest
from scipy import special, stats

from amccore.signals import noise
from amccore.streams import stream

SAMPLERS = [noise.tabulated_noise, noise.gamma_noise]


def reference(beta):
    return stats.gennorm(beta, scale=1 / stats.gennorm(beta).std())


def from_bits(beta, bits):
    values = np.empty((1, len(bits)), np.float32)
    noise._from_bits(np.array([beta]), bits[None], values)
    return values[0]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("beta", [0.7, 1, 1.5, 2, 5, 50, 5000])
def test_variance_and_kurtosis_follow_beta(sampler, beta):
    x = sampler(stream("test", beta), np.full(100, beta), 20_000).astype(float)
    kurtosis = special.gamma(5 / beta) * special.gamma(1 / beta) / special.gamma(3 / beta) ** 2
    assert abs(x.mean()) < 0.003
    assert x.var() == pytest.approx(1, abs=0.01)
    assert np.mean(x**4) / x.var() ** 2 == pytest.approx(kurtosis, rel=0.03)


@pytest.mark.parametrize("beta", [0.1, 0.5, 1, 2, 5, 20])
def test_the_table_keeps_the_distribution_function_everywhere(beta):
    bits = np.arange(0, 2**32, 4099, dtype=np.uint32)
    errors = np.abs(reference(beta).cdf(from_bits(beta, bits).astype(float)) - bits / 2**32)
    assert errors.max() < (2e-6 if beta >= 0.5 else 3e-5)


@pytest.mark.parametrize("beta", [0.5, 1, 2, 5])
def test_the_tails_are_exact_to_the_last_bit_pattern(beta):
    bits = np.array([0, 1, 100, 2**20, 2**32 - 2**20, 2**32 - 1], np.uint32)
    expected = reference(beta).ppf((bits + 0.5) / 2**32)
    np.testing.assert_allclose(from_bits(beta, bits), expected, rtol=1e-5)


@pytest.mark.parametrize("beta", [1, 2, 5])
def test_rare_values_are_as_frequent_as_they_should_be(beta):
    x = np.abs(noise.tabulated_noise(stream("tails"), np.full(100, beta), 100_000))
    for share in (1e-2, 1e-3, 1e-4, 1e-5):
        expected = share * x.size
        assert abs(np.sum(x > reference(beta).isf(share / 2)) - expected) < 4 * expected**0.5


@pytest.mark.parametrize("beta", [0.001, 0.01, 1e6])
def test_extreme_shapes_give_finite_noise(beta):
    assert np.isfinite(noise.tabulated_noise(stream("x"), np.full(2, beta), 10_000)).all()


@pytest.mark.parametrize("beta", [0.5, 2, 5, 5000])
def test_share_above_inverts_the_quantile(beta):
    shares = np.array([0.5, 0.4, 0.1, 1e-3, 1e-9])
    found = noise.survival_function(beta, noise.quantile(beta, 1 - shares))
    np.testing.assert_allclose(found, shares, rtol=1e-5)


@pytest.mark.parametrize("length", [1, 3001, 70_001])
def test_a_frames_noise_ignores_the_betas_of_the_others(length):
    betas = np.resize([5, 0.7, 2, 2, 1], 15)
    mixed = noise.tabulated_noise(stream("x"), betas, length)
    for beta in set(betas):
        alone = noise.tabulated_noise(stream("x"), np.full(15, beta), length)
        np.testing.assert_array_equal(mixed[betas == beta], alone[betas == beta])
