"""Judging a criterion in a zone. No verdict is given that the evidence leaves open."""

from dataclasses import dataclass, replace
from math import isnan
from typing import Literal

from greenup.accuracy.estimates import Interval
from greenup.measures.criteria import AnyCriterion
from greenup.measures.criterion import Criterion
from greenup.measures.layers import Layers, Region

Outcome = Literal["pass", "fail", "inconclusive"]
# Why a verdict is inconclusive. The report has a sentence for each.
Reason = Literal["unmapped", "model", "patches", "poor_map", "unanswered", "points", "close"]
ROUNDING = 1e-9
POOR_MAP = 0.2  # where more of the cover is wrong than this, the map's patches mean little
MOSTLY_MAPPED = 0.95
MORE_POINTS = (10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000)


@dataclass(frozen=True)
class Verdict:
    date: str
    zone: str
    criterion: AnyCriterion
    interval: Interval
    verdict: Outcome
    basis: Literal["map", "checked"] = "map"
    points: int = 0
    doubt: Reason | None = None
    more_points: int | None = None  # about how many would settle it

    @property
    def value(self) -> float:
        return self.interval.value

    @property
    def threshold(self) -> float:
        return self.criterion.threshold


def outcome(criterion: Criterion, value: float, low: float, high: float) -> Outcome:
    threshold = criterion.threshold
    slack = ROUNDING * max(threshold, 1)
    if isnan(value):
        return "inconclusive"
    if criterion.at_least is not None:
        passes, fails = low >= threshold - slack, high < threshold - slack
    else:
        passes, fails = high <= threshold + slack, low > threshold + slack
    return "pass" if passes else "fail" if fails else "inconclusive"


def judge(criterion: AnyCriterion, layers: Layers, region: Region) -> Verdict:
    found = criterion.evaluate(layers, region)
    result = outcome(criterion, found.value, found.low, found.high)
    verdict = Verdict(layers.map.date, region.zone, criterion, found, result)
    regions = [region, *(replace(region, zone=zone) for zone in criterion.references)]

    if rule := criterion.cell_rule:
        wrong = layers.disagreement(region, rule)
        if wrong and wrong.value > POOR_MAP:
            return replace(verdict, verdict="inconclusive", doubt="poor_map")
    elif all(one in layers.strata for one in regions):
        verdict = replace(verdict, basis="checked", points=layers.strata[region].points)
    if result != "inconclusive":
        return verdict

    has_gaps = any(_has_gaps(layers, one) for one in regions)
    if verdict.basis == "map":
        if layers.map.margins is None or isnan(found.value):
            return replace(verdict, doubt="unmapped")
        return replace(verdict, doubt="patches" if rule or has_gaps else "model")
    if outcome(criterion, found.value, found.floor, found.ceiling) == "inconclusive":
        is_answered = layers.checks and not (layers.checks.blank or layers.checks.cant_tell)
        return replace(verdict, doubt="unmapped" if is_answered else "unanswered")
    for points in MORE_POINTS:
        then = criterion.evaluate(replace(layers, more_points=points), region)
        if outcome(criterion, then.value, then.low, then.high) != "inconclusive":
            return replace(verdict, doubt="points", more_points=points * len(regions))
    return replace(verdict, doubt="close")


def _has_gaps(layers: Layers, region: Region) -> bool:
    mapped_m2 = layers.areas_m2[region].sum()
    return bool(mapped_m2 < MOSTLY_MAPPED * (mapped_m2 + layers.unmapped_m2[region]))
