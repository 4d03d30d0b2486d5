"""What is known of the classes in one region. Every figure of cover is worked out here."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

from greenup.accuracy.estimates import Interval, Strata
from greenup.core.legend import Legend
from greenup.core.margins import ErrorMargins


@dataclass(frozen=True)
class Evidence:
    """Unmapped ground and unknown classes could be anything."""

    strata: Strata
    unmapped_m2: float
    legend: Legend
    margins: ErrorMargins | None  # of the model, where no check points measure its errors

    def area_m2(
        self, classes: Sequence[str], exclude: Sequence[str], confidence: float
    ) -> Interval:
        names, unknown = self.legend.names, self.legend.roles.unknown
        perhaps = [name for name in unknown if name not in (*classes, *exclude)]
        least, most = (
            self.strata.area([names.index(name) for name in some], confidence)
            for some in (classes, (*classes, *perhaps))
        )
        less, more = 0.0, self.unmapped_m2
        if self.margins:
            mapped_m2 = float(self.strata.areas.sum())
            over, under = self.margins.around(classes, self.legend)
            less = min(mapped_m2 * over, least.value)
            more += min(mapped_m2 * under, mapped_m2 - most.value)
        return Interval(
            least.value, least.floor - less, most.ceiling + more, least.low - less, most.high + more
        )

    def share(self, classes: Sequence[str], exclude: Sequence[str], confidence: float) -> Interval:
        """The value is the share of the known ground, and the bounds are of all the ground."""
        named = (*classes, *exclude)
        others = [n for n in self.legend.names if n not in (*named, *self.legend.roles.unknown)]
        own, rest = (
            self.area_m2(classes, exclude, confidence),
            self.area_m2(others, named, confidence),
        )

        def part(own_m2: float, rest_m2: float, if_empty: float) -> float:
            return own_m2 / (own_m2 + rest_m2) if own_m2 + rest_m2 > 0 else if_empty

        return Interval(
            value=part(own.value, rest.value, nan),
            floor=part(own.floor, rest.ceiling, 0),
            ceiling=part(own.ceiling, rest.floor, 1),
            low=part(own.low, rest.high, 0),
            high=part(own.high, rest.low, 1),
        )
