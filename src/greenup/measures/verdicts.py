"""Judging a criterion in a zone. No verdict is given that chance or unmapped ground could overturn."""

from dataclasses import astuple, dataclass, replace
from math import hypot, inf, isnan, nan
from typing import Literal

from greenup.accuracy.estimates import Interval, Strata
from greenup.core.legend import Roles
from greenup.mapping.classmap import ClassMap
from greenup.measures.criteria import Criterion
from greenup.measures.patches import Sparse

Outcome = Literal["pass", "fail", "inconclusive"]
M2_PER_HECTARE = 10_000
ROUNDING = 1e-9
MORE_POINTS = (10, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000)


@dataclass(frozen=True)
class Evidence:
    """What is known of one zone, less its exempt areas, on one date."""

    strata: Strata
    unmapped_m2: float
    source: ClassMap

    @property
    def has_margins(self) -> bool:
        """Check points measure the map's errors here, and replace those measured elsewhere."""
        return self.source.margins is not None and self.strata.counts is None

    def _ids(self, criterion: Criterion) -> tuple[list[int], list[int], list[int]]:
        """The classes that count for the criterion, against it, and that could do either."""
        names, named = self.source.legend.names, {*criterion.classes, *criterion.exclude}
        rest = [index for index, name in enumerate(names) if name not in named]
        return (
            [names.index(name) for name in criterion.classes],
            [i for i in rest if i not in self.source.unknown],
            [i for i in rest if i in self.source.unknown],
        )

    def _area_m2(self, ids: list[int], unknown: list[int], confidence: float) -> Interval:
        least, most = (self.strata.area(some, confidence) for some in (ids, ids + unknown))
        less, more = 0.0, self.unmapped_m2
        if self.has_margins:
            mapped_m2 = float(self.strata.areas.sum())
            less = min(mapped_m2 * self.source.overstated(ids), least.value)
            more += min(mapped_m2 * self.source.understated(ids), mapped_m2 - most.value)
        return Interval(
            least.value, least.value - less, most.value + more, least.low - less, most.high + more
        )

    def hectares(self, criterion: Criterion) -> Interval:
        wanted, _, unknown = self._ids(criterion)
        area = self._area_m2(wanted, unknown, criterion.confidence)
        return Interval(*(m2 / M2_PER_HECTARE for m2 in astuple(area)))

    def share(self, criterion: Criterion) -> Interval:
        wanted, other, unknown = self._ids(criterion)
        own, rest = (self._area_m2(ids, unknown, criterion.confidence) for ids in (wanted, other))

        def part(own_m2: float, rest_m2: float, if_empty: float) -> float:
            return own_m2 / (own_m2 + rest_m2) if own_m2 + rest_m2 > 0 else if_empty

        return Interval(
            value=part(own.value, rest.value, nan),
            floor=part(own.floor, rest.ceiling, 0),
            ceiling=part(own.ceiling, rest.floor, 1),
            low=part(own.low, rest.high, 0),
            high=part(own.high, rest.low, 1),
        )

    def at_its_word(self) -> "Evidence":
        """As if the model had no doubt and made no error."""
        sure = replace(self.source.legend, roles=Roles())
        areas = self.strata.areas.copy()
        unsure_m2 = areas[self.source.unknown].sum()
        areas[self.source.unknown] = 0
        areas *= 1 + unsure_m2 / max(areas.sum(), ROUNDING)
        source = replace(self.source, legend=sure, margins=None)
        return Evidence(Strata.unchecked(areas), self.unmapped_m2, source)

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
    # Why it is inconclusive: the unmapped part, the model's doubt and error, too few points, or a
    # value at the very threshold.
    doubt: Literal["unmapped", "model", "patches", "points", "close"] | None = None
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
    if own.has_margins:
        _, if_right = measure(own.at_its_word(), reference and reference.at_its_word())
        return replace(verdict, doubt="unmapped" if if_right == "inconclusive" else "model")
    if outcome(criterion, found.value, found.floor, found.ceiling) == "inconclusive":
        return replace(verdict, doubt="unmapped")
    for points in MORE_POINTS:
        _, result = measure(own.with_more(points), reference and reference.with_more(points))
        if result != "inconclusive":
            return replace(verdict, doubt="points", more_points=points * (2 if reference else 1))
    return replace(verdict, doubt="close")


def judge_patches(source: ClassMap, zone: str, criterion: Criterion, sparse: Sparse) -> Verdict:
    found = sparse.share if criterion.measure == "sparse_share" else sparse.largest_m2
    result = outcome(criterion, found.value, found.low, found.high)
    verdict = Verdict(source.date, zone, criterion, found, result, "map")
    if result != "inconclusive":
        return verdict
    return replace(verdict, doubt="patches" if source.margins else "unmapped")
