"""Points that greenup did not draw: where they lie tells which ground they stand for."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely import Geometry

from greenup.accuracy.estimates import Values
from greenup.geo.shapes import area_of

CHANCE = 0.002  # points that are spread less evenly than this by chance were not drawn evenly


def reach_of(places: Sequence[Geometry]) -> Geometry:
    """The ground among these points: their hull and a margin, less any wide gap."""
    hull = shapely.multipoints(places).convex_hull
    spacing = max(np.sqrt(hull.area / len(places)), hull.length / len(places) / 2)
    if spacing == 0:
        return shapely.Polygon()
    # A class that covers most of a map may have few of the points, so gaps must be wide to count.
    near = shapely.union_all(shapely.buffer(places, 3 * spacing, quad_segs=2))
    return area_of(near.intersection(hull.buffer(spacing, quad_segs=2)))


def expected_points(areas: Values, points: Values) -> Values:
    """Were each class's points spread evenly. All three are (pieces of ground, classes)."""
    return areas * points.sum(axis=0) / np.maximum(areas.sum(axis=0), 1e-12)


def are_even(areas: Values, points: Values) -> bool:
    """Pearson's test that each class's points are spread over the pieces by area."""
    from scipy.special import chdtrc  # slow to load, and only check points need it

    expected = expected_points(areas, points)
    freedom = ((expected > 0).sum(axis=0) - 1).clip(0).sum()
    # One point in a sliver is no proof, so a piece is taken to expect at least one.
    statistic = ((points - expected) ** 2 / np.maximum(expected, 1)).sum()
    return not freedom or bool(chdtrc(freedom, statistic) > CHANCE)
