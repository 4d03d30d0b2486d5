"""Areas and accuracy from check points, after Olofsson et al. 2014.

A stratum is one map class within one part of the site, either near a class edge or away from one.
Its area is known from the map, and its points are a simple random sample of it, also when it is
cut down to a zone. So each zone is estimated from its own points alone, and borrows no error rates
from elsewhere.

The usual standard error is zero for a stratum whose points show no error, and its intervals then
miss the truth far too often. Points drawn in rounds get the score test's interval instead. Others,
which have few strata, combine each stratum's Wilson bounds.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
TWO_SIDED_95 = 0.975
FIRST_ROUND_RISK = 0.7  # its share of 1 - confidence; each later round spends half of what is left


@dataclass(frozen=True)
class Interval:
    """`floor` and `ceiling` allow for what is not known; `low` and `high` for sampling as well."""

    value: float
    floor: float
    ceiling: float
    low: float
    high: float

    @classmethod
    def bounded(cls, value: float, floor: float, ceiling: float) -> Self:
        return cls(float(value), float(floor), float(ceiling), float(floor), float(ceiling))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    standard_error: float = 0

    def over(self, divisor: float) -> "Estimate":
        return Estimate(*(number / divisor for number in astuple(self)))


def confidence_in_round(confidence: float, number: int) -> float:
    """What one round's bounds must hold with, for those of all rounds to hold with `confidence`."""
    share = FIRST_ROUND_RISK if number == 1 else (1 - FIRST_ROUND_RISK) / 2 ** (number - 1)
    return 1 - max((1 - confidence) * share, 1e-15)


def _score_margin(areas: Values, hits: Values, points: Values, confidence: float) -> float:
    """How far below its estimate the area that `hits` stand for may lie, by the score test.

    The likeliest shares that add up to a smaller area follow from one Lagrange multiplier. Their
    shortfall is the multiplier times their variance, so the test turns where the multiplier times
    the shortfall reaches z². For one stratum this is Wilson's bound.
    """
    from scipy.optimize import brentq  # slow to load, and only check points need it

    z, shares, weights = NormalDist().inv_cdf(confidence), hits.clip(0) / points, areas / points
    if z <= 0 or not shares.any():
        return 0

    def shortfall(multiplier: float) -> float:
        pull = multiplier * weights
        root = np.sqrt(np.maximum((1 + pull) ** 2 - 4 * pull * shares, 0))
        return float(areas @ (shares - 2 * shares / (1 + pull + root)))

    def excess(log_multiplier: float) -> float:
        return np.exp(log_multiplier) * shortfall(np.exp(log_multiplier)) - z * z

    least = float(np.log(z / np.sqrt(areas @ weights)))  # a share's variance is under 1
    if excess(least + 30) < 0:
        return float(areas @ shares)
    return shortfall(np.exp(brentq(excess, least, least + 30, xtol=1e-9)))


def _wilson_margin(areas: Values, hits: Values, points: Values, confidence: float) -> float:
    """The same margin from each stratum's own bound. It grows with the number of strata."""
    z = NormalDist().inv_cdf(confidence)
    spread = z * np.sqrt(np.maximum(hits * (points - hits), 0) / points + z * z / 4)
    lower = (hits + z * z / 2 - spread) / (points + z * z)
    # With one to three hits Wilson's bound is too high (Brown, Cai and DasGupta 2001): use Poisson's.
    if (few := (hits > 0) & (hits <= 3)).any():
        from scipy.special import gammaincinv  # slow to load, and only check points need it

        lower[few] = np.minimum(lower[few], gammaincinv(hits[few], 1 - confidence) / points[few])
    return float(np.linalg.norm(areas * (hits / points - lower.clip(0))))


def _share(hits: Values, points: Values, otherwise: Mask) -> Values:
    return np.where(points > 0, hits / np.maximum(points, 1e-12), otherwise)


