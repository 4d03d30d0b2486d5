import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest, norm

from greenup.accuracy.estimates import Strata, confidence_in_round


def test_olofssons_worked_example():
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]], float)
    counts = np.pad(counts, ((0, 0), (0, 1)))  # none is blank
    strata = Strata(0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000]), np.arange(4), counts)

    def pairs(estimates):
        return np.array([(one.value, 1.96 * one.standard_error) for one in estimates])

    areas = [(21_158, 6_158), (11_686, 3_756), (285_770, 15_510), (581_386, 16_282)]
    users = [(0.880, 0.074), (0.733, 0.101), (0.927, 0.040), (0.963, 0.021)]
    producers = [(0.749, 0.213), (0.847, 0.254), (0.935, 0.034), (0.962, 0.018)]
    assert np.allclose(pairs(map(strata.area_estimate, range(4))), areas, rtol=0, atol=0.6)
    assert np.allclose(pairs(map(strata.users_accuracy, range(4))), users, rtol=0, atol=6e-4)
    assert np.allclose(
        pairs(map(strata.producers_accuracy, range(4))), producers, rtol=0, atol=6e-4
    )
    assert np.allclose(pairs([strata.overall_accuracy()]), [(0.9465, 0.0185)], rtol=0, atol=6e-5)


# Each stratum's weight, its true share of class 0, and its expected points.
DESIGNS = {
    "a stratum that seldom shows an error": ([0.9, 0.1], [0.98, 0.10], [50, 50]),
    "a nearly perfect map": ([0.6, 0.4], [0.997, 0.004], [50, 50]),
    "a poor map": ([0.5, 0.5], [0.7, 0.35], [100, 100]),
    "a rare class": ([0.02, 0.98], [0.8, 0.01], [50, 250]),
    "one stratum": ([1.0], [0.9], [80]),
    "a zone that few points fall in": ([0.7, 0.3], [0.9, 0.1], [9, 2]),
    "many zones together": ([0.05] * 20, [0.95, 0.05] * 10, [15] * 20),
}


def strata_of(weights, hits, points, number=None):
    counts = np.column_stack([hits, np.subtract(points, hits), np.zeros(len(hits))])
    return Strata(np.array(weights, float), np.arange(len(hits)) % 2, counts, round=number)


@pytest.mark.parametrize("number", [None, 1])
@pytest.mark.parametrize("name", DESIGNS)
def test_95_percent_intervals_cover_the_truth(name, number):
    random, (weights, shares, expected) = np.random.default_rng(0), DESIGNS[name]
    covered = []
    for _ in range(600):
        points = random.poisson(expected)  # a zone's share of a sample is a matter of chance
        found = strata_of(weights, random.binomial(points, shares), points, number).area([0])
        covered.append(found.low <= np.dot(weights, shares) <= found.high)
    assert np.mean(covered) >= 0.93


def test_one_stratum_has_wilsons_interval():
    found = strata_of([1], [31], [40], number=1).area([0], confidence=0.9)
    wilson = binomtest(31, 40).proportion_ci(1 - 2 * 0.07, "wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wilson))


def test_the_score_test_turns_at_the_bound():
    weights, hits, points = np.array([0.7, 0.3]), np.array([45, 6]), np.array([50, 30])
    found = strata_of(weights, hits, points, number=1).area([0], confidence=0.9)

    def shares(second):
        return np.array([(found.low - weights[1] * second) / weights[0], second])

    def surprise(second):
        return -(hits @ np.log(shares(second)) + (points - hits) @ np.log(1 - shares(second)))

    likeliest = shares(minimize_scalar(surprise, bounds=(0.01, 0.5)).x)
    error = np.sqrt(weights**2 @ (likeliest * (1 - likeliest) / points))
    assert (found.value - found.low) / error == pytest.approx(norm.ppf(0.93), abs=1e-3)


def test_all_rounds_together_risk_no_more_than_is_stated():
    assert sum(1 - confidence_in_round(0.9, k) for k in range(1, 40)) == pytest.approx(0.1)


def false_passes(design, rounds, spend):
    """A zone at the very threshold, whose points are doubled until it passes."""
    random, (weights, shares, first) = np.random.default_rng(1), design
    trials, passes = 400, 0
    for _ in range(trials):
        hits = points = np.zeros(len(first), int)
        for number in range(1, rounds + 1):
            added = np.maximum(points, first)
            hits, points = hits + random.binomial(added, shares), points + added
            found = strata_of(weights, hits, points, number if spend else None).area([0], 0.9)
            if found.low >= np.dot(weights, shares):
                passes += 1
                break
    return passes / trials


@pytest.mark.parametrize("name", DESIGNS)
def test_topping_up_keeps_false_passes_to_the_stated_rate(name):
    rate = false_passes(DESIGNS[name], rounds=5, spend=True)
    print(f"{name}: {rate:.1%} false passes")
    assert rate <= 0.12  # 10%, and the simulation's own error


def test_topping_up_without_spending_would_not():
    rate = false_passes(DESIGNS["a poor map"], rounds=5, spend=False)
    print(f"without spending: {rate:.1%} false passes")
    assert rate > 0.2


def test_blanks_and_unknown_answers_could_go_either_way():
    # Of ten points on 100 m²: six plants, one soil, one shadow and two blank.
    strata = Strata(np.array([100.0]), np.array([0]), np.array([[6.0, 1, 1, 2]]), unknown=(2,))
    found = strata.area([0])
    assert (found.value, found.floor, found.ceiling) == pytest.approx((75, 60, 90))
    assert found.low == pytest.approx(100 * binomtest(6, 10).proportion_ci(method="wilson").low)
    assert strata.area([0, 2]).ceiling == found.ceiling
    assert strata.points == 8


def test_disagreement_is_about_the_named_classes_on_known_ground():
    counts = np.array([[8.0, 2, 0, 0, 0], [1, 4, 5, 0, 0], [9, 0, 0, 0, 0]])
    strata = Strata(np.array([60.0, 40, 500]), np.array([0, 1, 3]), counts, unknown=(3,))
    assert strata.disagreement([0]).value == pytest.approx(0.6 * 0.2 + 0.4 * 0.1)


def test_more_points_are_judged_as_another_round():
    more = strata_of([1], [30], [40], number=1).with_more(360)
    assert more.area([0]) == strata_of([1], [300], [400], number=2).area([0])
