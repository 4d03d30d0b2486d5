"""Judging a criterion in a zone. No verdict is given that chance or unmapped ground could overturn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot, inf, isnan, nan
from typing import Literal

from greenup.core.legend import Legend
from greenup.measuring.criteria import Criterion
from greenup.measuring.estimates import Interval, Strata
from greenup.measuring.patches import Sparse

Outcome = Literal["pass", "fail", "inconclusive"]
M2_PER_HECTARE = 10_000
ROUNDING = 1e-9
MORE_POINTS = (10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000)


@dataclass(frozen=True)
class Evidence:
    """What is known of one zone, less its exempt areas, on one date."""

    strata: Strata
    unmapped_m2: float
    legend: Legend
    unknown: Sequence[int]  # classes that count as unmapped

    def _ids(self, criterion: Criterion) -> tuple[list[int], list[int], list[int]]:
        """The classes that count for the criterion, against it, and that could do either."""
        named = {*criterion.classes, *criterion.exclude}
        rest = [index for index, name in enumerate(self.legend.names) if name not in named]
        wanted = [self.legend.names.index(name) for name in criterion.classes]
        return (
            wanted,
            [i for i in rest if i not in self.unknown],
            [i for i in rest if i in self.unknown],
        )

    def hectares(self, criterion: Criterion) -> Interval:
        wanted, _, unknown = self._ids(criterion)
        least, most = (
            self.strata.area(ids, criterion.confidence) for ids in (wanted, wanted + unknown)
        )
        bounds = (
            least.value,
            least.value,
            most.value + self.unmapped_m2,
            least.low,
            most.high + self.unmapped_m2,
        )
        return Interval(*(area / M2_PER_HECTARE for area in bounds))

    def share(self, criterion: Criterion) -> Interval:
        wanted, other, unknown = self._ids(criterion)
        least, most, least_other, most_other = (
            self.strata.area(ids, criterion.confidence)
            for ids in (wanted, wanted + unknown, other, other + unknown)
        )

        def part(own: float, rest: float, if_empty: float) -> float:
            return own / (own + rest) if own + rest > 0 else if_empty

        return Interval(
            value=part(least.value, least_other.value, nan),
            floor=part(least.value, most_other.value + self.unmapped_m2, 0),
            ceiling=part(most.value + self.unmapped_m2, least_other.value, 1),
            low=part(least.low, most_other.high + self.unmapped_m2, 0),
            high=part(most.high + self.unmapped_m2, least_other.low, 1),
        )

    def with_more(self, points: int) -> "Evidence":
        return replace(self, strata=self.strata.with_more(points))


@dataclass(frozen=True)
class Verdict:
    date: str
    zone: str
    criterion: Criterion
    interval: Interval
    verdict: Outcome
    basis: Literal["map", "checked"]
    points: int = 0
    # Why it is inconclusive: the unmapped part, too few points, or a value at the very threshold.
    doubt: Literal["unmapped", "points", "close"] | None = None
    more_points: int | None = None  # about how many would settle it

    @property
    def value(self) -> float:
        return self.interval.value


def ratio(own: Interval, reference: Interval) -> Interval:
    """The bounds are the ratios t at which the test of `own − t · reference` just turns."""

    def turning(top: float, top_margin: float, base: float, base_margin: float, sign: int) -> float:
        def clear(t: float) -> bool:
            return sign * (top - t * base) > hypot(top_margin, t * base_margin)

        low, high = 0.0, 1e6
        if sign < 0 and not clear(high):
            return inf
        for _ in range(64):
            middle = (low + high) / 2
            low, high = (middle, high) if clear(middle) == (sign > 0) else (low, middle)
        return low

    return Interval(
        value=own.value / reference.value if reference.value else nan,
        floor=turning(own.floor, 0, reference.ceiling, 0, 1),
        ceiling=turning(own.ceiling, 0, reference.floor, 0, -1),
        low=turning(
            own.floor, own.floor - own.low, reference.ceiling, reference.high - reference.ceiling, 1
        ),
        high=turning(
            own.ceiling,
            own.high - own.ceiling,
            reference.floor,
            reference.floor - reference.low,
            -1,
        ),
    )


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


def judge(
    date: str, zone: str, criterion: Criterion, own: Evidence, reference: Evidence | None
) -> Verdict:
    def measure(own: Evidence, reference: Evidence | None) -> tuple[Interval, Outcome]:
        found = own.hectares(criterion) if criterion.measure == "hectares" else own.share(criterion)
        if reference:
            found = ratio(found, reference.share(criterion))
        return found, outcome(criterion, found.value, found.low, found.high)

    found, result = measure(own, reference)
    basis: Literal["map", "checked"] = "map" if own.strata.counts is None else "checked"
    verdict = Verdict(date, zone, criterion, found, result, basis, own.strata.points)
    if result != "inconclusive":
        return verdict
    if outcome(criterion, found.value, found.floor, found.ceiling) == "inconclusive":
        return replace(verdict, doubt="unmapped")
    for points in MORE_POINTS:
        _, result = measure(own.with_more(points), reference and reference.with_more(points))
        if result != "inconclusive":
            return replace(verdict, doubt="points", more_points=points * (2 if reference else 1))
    return replace(verdict, doubt="close")


def judge_patches(date: str, zone: str, criterion: Criterion, sparse: Sparse) -> Verdict:
    found = sparse.share if criterion.measure == "sparse_share" else sparse.largest_m2
    result = outcome(criterion, found.value, found.low, found.high)
    return Verdict(
        date,
        zone,
        criterion,
        found,
        result,
        "map",
        doubt="unmapped" if result == "inconclusive" else None,
    )
