"""Zones and exempt areas: named polygons in the maps' coordinate system."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import shapely
from rasterio.crs import CRS
from shapely import Geometry

from greenup.core.errors import InputError
from greenup.geo.features import Features, read_features, text_of
from greenup.geo.grid import Grid
from greenup.geo.shapes import frame_of, reproject

SITE, COMMON = "site", "common"  # all ground mapped on a date, and on every date
NAME_FIELDS = ("name", "zone", "zone_name", "zonename", "名称", "分区", "label", "title", "zone_id")
MAX_ZONES = 10_000
CRS_HELP = (
    "Add --zones-crs with a code like EPSG:4526, or --zones-crs map if it shares the map's grid."
)


@dataclass(frozen=True)
class Zones:
    crs: CRS | None = None
    shapes: dict[str, Geometry] = field(default_factory=dict)
    exempt: Geometry | None = None
    rough_datum: str | None = None

    def in_crs(self, crs: CRS | None) -> "Zones":
        if crs == self.crs or not (self.shapes or self.exempt):
            return self
        *shapes, exempt = reproject(
            [*self.shapes.values(), self.exempt or shapely.Polygon()], self.crs, crs
        )
        return Zones(
            crs, dict(zip(self.shapes, shapes, strict=True)), exempt or None, self.rough_datum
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
    shapes, left_out, rough = {}, None, None
    if zones:
        features = read_features(zones).stated(crs, first, CRS_HELP)
        areas = features.polygons()
        if len(areas.shapes) > MAX_ZONES:
            raise InputError(
                f"{areas.path} has more than {MAX_ZONES:,} zones. Export only this site's."
            )
        parts = defaultdict(list)
        placed = areas.placed(list(grids.values()))
        for name, shape in zip(_names(areas, features), placed, strict=True):
            parts[f"{name} (zone)" if name in (SITE, COMMON) else name].append(shape)
        shapes = {
            name: own[0] if len(own) == 1 else shapely.union_all(own) for name, own in parts.items()
        }
        rough = areas.rough_datum(first.crs)
    if exempt:
        areas = read_features(exempt).stated(crs, first, CRS_HELP).polygons()
        left_out = shapely.union_all(areas.placed(list(grids.values())))
    return Zones(first.crs, shapes, left_out, rough)


def _names(areas: Features, everything: Features) -> list[str]:
    """Features of one name form one zone. Those without a name are numbered."""
    if areas.path.suffix.lower() == ".dxf":
        layers = areas.column("layer")
        names = [
            text or (layer if layers.count(layer) == 1 and layer != "0" else "")
            for text, layer in zip(_texts_inside(areas, everything), layers, strict=True)
        ]
    else:
        words = [key for key, value in areas.fields[0].items() if isinstance(value, str)]
        if areas.path.suffix.lower() in (".kml", ".kmz"):
            words = []
        key = areas.field([*NAME_FIELDS, *(key for key in words if "name" in key), *words, "id"])
        names = areas.column(key)
    return [name or f"zone {number}" for number, name in enumerate(names, 1)]


def _texts_inside(areas: Features, everything: Features) -> list[str]:
    """CAD names a parcel with text drawn on it. Text belongs to the smallest parcel that holds it."""
    texts, tree = [""] * len(areas.shapes), shapely.STRtree(areas.shapes)
    for shape, fields in zip(everything.shapes, everything.fields, strict=True):
        if shape.geom_type == "Point" and (text := text_of(fields.get("text"))):
            holders = tree.query(shape, predicate="within").tolist()
            if holders:
                smallest = min(holders, key=lambda index: areas.shapes[index].area)
                texts[smallest] = texts[smallest] or text
    return texts
