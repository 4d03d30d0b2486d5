"""Sparse patches: cells of a set size whose cover is low, joined with their eight neighbours."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features
from shapely import Geometry

from greenup.accuracy.estimates import Interval
from greenup.core.classes import Classes
from greenup.core.errors import InputError
from greenup.geo.coverage import Covered
from greenup.geo.grid import Grid, Window

MAX_CELLS = 40_000_000
MAX_OUTLINES = 500  # of one zone's patches, the largest are drawn; all are counted


@dataclass(frozen=True)
class CellRule:
    cell_m: float
    cover: tuple[int, ...]
    exclude: tuple[int, ...]
    unknown: tuple[int, ...]
    overstated: float = 0  # the shares of a cell by which its cover may be wrong
    understated: float = 0


@dataclass(frozen=True)
class Patch:
    area_m2: float
    outline: Geometry


@dataclass(frozen=True)
class Sparse:
    share: Interval
    largest_m2: Interval
    count: int
    patches: list[Patch]  # largest first


class Cells:
    """Ground area per cell that is cover, other ground or unknown, for one zone of one map.

    Cells start at the map's corner. A pixel belongs to the cell that holds its centre.
    """

    def __init__(self, rule: CellRule, grid: Grid, window: Window | None, path: Path) -> None:
        size, window = grid.pixel_size_m(), window or Window(0, 1, 0, 1)
        assert size is not None
        self.grid, self.rule = grid, rule
        self._cell_px = [max(rule.cell_m / side, 1) for side in size]
        first, last = zip(
            *(self._cell_of(axis, np.add(window.ranges[axis], (0, -1))) for axis in (0, 1)),
            strict=True,
        )
        self._origin, shape = first, np.subtract(last, first) + 1
        if shape.prod() > MAX_CELLS:
            raise InputError(
                f"{path} has more than {MAX_CELLS:,} cells of {rule.cell_m:g} m in one zone. "
                "Raise cell_m in the criteria."
            )
        self.areas = np.zeros((3, *shape), np.float32)

    def _cell_of(self, axis: int, pixels: NDArray[np.integer]) -> NDArray[np.int64]:
        return ((pixels + 0.5) / self._cell_px[axis]).astype(np.int64)

    def count(
        self, classes: Classes, covered: Covered, pixel_m2: float
    ) -> tuple[tuple[slice, ...], NDArray[np.float32]]:
        """Where in `areas` one block's pixels belong, and what they add there."""
        cells = [self._cell_of(axis, np.arange(*covered.window.ranges[axis])) for axis in (0, 1)]
        rows, cols = (
            np.append(np.flatnonzero(np.diff(cell, prepend=-1)), len(cell)) for cell in cells
        )
        inside = covered.mostly()

        def per_cell(mask: NDArray[np.bool_]) -> NDArray[np.integer]:
            if not mask.any():
                return np.zeros((len(rows) - 1, len(cols) - 1), np.int32)
            sums = cv2.integral(mask.view(np.uint8))[rows].take(cols, axis=1)
            return np.diff(np.diff(sums, axis=0), axis=1)

        def pixels_of(ids: tuple[int, ...]) -> NDArray[np.integer]:
            if not ids:
                return per_cell(np.zeros(1, bool))
            mask = classes == ids[0]
            for index in ids[1:]:
                mask |= classes == index
            return per_cell(mask if inside is None else mask & inside)

        total = np.outer(np.diff(rows), np.diff(cols)) if inside is None else per_cell(inside)
        cover, unknown = pixels_of(self.rule.cover), pixels_of(self.rule.unknown)
        other = total - cover - unknown - pixels_of(self.rule.exclude)
        where = [
            slice(cell[0] - first, cell[-1] + 1 - first)
            for cell, first in zip(cells, self._origin, strict=True)
        ]
        return (slice(None), *where), np.stack([cover, other, unknown]).astype(
            np.float32
        ) * np.float32(pixel_m2)

    def sparse(self, below: float, off_map_m2: float) -> Sparse:
        """The bounds take unknown ground as all cover and as all bare, and add the margins."""
        cover, other, unknown = self.areas
        area = cover + other + unknown
        below *= 1 - 1e-6  # exactly at the limit is not below
        found = cover < below * (cover + other)
        total, seen = (float(part.sum(dtype=float)) for part in (area, area[cover + other > 0]))
        labels, sizes = _patches(found, area)
        least = most = sizes
        if unknown.any() or self.rule.overstated or self.rule.understated:
            least = _patches(cover + unknown < (below - self.rule.understated) * area, area)[1]
            most = _patches(cover < (below + self.rule.overstated) * area, area)[1]
        whole = total + off_map_m2
        share = Interval.bounded(
            sizes.sum() / seen if seen else np.nan,
            least.sum() / whole if whole else 0,
            (most.sum() + off_map_m2) / whole if whole else 1,
        )
        largest = Interval.bounded(
            sizes.max(initial=0) if seen else np.nan,
            least.max(initial=0),
            most.max(initial=0) + off_map_m2,
        )
        return Sparse(share, largest, len(sizes), self._outlines(labels, sizes))

    def _outlines(self, labels: NDArray[np.int32], sizes: NDArray[np.float64]) -> list[Patch]:
        assert self.grid.transform is not None
        to_map = (
            self.grid.transform
            @ Affine.scale(*self._cell_px[::-1])
            @ Affine.translation(*self._origin[::-1])
        )
        largest = np.argsort(-sizes, kind="stable")[:MAX_OUTLINES] + 1
        parts: dict[int, list[Geometry]] = {label: [] for label in largest.tolist()}
        if parts:
            for outline, label in features.shapes(labels, np.isin(labels, largest), 4, to_map):
                parts[int(label)].append(shapely.geometry.shape(outline))
        return [
            Patch(float(sizes[label - 1]), shapely.MultiPolygon(own))
            for label, own in parts.items()
        ]


def _patches(
    mask: NDArray[np.bool_], area: NDArray[np.float32]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
    return labels, np.bincount(labels[mask], area[mask], minlength=count)[1:].astype(float)
