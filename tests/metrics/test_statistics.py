import numpy as np
import pytest
from scipy import stats

from lightning_vqa.metrics.statistics import interval, p_above_zero, paired_difference

TRIALS = 400


def groups_of_unequal_sizes(rng, count):
    return np.arange(count).repeat(np.ceil(rng.lognormal(1.5, 1, count)).astype(int))


def draw_scores(rng, groups, mean, correlation, fractional=False):
    """Each group has an accuracy of its own, around `mean`."""
    spread = 1 / correlation - 1
    accuracies = rng.beta(mean * spread, (1 - mean) * spread, groups.max() + 1)[groups]
    marks = 3 if fractional else 1
    return rng.binomial(marks, accuracies) / marks


@pytest.mark.parametrize("count", [1, 2, 5, 30, 300])
@pytest.mark.parametrize(
    ("mean", "correlation", "fractional"), [(0.5, 0.3, False), (0.9, 0.8, False), (0.7, 0.1, True)]
)
def test_intervals_cover_the_truth(count, mean, correlation, fractional):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        groups = groups_of_unequal_sizes(rng, count)
        low, high = interval(draw_scores(rng, groups, mean, correlation, fractional), groups)
        covered += low <= mean <= high
    assert covered / TRIALS >= 0.93


def test_one_group_says_next_to_nothing():
    low, high = interval(np.array([1, 1, 1, 1, 0.0]), np.zeros(5))
    assert low < 0.05 and high > 0.99


@pytest.mark.parametrize("right", [0, 3, 10])
def test_independent_questions_get_the_exact_binomial_interval(right):
    expected = stats.binomtest(right, 10).proportion_ci()
    assert interval((np.arange(10) < right).astype(float), np.arange(10)) == pytest.approx(tuple(expected))


def test_groups_that_do_not_matter_cost_little():
    scores = (np.random.default_rng(0).random(3000) < 0.5).astype(float)
    low, high = interval(scores, np.arange(3000) // 10)
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / 3000**0.5, rel=0.1)


def test_repeating_a_groups_questions_adds_no_certainty():
    scores, groups = (np.random.default_rng(0).random(400) < 0.5).astype(float), np.arange(400)
    assert interval(scores.repeat(5), groups.repeat(5)) == pytest.approx(interval(scores, groups))
    assert p_above_zero(scores.repeat(5) - 0.4, groups.repeat(5)) == pytest.approx(p_above_zero(scores - 0.4, groups))


@pytest.mark.parametrize("correlation", [0.05, 0.5, 0.99])
def test_tests_hold_their_level_with_thirty_groups(correlation):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(TRIALS):
        groups = groups_of_unequal_sizes(rng, 30)
        first, second = (draw_scores(rng, groups, 0.25, correlation) for _ in range(2))
        p_values.append([p_above_zero(first - 0.25, groups), paired_difference(first, second, groups).p_value])
    assert ((np.array(p_values) < 0.05).mean(0) <= 0.06).all()


def test_pairing_finds_a_gain_that_the_two_intervals_hide():
    second, groups = (np.random.default_rng(0).random(600) < 0.5).astype(float), np.arange(600) // 2
    first = np.maximum(second, np.arange(600) % 15 == 0)
    assert interval(first, groups)[0] < interval(second, groups)[1]
    difference, low, high, p_value = paired_difference(first, second, groups)
    assert 0 < low < difference == pytest.approx(first.mean() - second.mean())
    assert p_value < 0.001
    assert paired_difference(second, first, groups) == pytest.approx((-difference, -high, -low, p_value))


def test_a_clean_sweep_of_few_groups_is_the_sign_test():
    assert paired_difference(np.ones(50), np.zeros(50), np.arange(50) // 10).p_value == pytest.approx(2 / 2**5)
    assert paired_difference(np.ones(50), np.ones(50), np.arange(50)).p_value == 1
