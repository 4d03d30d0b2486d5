"""Check points as a spreadsheet exports them."""

import csv
from pathlib import Path

import numpy as np
import shapely

from greenup.core.errors import InputError
from greenup.core.text import name_key, read_text
from greenup.geo.features import Features
from greenup.geo.shapes import WGS84

COORDINATES = (("longitude", "latitude"), ("lon", "lat"), ("x", "y"), ("easting", "northing"))


def read_table(path: Path) -> Features:
    """A spreadsheet's export: any separator, decimal commas, a title above the header."""
    lines = read_text(path, 2**26).splitlines()
    for start, line in enumerate(lines):
        for separator in ",;\t|":
            header = [name_key(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
            axes = next((pair for pair in COORDINATES if set(pair) <= set(header)), None)
            if axes and "truth" in header:
                return _table_features(path, lines, start, separator, header, axes)
    raise InputError(
        f"{path} has no header row with truth, longitude and latitude (or x and y). Add one."
    )


def _table_features(
    path: Path,
    lines: list[str],
    start: int,
    separator: str,
    header: list[str],
    axes: tuple[str, str],
) -> Features:
    shapes, rows = [], []
    for number, cells in enumerate(csv.reader(lines[start + 1 :], delimiter=separator), start + 2):
        if not "".join(cells).strip():
            continue
        fields = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        try:
            position = [float(fields[axis].replace(",", ".").replace("−", "-")) for axis in axes]
            if not np.isfinite(position).all() or "".join(cells[len(header) :]).strip():
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number}: '{fields[axes[0]]}', '{fields[axes[1]]}' is not a position. "
                "Write plain numbers, with no thousands separator, one to a column."
            ) from None
        shapes.append(shapely.Point(position))
        rows.append(fields)
    return Features(path, shapes, rows, WGS84 if axes[0].startswith("lon") else None, {})
