"""By simulation: verdicts are seldom false, although seeds are added until there is one."""

import numpy as np
import pytest
from scipy import stats

from study.analysis.verdicts import Pairs, judge

LOOKS, MARGIN, FRAMES, TRIES = (3, 6, 12, 24), 0.01, 2000, 1000
CHANCE = 0.25


def pairs(differences, **more):
    values = {seed: (0.8 + each, 0.8) for seed, each in enumerate(differences)}
    return Pairs(values, lambda seeds: FRAMES, **more)


def trained(rng, gaps, spread, collapse=0.0):
    """Accuracies of shape (tries, 1 + arms, seeds), with the baseline first.

    Seeds differ, and so does each network by `spread`. All arms collapse equally often.
    """
    shape = (TRIES, 1 + len(gaps), LOOKS[-1])
    truth = rng.normal(0.97, 0.002, (TRIES, 1, LOOKS[-1])) + np.array([0, *gaps])[:, None]
    truth = np.where(rng.random(shape) < collapse, CHANCE, rng.normal(truth, spread))
    return rng.binomial(FRAMES, truth.clip(0, 1)) / FRAMES


def sequential(accuracies):
    """Give each arm the seeds that the rule asks for, as a study does."""
    counts = np.full(len(accuracies), LOOKS[0])
    while True:
        guessing = [
            set(np.flatnonzero(row[:n] < 0.3).tolist())
            for row, n in zip(accuracies, counts, strict=True)
        ]
        family = [
            Pairs(
                dict(enumerate(zip(row[:n].tolist(), accuracies[0].tolist(), strict=False))),
                lambda seeds: FRAMES,
                guessing=(own, guessing[0]),
            )
            for row, n, own in zip(accuracies[1:], counts[1:], guessing[1:], strict=True)
        ]
        found = judge(family, MARGIN, LOOKS)
        if not any(wanted := [each.next_look for each in found]):
            return found
        counts = np.maximum(counts, [max(wanted), *wanted])


def rate(tries, *verdicts):
    """How often any comparison of a study has one of these verdicts."""
    return np.mean([any(each.verdict in verdicts for each in sequential(one)) for one in tries])


CASES = [(1, 0.002, 0), (1, 0.01, 0), (4, 0.002, 0), (4, 0.005, 0.05), (1, 0.002, 0.1)]


@pytest.mark.parametrize(("arms", "spread", "collapse"), CASES)
def test_equal_arms_are_seldom_called_different(arms, spread, collapse):
    tries = trained(np.random.default_rng(0), [0] * arms, spread, collapse)
    assert rate(tries, "better", "worse") <= 0.05


@pytest.mark.parametrize(("arms", "spread", "collapse"), CASES)
def test_arms_a_margin_apart_are_seldom_called_equivalent(arms, spread, collapse):
    tries = trained(np.random.default_rng(1), [-MARGIN] * arms, spread, collapse)
    assert rate(tries, "equivalent") <= 0.05


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_an_arm_with_a_seed_that_has_collapsed_is_not_called_equivalent(seed):
    tries = trained(np.random.default_rng(4), [0], 0.003)[:200]
    tries[:, 1, seed] = CHANCE
    found = [sequential(one)[0] for one in tries]
    assert {each.verdict for each in found if each.seeds > seed} == {"unresolved"}


@pytest.mark.parametrize(("gap", "verdict"), [(0, "equivalent"), (-0.02, "worse")])
def test_the_true_verdict_is_found_on_fewer_than_the_most_seeds(gap, verdict):
    found = [sequential(one)[0] for one in trained(np.random.default_rng(2), [gap], 0.003)[:300]]
    assert np.mean([each.verdict == verdict for each in found]) > 0.95
    assert np.mean([each.seeds for each in found]) < 14


def test_the_interval_is_that_of_the_look_that_ended_it():
    differences = np.random.default_rng(3).normal(0.03, 0.01, 24)
    found, _ = judge([pairs(differences)] * 2, MARGIN, LOOKS)
    expected = stats.ttest_1samp(differences[: found.seeds], 0).confidence_interval(1 - 0.05 / 8)
    assert (found.verdict, found.seeds < 24, found.next_look) == ("better", True, 0)
    assert (found.difference.low, found.difference.high) == pytest.approx(expected)


def test_no_verdict_is_given_between_looks():
    (found,) = judge([pairs([0.3, 0.301])], MARGIN, LOOKS)
    assert (found.verdict, found.next_look, found.difference.low > 0) == ("unresolved", 3, True)


def test_a_later_collapse_opens_a_comparison_again():
    (before,) = judge([pairs([0, 0, 0])], MARGIN, LOOKS)
    (after,) = judge([pairs([0, 0, 0], guessing=(set(), {4}))], MARGIN, LOOKS)
    assert (before.verdict, after.verdict, after.next_look) == ("equivalent", "unresolved", 6)


@pytest.mark.parametrize("looks", [(4,), (4, 8)])
@pytest.mark.parametrize("failed", [({3}, set()), (set(), {3})])
def test_a_side_that_lost_a_seed_is_never_equivalent(looks, failed):
    (found,) = judge([pairs([0, 1e-4, -1e-4], failed=failed)], MARGIN, looks)
    assert (found.verdict, found.seeds_needed, found.next_look) == ("unresolved", None, 0)


def test_no_seeds_are_promised_for_a_verdict_that_a_failure_rules_out():
    ahead, behind = ([0.02 * side, 0.01 * side, -0.01 * side] for side in (1, -1))
    found = [judge([pairs(each, failed=({3}, set()))], MARGIN, (4,))[0] for each in (ahead, behind)]
    assert [each.seeds_needed is None for each in found] == [True, False]


def test_a_sure_difference_within_the_margin_is_equivalent():
    (found,) = judge([pairs([0.003, 0.0031, 0.0029])], MARGIN, (3,))
    assert (found.verdict, found.p_adjusted < 0.001) == ("equivalent", True)


@pytest.mark.parametrize(
    ("gap", "verdict"), [(0, "equivalent"), (0.004, "equivalent"), (0.008, "better")]
)
def test_the_seeds_needed_are_the_fewest_that_give_a_verdict(gap, verdict):
    def with_seeds(count):
        return judge([pairs(gap + 0.02 * stats.zscore(np.arange(count), ddof=1))], MARGIN, (99,))[0]

    needed = with_seeds(4).seeds_needed
    assert [with_seeds(n).verdict for n in (needed - 1, needed)] == ["unresolved", verdict]
