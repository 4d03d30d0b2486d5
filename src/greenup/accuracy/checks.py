"""Putting check points beside the map that they were drawn on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry

from greenup.accuracy.estimates import Strata
from greenup.accuracy.points import BLANK, CheckPoints
from greenup.core.dates import find_date
from greenup.core.errors import InputError
from greenup.core.legend import NODATA
from greenup.geo.grid import Window
from greenup.geo.shapes import area_of, reproject
from greenup.mapping.classmap import ClassMap
from greenup.measures.scan import scan
from greenup.survey.zones import Zones, partition


def map_for(points: CheckPoints, maps: Sequence[ClassMap], signatures: Sequence[str]) -> int | None:
    """Which map the points belong to. None if they were drawn on a map that is not here."""
    dates = [one.date for one in maps]
    if points.signature:
        fitting = [index for index, own in enumerate(signatures) if own == points.signature]
        dated = [index for index in fitting if dates[index] == points.date]
        if dated or len(fitting) == 1:
            return (dated or fitting)[0]
        if not fitting:
            return None
    date = points.date or find_date(points.path.stem, points.path)
    fitting = [
        i for i, own in enumerate(dates) if date and (own.startswith(date) or date.startswith(own))
    ]
    if len(fitting) == 1 or (len(maps) == 1 and not (points.date and find_date(dates[0], ""))):
        return fitting[0] if fitting else 0
    raise InputError(
        f"{points.path} does not say which flight it "
        f"checks{f' (it has the date {date})' * bool(date)}. "
        f"Put one of these in its 'date' field: {', '.join(dates)}."
    )


@dataclass(frozen=True)
class Checked:
    """One date's points, pooled over their files."""

    points: NDArray[np.object_]
    truth: NDArray[np.int64]
    mapped: NDArray[np.int64]
    parts: list[Geometry | None]
    blank: int
    off_map: int

    @classmethod
    def of(cls, files: Sequence[CheckPoints], source: ClassMap, zones: Zones) -> "Checked":
        crs = source.grid.crs
        points = np.array(
            [p for file in files for p in reproject(file.points, file.crs, crs)], object
        )
        truth = np.concatenate([file.truth for file in files])
        # A point that stands in two files is one observation.
        order = np.argsort(truth == BLANK, kind="stable")
        _, firsts = np.unique(
            shapely.get_coordinates(points[order]).round(8), axis=0, return_index=True
        )
        if len(files) > 1:
            points, truth = points[order[firsts]], truth[order[firsts]]
        mapped = classes_at(points, source)
        usable = (truth != BLANK) & (mapped != NODATA)
        cuts = [part for file in files for part in _parts_of(file, source, zones)]
        parts: list[Geometry | None] = [*partition(cuts, source.grid)] if cuts else [None]
        blank = int((truth == BLANK).sum())
        return cls(
            points[usable],
            truth[usable],
            mapped[usable],
            parts,
            blank,
            int((~usable).sum()) - blank,
        )

    def strata(
        self, source: ClassMap, regions: Mapping[object, Geometry | None]
    ) -> dict[object, Strata]:
        """For each region, its strata: every class of every part that reaches into it."""
        pieces = {
            (key, number): piece
            for key, region in regions.items()
            for number, part in enumerate(self.parts)
            if (piece := _shared(region, part)) is None or not piece.is_empty
        }
        areas, classes = scan(source, pieces, (), lambda done: None).areas, len(source.legend)
        part_of = np.zeros(len(self.points), int)
        for number, part in enumerate(self.parts):
            if part is not None:
                part_of[shapely.intersects(part, self.points)] = number
        rows: dict[object, list[tuple[float, int, NDArray[np.float64]]]] = defaultdict(list)
        for (key, number), _ in pieces.items():
            region = regions[key]
            inside = (part_of == number) & (
                region is None or shapely.intersects(region, self.points)
            )
            counts = np.zeros((classes, classes))
            np.add.at(counts, (self.mapped[inside], self.truth[inside]), 1)
            rows[key] += [
                (area, k, counts[k]) for k, area in enumerate(areas[key, number][:-1]) if area > 0
            ]
        return {
            key: Strata(
                np.array([area for area, _, _ in rows[key]], float),
                np.array([k for _, k, _ in rows[key]], np.int64),
                np.array([counts for _, _, counts in rows[key]]).reshape(-1, classes),
            )
            for key in regions
        }


def _shared(one: Geometry | None, other: Geometry | None) -> Geometry | None:
    if one is None or other is None:
        return other if one is None else one
    parts = shapely.get_parts(shapely.get_parts(one.intersection(other)))
    return area_of(shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"]))


def classes_at(points: NDArray[np.object_], source: ClassMap) -> NDArray[np.int64]:
    assert source.grid.transform is not None
    xs, ys = shapely.get_coordinates(points).T
    cols, rows = np.floor(~source.grid.transform @ (xs, ys)).astype(int)
    classes = np.full(len(points), NODATA)
    with source.reader() as read:
        for index in np.lexsort((cols, rows // 512)).tolist():
            pixel = Window(rows[index], rows[index] + 1, cols[index], cols[index] + 1)
            if pixel.meets(source.grid.window):
                classes[index] = read(pixel)[0, 0]
    return classes


def _parts_of(file: CheckPoints, source: ClassMap, zones: Zones) -> list[Geometry]:
    """The parts that a sample was stratified by. Saving it in another format loses their outlines,
    but the zones stand in if they cut the points the same way."""
    if file.parts is not None:
        return reproject(file.parts, file.crs, source.grid.crs) if file.parts else []
    if len(set(file.part_numbers)) <= 1:
        return []
    parts = (
        partition(list(zones.shapes.values()), source.grid) if zones.shapes else [shapely.Polygon()]
    )
    points, numbers = reproject(file.points, file.crs, source.grid.crs), np.array(file.part_numbers)
    # A point on a pixel that an outline cuts may fall on the other side.
    strays = sum(
        len(own) - np.unique(own, return_counts=True)[1].max()
        for part in parts
        if len(own := numbers[shapely.intersects(part, points)])
    )
    if not zones.shapes or strays > 0.02 * len(points):
        raise InputError(
            f"{file.path} was drawn zone by zone, and no longer holds those zones. "
            "Give the same --zones as `greenup sample` had, or use its original GeoPackage."
        )
    return parts
