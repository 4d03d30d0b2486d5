"""Areas and accuracy from check points, after Olofsson et al. 2014.

A stratum is one map class within one part of the site. Its area is known from the map, and its
points are a simple random sample of it, also when it is cut down to a zone. So each zone is
estimated from its own points alone, and borrows no error rates from elsewhere.

The usual standard error is zero for a stratum whose points show no error, and its intervals then
miss the truth far too often. Intervals here combine each stratum's Wilson bounds instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
TWO_SIDED_95 = 0.975


@dataclass(frozen=True)
class Interval:
    """`floor` and `ceiling` allow for unmapped ground; `low` and `high` for sampling as well."""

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
        return Estimate(
            *(number / divisor for number in (self.value, self.low, self.high, self.standard_error))
        )


def _wilson_lower(hits: Values, points: Values, confidence: float) -> Values:
    z, points = NormalDist().inv_cdf(confidence), np.maximum(points, 1e-12)
    spread = z * np.sqrt(np.maximum(hits * (points - hits), 0) / points + z * z / 4)
    lower = (hits + z * z / 2 - spread) / (points + z * z)
    # With one to three hits Wilson's bound is too high (Brown, Cai and DasGupta 2001): use Poisson's.
    if (few := (hits > 0) & (hits <= 3)).any():
        from scipy.special import gammaincinv  # slow to load, and only check points need it

        lower[few] = np.minimum(lower[few], gammaincinv(hits[few], 1 - confidence) / points[few])
    return lower.clip(0)


@dataclass(frozen=True)
class Strata:
    """The strata of one zone. Without `counts`, the map is taken at its word."""

    areas: Values  # (strata,)
    mapped: NDArray[np.int64]  # (strata,): the map's class
    counts: Values | None  # (strata, classes): points by their true class

    @classmethod
    def unchecked(cls, areas: Values) -> Self:
        return cls(areas, np.arange(len(areas)), None)

    @property
    def points(self) -> int:
        return 0 if self.counts is None else round(self.counts.sum())

    def area(self, classes: Sequence[int], confidence: float = TWO_SIDED_95) -> Estimate:
        """The area that truly is one of `classes`. Each bound holds with `confidence`."""
        as_mapped = np.isin(self.mapped, classes)
        if self.counts is None:
            return Estimate(*[float(self.areas[as_mapped].sum())] * 3)
        return self._total(self.counts[:, list(classes)].sum(axis=1), as_mapped, confidence)

    def _total(self, hits: Values, as_mapped: NDArray[np.bool_], confidence: float) -> Estimate:
        assert self.counts is not None
        points = self.counts.sum(axis=1)
        sampled = points > 0
        shares = np.where(sampled, hits / np.maximum(points, 1e-12), as_mapped)
        value = float(self.areas @ shares)

        def margin(gaps: Values) -> float:
            """A stratum with no points could be anything, and that is no matter of chance."""
            return float(
                np.linalg.norm((self.areas * gaps)[sampled]) + (self.areas * gaps)[~sampled].sum()
            )

        below = margin(shares - _wilson_lower(hits, points, confidence))
        above = margin(1 - shares - _wilson_lower(points - hits, points, confidence))
        variance = self.areas**2 @ (shares * (1 - shares) / np.maximum(points - 1, 1))
        return Estimate(value, max(value - below, 0), value + above, float(np.sqrt(variance)))

    def with_more(self, points: float) -> Self:
        """As if more points, spread by area, came out in the proportions seen so far."""
        assert self.counts is not None
        seen = self.counts.sum(axis=1, keepdims=True)
        shares = np.where(
            seen > 0, self.counts / np.maximum(seen, 1), np.eye(self.counts.shape[1])[self.mapped]
        )
        spread = np.sqrt(self.areas) / max(np.sqrt(self.areas).sum(), 1e-12)
        return replace(self, counts=self.counts + points * spread[:, None] * shares)

    def _only(self, chosen: NDArray[np.bool_]) -> "Strata":
        assert self.counts is not None
        return Strata(self.areas[chosen], self.mapped[chosen], self.counts[chosen])

    def overall_accuracy(self) -> Estimate:
        assert self.counts is not None
        right = self.counts[np.arange(len(self.mapped)), self.mapped]
        return self._total(right, np.ones(len(right), bool), TWO_SIDED_95).over(self.areas.sum())

    def users_accuracy(self, index: int) -> Estimate | None:
        """Of the ground mapped as this class, the share that is."""
        own = self._only(self.mapped == index)
        return own.area([index]).over(own.areas.sum()) if own.points else None

    def producers_accuracy(self, index: int) -> Estimate | None:
        """Of the ground that is this class, the share mapped so."""
        assert self.counts is not None
        if not self.counts[:, index].any():
            return None
        found, missed = (
            self._only((self.mapped == index) == own).area([index]) for own in (True, False)
        )
        total = found.value + missed.value
        share = found.value / total
        error = np.hypot((1 - share) * found.standard_error, share * missed.standard_error) / total
        low = found.low / (found.low + missed.high or 1)
        high = found.high / (found.high + missed.low or 1)
        return Estimate(share, low, high, float(error))
