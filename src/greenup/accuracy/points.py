"""The check-point file: written with an empty `truth` field, and read back once it is filled in."""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS
from shapely import Geometry

from greenup.accuracy.point_tables import read_table
from greenup.core.dates import AmbiguousDateError, find_date
from greenup.core.errors import InputError, choices
from greenup.core.legend import Legend
from greenup.core.text import FORMAT_KEY, require_format
from greenup.geo.features import Features, read_features
from greenup.geo.geopackage import edit, write_layer
from greenup.geo.grid import Grid
from greenup.geo.shapes import WGS84, reproject

FORMAT_VERSION = 1
PARTS_KEY = "GREENUP_PARTS"
LAYER = "check_points"
BLANK = -1
MAX_POINTS = 100_000


@dataclass(frozen=True)
class CheckPoints:
    path: Path
    crs: CRS | None
    points: list[Geometry]
    truth: NDArray[np.int64]  # class ids, or BLANK
    date: str | None  # of the map that they were drawn on, and
    signature: str | None  # its signature; None for points that greenup did not draw
    part_numbers: list[str]
    parts: list[Geometry] | None  # that the sample was stratified by, if the file still has them


def write_points(
    path: Path,
    points: Sequence[Geometry],
    part_numbers: Sequence[int],
    parts: Sequence[Geometry],
    crs: CRS,
    legend: Legend,
    date: str,
    signature: str,
) -> None:
    """Nothing in the file tells a point's map class."""
    columns: dict[str, Sequence[object]] = {
        "point": range(1, len(points) + 1),
        "truth": [None] * len(points),
        "date": [date] * len(points),
        "map": [signature] * len(points),
        "part": part_numbers,
    }
    if degrees := reproject(points, crs, WGS84):
        columns["longitude"], columns["latitude"] = shapely.get_coordinates(degrees).T
    metadata = {
        FORMAT_KEY: str(FORMAT_VERSION),
        PARTS_KEY: json.dumps([part.wkb_hex for part in parts]),
    }
    write_layer(path, LAYER, points, columns, crs, "Point", metadata)
    _offer_classes(path, legend)


def _offer_classes(path: Path, legend: Legend) -> None:
    """GeoPackage's schema extension, which QGIS shows as a drop-down list for `truth`."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"""
            CREATE TABLE gpkg_data_columns (table_name TEXT NOT NULL, column_name TEXT NOT NULL,
                name TEXT, title TEXT, description TEXT, mime_type TEXT, constraint_name TEXT,
                PRIMARY KEY (table_name, column_name));
            CREATE TABLE gpkg_data_column_constraints (constraint_name TEXT NOT NULL,
                constraint_type TEXT NOT NULL, value TEXT, min NUMERIC, min_is_inclusive BOOLEAN,
                max NUMERIC, max_is_inclusive BOOLEAN, description TEXT);
            INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name)
                VALUES ('{LAYER}', 'truth', 'classes');
        """)
        database.executemany(
            "INSERT INTO gpkg_extensions VALUES (?, NULL, 'gpkg_schema', ?, 'read-write')",
            [
                (table, "http://www.geopackage.org/spec121/#extension_schema")
                for table in ("gpkg_data_columns", "gpkg_data_column_constraints")
            ],
        )
        database.executemany(
            "INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value, "
            "description) "
            "VALUES ('classes', 'enum', ?, ?)",
            [(name, name) for name in legend.names],
        )


def read_points(given: Path | str, legend: Legend, grids: Sequence[Grid]) -> CheckPoints:
    """The points come back in the first grid's CRS."""
    is_table = Path(given).suffix.lower() in (".csv", ".txt", ".tsv")
    features = read_table(Path(given)) if is_table else read_features(given, "Point", LAYER)
    path = features.path
    if FORMAT_KEY in features.metadata:
        require_format(features.metadata[FORMAT_KEY], FORMAT_VERSION, path)
    are_points = features.shapes and (shapely.get_num_coordinates(features.shapes) == 1).all()
    if not are_points or "truth" not in features.fields[0]:
        raise InputError(
            f"{path} does not hold points with a 'truth' field. Make it with `greenup sample`."
        )
    if grids[0].crs is None:
        raise InputError(
            f"{path} cannot be placed on a map with no coordinate system. Leave out --checked."
        )
    features = features.stated("map", grids[0], "")
    truth, dates = _truth(features, legend), set(features.column("date")) - {""}
    signatures = {text for text in features.column("map") if re.fullmatch("m[0-9a-f]{9}", text)}
    if len(signatures) > 1 or (len(dates) > 1 and not signatures):
        raise InputError(f"{path} mixes points of several flights. Keep one file for each flight.")
    parts = None
    if PARTS_KEY in features.metadata:
        stored = shapely.from_wkb(json.loads(features.metadata[PARTS_KEY])).tolist()
        parts = reproject(stored, features.crs, grids[0].crs)
    return CheckPoints(
        path=path,
        crs=grids[0].crs,
        points=list(shapely.centroid(features.placed(grids))),
        truth=np.array(truth),
        date=_date(min(dates, default=""), path, required=not signatures),
        signature=min(signatures, default=None),
        part_numbers=features.column("part"),
        parts=parts,
    )


def _truth(features: Features, legend: Legend) -> list[int]:
    ids = []
    for row, label in enumerate(features.column("truth")):
        if (index := legend.find(label) if label else BLANK) is None:
            raise InputError(
                f"{features.path}: point {features.column('point')[row] or row + 1} has the "
                f"unknown label '{label}'. {choices(label, legend.names)}"
            )
        ids.append(index)
    return ids


def _date(text: str, path: Path, required: bool) -> str | None:
    """A spreadsheet may have respelt the date, which matters only if nothing else names the map."""
    try:
        return find_date(text, path) or text or None
    except AmbiguousDateError:
        if required:
            raise
        return None


def set_truth(path: Path, truth: dict[int, str | None]) -> None:
    """Fill in `truth` for points by their numbers."""
    rows = [(label, point) for point, label in truth.items()]
    edit(path, f"UPDATE {LAYER} SET truth = ? WHERE point = ?", rows)
