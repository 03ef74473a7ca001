from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from amccore import Signal, generate
from amccore.models.likelihood import PointLikelihood, VectorLikelihood
from amccore.signals.modulation import MODULATIONS

PAPER = {"modulations": list(MODULATIONS)[:8], "symbols": 1000}
LEVELS = (-7, -4, -1, 2)
REFERENCE = {2: (64.5, 81.7, 92.3, 96.5), 1: (96.4, 99.4, 100, 100), 5: (87.7, 94.6, 98.9, 100)}


def percent_right(likelihood, signal, count):
    frames = generate(signal, count)
    return 100 * np.mean(likelihood(frames.iq, frames.channels).argmax(1) == frames.labels)


@pytest.mark.parametrize("beta", REFERENCE)
def test_it_matches_the_reference_values(beta):
    """The values are of a prior in steps of 0.1 dB that include both ends.

    Within the range a continuous prior gives the same. At its very end it gives less, since there
    the true class has only half of the SNRs that would explain its frame.
    """
    stepped = {"values": np.linspace(-7, 5, 121).tolist()}
    for prior, first in ((stepped, 0), ({"min": -7, "max": 5}, 1)):
        likelihood = PointLikelihood(Signal(**PAPER, ebn0_db=prior, beta=beta))
        found = [
            percent_right(likelihood, Signal(**PAPER, ebn0_db=db, beta=beta), 400)
            for db in LEVELS[first:]
        ]
        assert found == pytest.approx(REFERENCE[beta][first:], abs=1.8)


def test_the_histogram_decides_as_the_exact_densities_do():
    names, levels, betas = ["qpsk", "8psk", "16qam", "64qam"], [2, 8], [1, 5]
    signal = Signal(
        modulations=names, symbols=100, snr_db={"values": levels}, beta={"values": betas}
    )
    frames = generate(signal, 60)
    exact = []
    for name in names:
        errors, cases = frames.iq[:, 0, :, None] - MODULATIONS[name].points, []
        for level, beta in product(levels, betas):
            rail = stats.gennorm(
                beta, scale=(10 ** (-level / 10) / 2) ** 0.5 / stats.gennorm(beta).std()
            )
            densities = rail.logpdf(errors.real) + rail.logpdf(errors.imag)
            cases.append(special.logsumexp(densities, 2, b=1 / errors.shape[2]).sum(1))
        exact.append(special.logsumexp(cases, 0))
    decided = PointLikelihood(signal)(frames.iq, frames.channels).argmax(1)
    assert np.mean(decided == np.argmax(exact, 0)) > 0.97


def test_mimo_likelihoods_equal_the_sum_over_all_symbol_vectors():
    names, levels = ["bpsk", "qpsk", "16qam"], [-4, 3]
    link = {"symbols": 8, "tx": 2, "rx": 3, "samples_per_symbol": 4}
    signal = Signal(modulations=names, ebn0_db={"values": levels}, **link)
    frames = generate(signal, 4)
    exact = np.empty((12, 3))
    for (n, iq), (label, name) in product(enumerate(frames.iq), enumerate(names)):
        means = np.array(list(product(MODULATIONS[name].points, repeat=2))) @ frames.channels[n].T
        squares = (np.abs(iq.reshape(3, 4, 4) - means[:, :, None, None]) ** 2).sum((1, 3))
        exact[n, label] = special.logsumexp(
            [
                special.logsumexp(-squares / power, 0, b=1 / len(means)).sum()
                - iq.size * np.log(power)
                for power in signal.noise_power(name, np.array(levels))
            ]
        )
    np.testing.assert_allclose(
        VectorLikelihood(signal)(frames.iq, frames.channels), exact, atol=1e-2
    )


@pytest.mark.parametrize("snr_db", [40, float("inf"), {"min": 25, "max": 30}])
def test_it_is_never_wrong_on_clear_frames(snr_db):
    single = Signal(**PAPER, snr_db=snr_db)
    assert percent_right(PointLikelihood(single), single, 10) == 100
    mimo = Signal(
        modulations=["bpsk", "qpsk", "8psk", "16qam"], symbols=64, tx=2, rx=4, snr_db=snr_db
    )
    assert percent_right(VectorLikelihood(mimo), mimo, 10) == 100
