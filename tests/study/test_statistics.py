"""By simulation: intervals cover, and equal things are seldom called different."""

import numpy as np
import pytest
from scipy import stats

from study.analysis.importance import importances
from study.analysis.statistics import bounded_mean, holm, mean_accuracy, paired_difference, snr_for

TRIES = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize(("truth", "spread"), [(0.8, 0.03), (0.5, 0), (0.95, 0.005), (0.9982, 0)])
def test_intervals_cover(rng, seeds, truth, spread):
    """In the last case a seed has one or two errors, too few for Student's t alone."""
    accuracies = rng.binomial(800, rng.normal(truth, spread, (TRIES, seeds))) / 800
    found = [mean_accuracy(row, 800) for row in accuracies]
    assert np.mean([each.low <= truth <= each.high for each in found]) > 0.935
    assert all(0 <= each.low < each.high <= 1 for each in found)


def test_intervals_and_tests_are_students(rng):
    first, second = rng.uniform(0.6, 0.7, (2, 5))
    ours, theirs = paired_difference(first, second, 100), stats.ttest_rel(first, second)
    assert (ours.low, ours.high, ours.p_value) == pytest.approx(
        (*theirs.confidence_interval(), theirs.pvalue)
    )
    mean = mean_accuracy(first, 100)
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())


def test_agreeing_seeds_get_wilsons_interval_and_one_seed_none():
    found, wilson = (
        mean_accuracy([1, 1, 1], 100),
        stats.binomtest(300, 300).proportion_ci(method="wilson"),
    )
    assert (found.low, found.high) == pytest.approx(wilson)
    assert mean_accuracy([0.9], 100).low is None
    assert paired_difference([0.9], [0.1], 100).p_value is None


def test_seeds_that_tie_by_luck_get_an_interval_over_seeds():
    tied, nearly = mean_accuracy([0.8, 0.8], 400), mean_accuracy([0.78, 0.82], 400)
    assert tied.high - 0.8 == pytest.approx(stats.t(1).ppf(0.975) * (0.8 * 0.2 / 800) ** 0.5)
    assert (tied.over, nearly.over, mean_accuracy([1, 1], 400).over) == ("seeds", "seeds", "frames")


@pytest.mark.parametrize("seeds", [2, 3, 6])
@pytest.mark.parametrize(("against", "scatter"), [(0, 0), (5, 0), (0, 1), (20, 1)])
def test_ties_are_rare_under_a_difference_at_the_end_of_their_interval(
    rng, seeds, against, scatter
):
    """One side wins `against` frames, and the other more; `scatter` is that of their lead over seeds."""
    lead = 1000 * paired_difference([0.8] * seeds, [0.8] * seeds, 1000).high
    leads = rng.exponential(lead, (20_000, seeds)) if scatter else np.full((20_000, seeds), lead)
    ties = rng.poisson(leads + against) == rng.poisson(against, leads.shape)
    assert ties.all(1).mean() < 0.028


def test_differences_that_agree_by_chance_prove_nothing():
    assert paired_difference([0.9, 0.8, 0.7], [0.9, 0.8, 0.7], 100).p_value == 1
    assert paired_difference([0.91, 0.81, 0.71], [0.9, 0.8, 0.7], 100).p_value > 0.5
    assert paired_difference([1, 1, 1], [0.25, 0.25, 0.25], 100).p_value < 0.01


@pytest.mark.parametrize(("seeds", "frames"), [(2, 20), (3, 50), (3, 1600), (5, 1600)])
def test_of_several_equal_methods_one_is_seldom_called_different(rng, seeds, frames):
    shared = rng.normal(0.8, 0.02, (TRIES, 1, seeds)) + rng.normal(0, 0.01, (TRIES, 5, seeds))
    called = [
        min(holm([paired_difference(each, baseline, frames).p_value for each in others])) < 0.05
        for baseline, *others in rng.binomial(frames, shared) / frames
    ]
    assert np.mean(called) < 0.06


def test_a_level_is_never_extrapolated():
    assert snr_for(0.9, [0, 2], [0.7, 0.89]) is None
    assert snr_for(0.9, [0, 2], [0.95, 1]) == 0
    assert snr_for(0.9, [0, np.inf], [0.5, 1]) is None


def test_importance_needs_more_than_noise_and_finds_an_effect(rng):
    def found(effect):
        values = {name: rng.random(20) for name in "abc"} | {"d": rng.choice(list("xyz"), 20)}
        arms = np.repeat(["one", "two"], 10)
        objective = effect * values["b"] + rng.normal(size=20) + 100 * (arms == "one")
        return [
            each.parameter for each in importances(values, objective, arms) if each.beats_chance
        ]

    assert np.mean([bool(found(0)) for _ in range(200)]) < 0.08
    assert np.mean([found(12)[:1] == ["b"] for _ in range(40)]) > 0.85


@pytest.mark.parametrize("arms", [1, 4])
@pytest.mark.parametrize("trials", [2, 3, 4, 5, 6, 8, 11, 12, 20, 40])
@pytest.mark.parametrize("kind", ["range", "numbers", "words"])
def test_importance_finds_a_perfect_effect_or_is_silent(rng, kind, trials, arms):
    drawn = rng.random(trials) if kind == "range" else np.arange(trials) % 4
    values = {"a": np.tile(drawn.astype(str) if kind == "words" else drawn, arms)}
    names = np.repeat(np.arange(arms), trials)
    perfect = [each.beats_chance for each in importances(values, np.tile(drawn, arms), names)]
    said = importances(values, np.tile(rng.normal(size=trials), arms), names)
    assert perfect == [True] * len(said)
    if trials >= (8 if kind == "words" else 6) or trials <= 4:
        assert bool(said) == (trials > 4)


def test_luck_that_arms_share_is_no_importance(rng):
    def found():
        values = {"a": np.tile(rng.random(12), 4)}
        objective = np.tile(rng.normal(size=12), 4)
        return importances(values, objective, np.repeat(list("wxyz"), 12))[0].beats_chance

    assert np.mean([found() for _ in range(600)]) < 0.07


@pytest.mark.parametrize(
    "values", [[0.1 + 0.2, 0.3, 0.3], [78.33333333333331, 78.33333333333333], [5.0]]
)
def test_seeds_that_agree_up_to_rounding_give_a_metric_no_interval(values):
    found = bounded_mean(values, -np.inf, np.inf)
    assert (found.mean, found.low, found.high) == (pytest.approx(values[0]), None, None)