@dataclass(frozen=True)
class Strata:
    """The strata of one region. Without `counts`, the map is taken at its word."""

    areas: Values  # (strata,), in m²
    mapped: NDArray[np.int64]  # (strata,): the map's class
    counts: Values | None  # (strata, classes + 1): points by true class; last, blank or can't tell
    unknown: tuple[int, ...] = ()  # classes that stand for ground which could be anything
    round: int | None = None  # from 1; None for a sample that keeps nothing back for later rounds

    @classmethod
    def unchecked(cls, areas: Values) -> Self:
        return cls(areas, np.arange(len(areas)), None)

    @property
    def points(self) -> int:
        """Those that were answered with a class."""
        return 0 if self.counts is None else round(self.counts[:, :-1].sum())

    def area(self, ids: Sequence[int], confidence: float = TWO_SIDED_95) -> Interval:
        """The area that truly is one of these classes. Each bound holds with `confidence`.

        A point that is blank, "can't tell" or of an unknown class counts only for the ceiling.
        """
        as_mapped = np.isin(self.mapped, ids)
        if self.counts is None:
            area_m2 = self.areas[as_mapped].sum()
            return Interval.bounded(area_m2, area_m2, area_m2)
        doubtful = self._count([index for index in self.unknown if index not in ids])
        return self._interval(self._count(ids), doubtful, as_mapped, confidence)

    def area_estimate(self, index: int) -> Estimate | None:
        """A class's area at 95%, for a table in which unknown classes have rows of their own."""
        return self._class_area(index) if self.points else None

    def overall_accuracy(self) -> Estimate | None:
        if self.counts is None or not self.points:
            return None
        right = self.counts[np.arange(len(self.mapped)), self.mapped]
        return self._estimate(right, 0, np.ones(len(right), bool)).over(self.areas.sum())

    def users_accuracy(self, index: int) -> Estimate | None:
        """Of the ground mapped as this class, the share that is."""
        own = self._only(self.mapped == index)
        return own._class_area(index).over(own.areas.sum()) if own.points else None

    def producers_accuracy(self, index: int) -> Estimate | None:
        """Of the ground that is this class, the share mapped so."""
        if self.counts is None or not self.counts[:, index].any():
            return None
        found = self._only(self.mapped == index)._class_area(index)
        missed = self._only(self.mapped != index)._class_area(index)
        total = found.value + missed.value
        share = found.value / total
        error = np.hypot((1 - share) * found.standard_error, share * missed.standard_error) / total
        low = found.low / (found.low + missed.high or 1)
        high = found.high / (found.high + missed.low or 1)
        return Estimate(share, low, high, float(error))

    def disagreement(self, ids: Sequence[int]) -> Estimate:
        """The share of the ground that the map wrongly puts in these classes, or out of them.

        Ground mapped as an unknown class is left out. With no points it could be any share.
        """
        known = self._only(~np.isin(self.mapped, self.unknown))
        if known.counts is None or not known.points:
            return Estimate(0, 0, 1)
        doubtful = known._count(self.unknown)
        inside = known._count([index for index in ids if index not in self.unknown])
        outside = known.counts[:, :-1].sum(axis=1) - inside - doubtful
        wrong = np.where(np.isin(known.mapped, ids), outside, inside)
        return known._estimate(wrong, doubtful, np.zeros(len(wrong), bool)).over(known.areas.sum())

    def with_more(self, points: float) -> Self:
        """As after another round, whose points came out in the proportions seen so far."""
        if self.counts is None:
            return self
        seen = self.counts.sum(axis=1, keepdims=True)
        as_mapped = np.eye(self.counts.shape[1], dtype=bool)[self.mapped]
        spread = np.sqrt(self.areas) / max(np.sqrt(self.areas).sum(), 1e-12)
        added = points * spread[:, None] * _share(self.counts, seen, as_mapped)
        return replace(self, counts=self.counts + added, round=(self.round or 1) + 1)

    def _only(self, chosen: Mask) -> Self:
        counts = None if self.counts is None else self.counts[chosen]
        return replace(self, areas=self.areas[chosen], mapped=self.mapped[chosen], counts=counts)

    def _count(self, ids: Sequence[int]) -> Values:
        assert self.counts is not None
        return self.counts[:, list(ids)].sum(axis=1)

    def _class_area(self, index: int) -> Estimate:
        return self._estimate(self._count([index]), 0, self.mapped == index)

    def _estimate(self, hits: Values, doubtful: Values | float, as_mapped: Mask) -> Estimate:
        assert self.counts is not None
        found = self._interval(hits, doubtful, as_mapped, TWO_SIDED_95)
        answered = self.counts[:, :-1].sum(axis=1)
        shares = _share(hits, answered, as_mapped)
        variance = self.areas**2 @ (shares * (1 - shares) / np.maximum(answered - 1, 1))
        return Estimate(found.value, found.low, found.high, float(np.sqrt(variance)))

    def _interval(
        self, hits: Values, doubtful: Values | float, as_mapped: Mask, confidence: float
    ) -> Interval:
        """The area that `hits` stand for. `doubtful` answers may be hits too, as may any blank."""
        assert self.counts is not None
        points, undecided = self.counts.sum(axis=1), self.counts[:, -1]
        possible, sampled = hits + doubtful + undecided, points > 0

        def margin(found: Values, if_unsampled: Mask) -> float:
            """A stratum with no points could be anything, and that is no matter of chance."""
            sample = self.areas[sampled], found[sampled], points[sampled]
            if self.round is None:
                by_chance = _wilson_margin(*sample, confidence)
            else:
                by_chance = _score_margin(*sample, confidence_in_round(confidence, self.round))
            return by_chance + float(self.areas[~sampled & if_unsampled].sum())

        value = float(self.areas @ _share(hits, points - undecided, as_mapped))
        floor = float(self.areas @ _share(hits, points, as_mapped))
        ceiling = float(self.areas @ _share(possible, points, as_mapped))
        low = max(floor - margin(hits, as_mapped), 0)
        return Interval(value, floor, ceiling, low, ceiling + margin(points - possible, ~as_mapped))
