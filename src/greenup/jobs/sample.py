"""`greenup sample`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from greenup.accuracy.points import MAX_POINTS, write_points
from greenup.accuracy.sampling import draw
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.core.outputs import check_outputs, staged_file
from greenup.core.progress import SILENT, Progress
from greenup.geo.gdal import gdal_settings
from greenup.imagery.finding import split_layer
from greenup.mapping.classmap import open_series
from greenup.measures.scan import scan, signature
from greenup.survey.zones import SITE, partition, read_zones

POINTS_PER_PART, USUAL_POINTS = 100, (300, 2000)


@dataclass(frozen=True)
class Sampled:
    path: Path
    points: int
    date: str
    classes: list[str]  # what the `truth` field may hold


def sample(
    map: Path | str,
    out: Path | str,
    *,
    legend: Path | str | Legend | None = None,
    zones: Path | str | None = None,
    zones_crs: str | None = None,
    points: int | None = None,
    date: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Sampled:
    """Draw check points on one map, with an empty `truth` field to fill in."""
    out = Path(out)
    if out.suffix.lower() != ".gpkg":
        raise InputError(f"{out} must be a GeoPackage. End its name with .gpkg.")
    if points is not None and not 1 <= points <= MAX_POINTS:
        raise InputError(f"--points {points} is out of range. Give 1 to {MAX_POINTS:,}.")
    (source,) = open_series([Path(map)], legend, [date] if date else ())
    grid = source.grid
    if grid.crs is None or grid.transform is None:
        raise InputError(
            f"{map} has no coordinate system, so points have no place on it. Use a georeferenced map."
        )
    check_outputs([out], [source.path, *([split_layer(zones)[0]] if zones else [])], overwrite)
    shapes = list(read_zones(zones, None, zones_crs, {source.path: grid}).shapes.values())
    parts = partition(shapes, grid) if shapes else []
    points = points or int(np.clip(POINTS_PER_PART * len(parts), *USUAL_POINTS))
    with gdal_settings(), progress.task("Drawing points") as update:
        areas = scan(source, {SITE: None}, (), lambda done: update(done / 2)).areas[SITE]
        rows, cols, numbers = draw(
            source, [*parts] or [None], points, seed, lambda done: update((1 + done) / 2)
        ).T
    if not len(rows):
        raise InputError(
            f"{map} holds no mapped ground, so there is nothing to check. Check the map."
        )
    places = shapely.points(np.column_stack(grid.transform @ (cols + 0.5, rows + 0.5)))
    with staged_file(out) as scratch:
        write_points(
            scratch,
            places,
            numbers.tolist(),
            parts,
            grid.crs,
            source.legend,
            source.date,
            signature(areas),
        )
    return Sampled(out, len(places), source.date, source.legend.names)
