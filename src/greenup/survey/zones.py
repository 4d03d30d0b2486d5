"""Zones and exempt areas: named polygons in the maps' coordinate system."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from rasterio.crs import CRS
from shapely import Geometry

from greenup.core.errors import InputError
from greenup.geo.features import read_features
from greenup.geo.grid import Grid
from greenup.geo.shapes import frame_of, reproject
from greenup.measures.layers import SITE
from greenup.survey.results import COMMON
from greenup.survey.zone_names import zone_names

MAX_ZONES = 10_000
CRS_HELP = (
    "Give the zones' coordinate system (--zones-crs) as a code like EPSG:4526, "
    "or as 'map' if they share the map's grid."
)


@dataclass(frozen=True)
class Zones:
    crs: CRS | None = None
    shapes: dict[str, Geometry] = dataclasses.field(default_factory=dict)
    exempt: Geometry | None = None
    rough_datum: str | None = None
    field: str = ""  # that names them
    joined: dict[str, int] = dataclasses.field(default_factory=dict)  # zones of several parcels

    def in_crs(self, crs: CRS | None) -> "Zones":
        if crs == self.crs or not (self.shapes or self.exempt):
            return self
        *shapes, exempt = reproject(
            [*self.shapes.values(), self.exempt or shapely.Polygon()], self.crs, crs
        )
        return replace(
            self, crs=crs, shapes=dict(zip(self.shapes, shapes, strict=True)), exempt=exempt or None
        )

    def shape(self, name: str, grid: Grid, less_exempt: bool = False) -> Geometry | None:
        """None is all of the grid."""
        shape = self.shapes.get(name)
        if not less_exempt or self.exempt is None:
            return shape
        return (frame_of(grid) if shape is None else shape).difference(self.exempt)


def read_zones(
    zones: Path | str | None,
    exempt: Path | str | None,
    crs: str | None,
    grids: dict[Path, Grid],
    field: str | None = None,
) -> Zones:
    """`grids` are those of the maps, or of the imagery that is about to be mapped."""
    first = next(iter(grids.values()))
    for path, grid in grids.items():
        if grid.crs is None and (zones or exempt):
            raise InputError(
                f"{path} has no coordinate system, so {zones or exempt} cannot be placed on it. "
                "Export it as a georeferenced GeoTIFF, or leave out the zones."
            )
    shapes, left_out, rough, joined, named_by = {}, None, None, {}, ""
    if zones:
        features = read_features(zones).stated(crs, first, CRS_HELP)
        areas = features.polygons()
        if len(areas.shapes) > MAX_ZONES:
            raise InputError(
                f"{areas.path} has more than {MAX_ZONES:,} zones. Export only this site's."
            )
        parts = defaultdict(list)
        placed = areas.placed(list(grids.values()))
        names, named_by = zone_names(areas, features, field or "")
        for name, shape in zip(names, placed, strict=True):
            parts[f"{name} (zone)" if name in (SITE, COMMON) else name].append(shape)
        shapes = {
            name: own[0] if len(own) == 1 else shapely.union_all(own) for name, own in parts.items()
        }
        joined = {name: len(own) for name, own in parts.items() if len(own) > 1}
        rough = areas.rough_datum(first.crs)
    if exempt:
        areas = read_features(exempt).stated(crs, first, CRS_HELP).polygons()
        left_out = shapely.union_all(areas.placed(list(grids.values())))
    return Zones(first.crs, shapes, left_out, rough, named_by, joined)
