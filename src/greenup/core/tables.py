"""CSV that Excel opens correctly, and in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
        csv.writer(file).writerows(map(_cell, row) for row in (header, *rows))


@lru_cache(maxsize=4096, typed=True)  # most cells repeat a date, a name or a zero
def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.10f}".rstrip("0").rstrip(".") if value == value else ""
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return f"'{value}"
    return value


def as_typed(cell: str) -> str:
    """Text as it was before `write_csv` guarded it."""
    return cell[1:] if _cell(cell[1:]) == cell else cell
