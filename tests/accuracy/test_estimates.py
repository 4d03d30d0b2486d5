import numpy as np
import pytest
from making import LEGEND

from greenup.accuracy.estimates import Strata
from greenup.measures.criteria import Criterion
from greenup.measures.verdicts import Evidence, judge, ratio


def test_olofssons_worked_example():
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]], float)
    strata = Strata(0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000]), np.arange(4), counts)

    def pairs(estimates):
        return np.array([(one.value, 1.96 * one.standard_error) for one in estimates])

    areas = [(21_158, 6_158), (11_686, 3_756), (285_770, 15_510), (581_386, 16_282)]
    users = [(0.880, 0.074), (0.733, 0.101), (0.927, 0.040), (0.963, 0.021)]
    producers = [(0.749, 0.213), (0.847, 0.254), (0.935, 0.034), (0.962, 0.018)]
    assert np.allclose(pairs(strata.area([k]) for k in range(4)), areas, rtol=0, atol=0.6)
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


def drawn(design, random):
    weights, shares, points = map(np.array, design)
    points = random.poisson(
        points
    )  # a zone's share of a site-wide sample is itself a matter of chance
    hits = random.binomial(points, shares)
    return Strata(
        weights,
        np.arange(len(weights)) % 2,
        np.column_stack([hits, points - hits, 0 * hits]).astype(float),
    )


@pytest.mark.parametrize("name", DESIGNS)
def test_95_percent_intervals_cover_the_truth(name):
    random, truth = np.random.default_rng(0), np.dot(*DESIGNS[name][:2])
    estimates = [drawn(DESIGNS[name], random).area([0]) for _ in range(2000)]
    assert np.mean([one.low <= truth <= one.high for one in estimates]) >= 0.93


def evidence(strata, unmapped=0):
    return Evidence(strata, unmapped, LEGEND, ())


@pytest.mark.parametrize("name", list(DESIGNS)[:3])
def test_zone_just_short_of_its_reference_seldom_passes(name):
    random, design, other = np.random.default_rng(1), DESIGNS[name], DESIGNS["a nearly perfect map"]
    true_ratio = np.dot(*design[:2]) / np.dot(*other[:2])
    rule = Criterion(
        name="r",
        measure="ratio_to_reference",
        classes=["plants"],
        reference_zone="R",
        at_least=true_ratio,
    )
    shares = [
        [evidence(drawn(d, random)).share(rule) for d in (design, other)] for _ in range(1000)
    ]
    assert np.mean([ratio(*pair).low >= true_ratio for pair in shares]) <= 0.12


def test_the_points_that_it_asks_for_settle_it():
    rule = Criterion(name="cover", measure="share", classes=["plants"], at_least=0.7)

    def verdict(points):
        strata = Strata(np.array([1.0]), np.array([0]), np.array([[0.75, 0.25, 0]]) * points)
        return judge("", "", rule, evidence(strata), None)

    first = verdict(40)
    assert (first.verdict, first.doubt) == ("inconclusive", "points")
    assert verdict(40 + first.more_points).verdict == "pass"
    assert verdict(40 + first.more_points // 2).verdict == "inconclusive"
