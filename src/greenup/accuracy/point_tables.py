"""Check points in a spreadsheet: an Excel workbook, or text with any separator."""

import csv
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from greenup.core.errors import InputError, cause
from greenup.core.text import name_key, read_text
from greenup.core.threads import ignoring
from greenup.geo.features import Features, text_of
from greenup.geo.shapes import WGS84

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".et", ".numbers")
TABLE_SUFFIXES = (".csv", ".txt", ".tsv", *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)
DEGREES = (("longitude", "latitude"), ("lon", "lat"), ("经度", "纬度"))
COORDINATES = (*DEGREES, ("x", "y"), ("easting", "northing"))
MAX_TEXT_BYTES, MAX_UNPACKED_BYTES = 2**26, 2**28
MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 2**20, 256


def read_table(path: Path) -> Features:
    """Titles above the header, empty rows and decimal commas are all allowed."""
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise InputError(
            f"{path} is not a spreadsheet that greenup reads. Save it as .xlsx or CSV."
        )
    found = _read_workbook(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_csv(path)
    if found is None:
        raise InputError(
            f"{path} has no header row with truth, longitude and latitude (or x and y). Add one."
        )
    return found


def _read_csv(path: Path) -> Features | None:
    lines = read_text(path, MAX_TEXT_BYTES).splitlines()
    try:
        for start, line in enumerate(lines):
            for separator in ",;\t|":
                if _axes(next(csv.reader([line], delimiter=separator), [])):
                    rows = csv.reader(lines[start:], delimiter=separator)
                    return _features(path, enumerate(rows, start + 1))
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({cause(error)}). Save it again.") from None
    return None


def _read_workbook(path: Path) -> Features | None:
    import openpyxl  # slow to load, and only workbooks need it

    found = {}
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} is too large. Save the sheet of points on its own.")
        with (
            ignoring(UserWarning),  # about styles and drop-down lists, which are not read
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                rows = _as_text(islice(sheet.iter_rows(values_only=True), MAX_SHEET_ROWS))
                if features := _features(path, enumerate(rows, 1)):
                    found[sheet.title] = features
    except (OSError, zipfile.BadZipFile, zlib.error, LookupError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{path} cannot be read ({cause(error)}). Save it again as .xlsx or CSV, "
            "with no password."
        ) from None
    if len(found) > 1:
        raise InputError(
            f"{path} has points on several sheets: {', '.join(found)}. Save each as its own file."
        )
    return next(iter(found.values()), None)


def _as_text(rows: Iterable[tuple[object, ...]]) -> Iterator[list[str]]:
    for cells in rows:
        yield [text_of(cell) for cell in cells[:MAX_SHEET_COLUMNS]]


def _axes(cells: list[str]) -> tuple[str, str] | None:
    """The columns that hold positions, if these cells are a header."""
    keys = set(map(name_key, cells))
    return next((pair for pair in COORDINATES if {*pair, "truth"} <= keys), None)


def _features(path: Path, rows: Iterator[tuple[int, list[str]]]) -> Features | None:
    """None if no row is a header."""
    titles = next((cells for _, cells in rows if _axes(cells)), [])
    if (axes := _axes(titles)) is None:
        return None
    header = [name_key(title) for title in titles]
    is_text = path.suffix.lower() not in WORKBOOK_SUFFIXES
    shapes, records = [], []
    for number, cells in rows:
        if not "".join(cells).strip() or cells == titles:
            continue
        fields = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        position = [_number(fields[axis]) for axis in axes]
        is_split = is_text and "".join(cells[len(header) :]).strip()  # at a decimal comma
        if is_split or not np.isfinite(position).all():
            raise InputError(
                f"{path}, {'line' if is_text else 'row'} {number}: '{fields[axes[0]]}', "
                f"'{fields[axes[1]]}' is not a position. "
                "Write plain numbers, with no thousands separator, one to a column."
            )
        shapes.append(shapely.Point(position))
        records.append(fields)
    return Features(path, shapes, records, WGS84 if axes in DEGREES else None, {})


def _number(text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan
