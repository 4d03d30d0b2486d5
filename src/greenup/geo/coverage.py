"""The exact share of each pixel that a polygon covers.

The outline is cut wherever it crosses a pixel's border. Each bit then adds its height to every
pixel right of it, and a part of that to its own (Green's theorem). So the work follows the
length of the outline, and the pixels in between are plain runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry

from greenup.core.classes import count_values
from greenup.geo.grid import Grid, Window
from greenup.geo.ground import Ground, pixel_area_m2
from greenup.geo.runs import Index, Runs
from greenup.geo.shapes import area_of, in_pixels

Areas = NDArray[np.float64]


@dataclass(frozen=True)
class Covered:
    """A region within one window."""

    window: Window
    whole: NDArray[np.bool_] | None  # the pixels that lie wholly inside; None when all do
    edge: tuple[Index, Index]  # rows and columns, in the window, of pixels on the outline
    shares: Areas

    def count(self, codes: NDArray[np.unsignedinteger], size: int) -> Areas:
        """Pixels of each code below `size`, and last those of any other code."""
        counts = count_values(codes, size, self.whole)
        whole = codes.size if self.whole is None else np.count_nonzero(self.whole)
        on_edge = np.bincount(np.minimum(codes[self.edge], size), self.shares, minlength=size + 1)
        return np.append(counts, whole - counts.sum()) + on_edge

    def mostly(self) -> NDArray[np.bool_] | None:
        """The pixels that are at least half inside; None when all are."""
        if self.whole is None:
            return None
        mask = self.whole.copy()
        mask[self.edge] = self.shares >= 0.5
        return mask


class Coverage:
    """`shape` is in the grid's CRS. None stands for the whole grid."""

    def __init__(self, shape: Geometry | None, grid: Grid) -> None:
        self.window: Window | None = grid.window
        self.off_map_m2, self._width = 0.0, grid.width
        self._runs: Runs | None = None
        if shape is None:
            return
        (shape,) = in_pixels([shape], grid.crs, grid)
        frame = shapely.box(0, 0, grid.width, grid.height)
        if not shape.is_empty and not frame.covers(shape):
            shape = area_of(shape)
            if (beyond := shape.difference(frame)).area > 1e-6 * shape.area:
                middle = beyond.centroid
                self.off_map_m2 = beyond.area * float(
                    pixel_area_m2(grid, [middle.y], [middle.x])[0]
                )
            shape = shape.intersection(frame)
        polygons = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
        if not polygons:
            self.window = None
            return
        self._cells, self._shares, after = _outline_cells(polygons, grid)
        rows, cols = np.divmod(self._cells, grid.width)
        gaps = (after[:-1] > 0.5) & (np.diff(self._cells) > 1) & (np.diff(rows) == 0)
        self._runs = Runs(self._cells[:-1][gaps] + 1, self._cells[1:][gaps], grid.width)
        self.window = Window(int(rows[0]), int(rows[-1]) + 1, int(cols.min()), int(cols.max()) + 1)

    def within(self, block: Window) -> Covered | None:
        if self.window is None or not self.window.meets(block):
            return None
        window = self.window.shared(block)
        if self._runs is None:
            return Covered(window, None, (np.zeros(0, np.int64),) * 2, np.zeros(0))
        first, last = np.searchsorted(self._cells, np.array(window.ranges[0]) * self._width)
        rows, cols = np.divmod(self._cells[first:last], self._width)
        here = (cols >= window.left) & (cols < window.right)
        edge = rows[here] - window.top, cols[here] - window.left
        return Covered(window, self._runs.inside(window), edge, self._shares[first:last][here])


def _outline_cells(polygons: list[Geometry], grid: Grid) -> tuple[Index, Areas, Areas]:
    """The pixels that the outline crosses, in reading order; the share of each that is covered;
    and the share of the pixel to its right, were the outline not to cross that too."""
    rings = shapely.get_rings(shapely.orient_polygons(polygons, exterior_cw=True))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[1:] == ring[:-1]
    start, step = points[:-1][joined], np.diff(points, axis=0)[joined]

    # A cut is its edge's number, doubled to keep edges apart, plus how far along the edge it lies.
    edges = np.arange(len(start))
    cuts = [2.0 * edges, 2.0 * edges + 1]
    for origin, move in zip(start.T, step.T, strict=True):
        first = np.floor(np.minimum(origin, origin + move)) + 1
        crossings = (np.ceil(np.maximum(origin, origin + move)) - first).clip(0).astype(np.int64)
        edge = np.repeat(edges, crossings)
        line = np.arange(len(edge)) + np.repeat(
            first - (np.cumsum(crossings) - crossings), crossings
        )
        cuts.append(2 * edge + ((line - origin[edge]) / move[edge]).clip(0, 1))
    ordered = np.sort(np.concatenate(cuts), kind="stable")
    edge = (ordered // 2).astype(np.int64)
    bits = edge[1:] == edge[:-1]
    edge, length, begin = edge[1:][bits], np.diff(ordered)[bits], ordered[:-1][bits]
    along = begin - 2 * edge + length / 2
    x, y = (start[edge, axis] + along * step[edge, axis] for axis in (0, 1))
    height = length * step[edge, 1]

    cols = x.astype(np.int64).clip(0, grid.width - 1)
    position = y.astype(np.int64).clip(0, grid.height - 1) * grid.width + cols
    order = np.argsort(position, kind="stable")
    firsts = np.flatnonzero(np.diff(position[order], prepend=-1))
    after = np.cumsum(np.add.reduceat(height[order], firsts))  # each row sums to 0
    shares = after - np.add.reduceat((height * (x - cols))[order], firsts)
    return position[order][firsts], shares.clip(0, 1), after


def covered_blocks(
    coverages: list[Coverage], ground: Ground, strip: Window
) -> Iterator[tuple[int, Covered, float]]:
    """Each region's number, its part of each block of `strip`, and a pixel's area there."""
    return (
        (number, covered, ground.pixel_m2(covered.window))
        for number, coverage in enumerate(coverages)
        if coverage.window and coverage.window.meets(strip)
        for block in ground.blocks(coverage.window.shared(strip))
        if (covered := coverage.within(block))
    )
