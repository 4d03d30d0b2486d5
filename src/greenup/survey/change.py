"""Change between dates, on one grid, over the ground that was mapped on both."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from greenup.core.classes import Classes
from greenup.core.errors import InputError
from greenup.core.legend import NODATA, Legend
from greenup.core.progress import Update
from greenup.core.threads import in_threads
from greenup.geo.coverage import Areas, Coverage, covered_blocks
from greenup.geo.grid import Grid, Window
from greenup.geo.ground import BLOCK_COLUMNS, Ground
from greenup.geo.warp import warped
from greenup.imagery.preview import Lattice
from greenup.mapping.classmap import ClassMap, Reader
from greenup.mapping.mapfile import DATE_TAG
from greenup.mapping.mapper import blank_out
from greenup.mapping.parts import Parts
from greenup.survey.shift import Shift, measure_shift, moved
from greenup.survey.zones import SITE, Zones

GAIN_LOSS = Legend(
    {"no cover": "#F2F2F2", "cover kept": "#BBBBBB", "gain": "#0072B2", "loss": "#D55E00"}
)
GAIN, LOSS = 2, 3
MAX_EDGE_PX = 32


@dataclass(frozen=True)
class Change:
    earlier: ClassMap
    later: ClassMap
    shift: Shift
    areas: dict[str, Areas]  # per zone: (classes, classes) m², from each class to each
    left_out_m2: float  # mapped on only one of the two dates
    near_edges_m2: float  # of the change, what lies within `edge_m` of a class edge on both dates
    edge_m: float
    file: str  # the map of gains and losses, under the output folder
    preview: Classes


@dataclass(frozen=True)
class Comparison:
    common: dict[str, Areas]  # per zone: (dates, classes) m² of the ground mapped on every date
    changes: list[Change]
    preview_grid: Grid


def pairs_of(count: int) -> list[tuple[int, int]]:
    """Consecutive dates, then first to last."""
    return [*pairwise(range(count)), *[(0, count - 1)] * (count > 2)]


def change_file(earlier: str, later: str) -> str:
    return "change/" + re.sub(r"[^\w.-]", "_", f"{earlier}_to_{later}") + ".tif"


def require_overlap(grids: Mapping[Path, Grid]) -> None:
    for (path, grid), (other_path, other) in pairwise(grids.items()):
        if grid.crs and other.crs and grid.window_over(other) is None:
            raise InputError(
                f"{path} and {other_path} show different ground, so they are not two dates of one "
                "site. Run each on its own, or put blocks of one flight in a folder and give that."
            )


def _shared_grid(maps: Sequence[ClassMap]) -> Grid:
    """The coarsest map's pixels, reaching over all the maps."""
    base = max(
        (one.grid for one in maps), key=lambda grid: round(np.log(grid.resolution_m() or 1), 2)
    )
    assert base.transform is not None
    cols, rows = ~base.transform @ tuple(np.hstack([one.grid.outline(base.crs) for one in maps]))
    edges = (
        np.floor(rows.min() + 1e-3),
        np.ceil(rows.max() - 1e-3),
        np.floor(cols.min() + 1e-3),
        np.ceil(cols.max() - 1e-3),
    )
    return base.part(Window(*map(int, edges)))


def _overlap(grid: Grid, one: ClassMap, other: ClassMap) -> Window:
    a, b = (grid.window_over(source.grid) or Window(0, 0, 0, 0) for source in (one, other))
    return a.shared(b)


class _Pass:
    """One pass over the shared grid, for all dates at once."""

    def __init__(self, maps: Sequence[ClassMap], zones: Zones, cover: Sequence[int]) -> None:
        self.maps, self.grid, self.pairs = maps, _shared_grid(maps), pairs_of(len(maps))
        self.classes = len(maps[0].legend)
        self.ground = Ground(self.grid)
        self.lattice = Lattice(self.grid)
        self.shifts = list(in_threads(self._shift, self.pairs))
        steps = [(s.cols, s.rows) if s.corrected else (0, 0) for s in self.shifts[: len(maps) - 1]]
        self.offsets = np.cumsum([(0, 0), *steps], axis=0)  # of each date from the first
        if len(maps) > 2:
            self.shifts[-1] = self.shifts[-1].after(self.offsets[-1], self.grid)
        self.pixel_m = self.grid.resolution_m() or 1
        self.edges_px = [
            int(np.clip(round((s.residual_m or 0) / self.pixel_m), 1, MAX_EDGE_PX))
            for s in self.shifts
        ]
        shapes = zones.in_crs(self.grid.crs).shapes
        self.names = [SITE, *shapes]
        self.coverages = [Coverage(shape, self.grid) for shape in (None, *shapes.values())]
        is_cover = np.isin(np.arange(self.classes), cover)
        outcomes = np.array([[0, GAIN], [LOSS, 1]], np.uint8)[
            np.ix_(is_cover.astype(int), is_cover.astype(int))
        ]
        outcomes[maps[0].unknown], outcomes[:, maps[0].unknown] = NODATA, NODATA
        self.outcomes = np.append(outcomes, np.uint8(NODATA))  # by the code of a pair of classes
        self.previews = [np.full(self.lattice.grid.shape, NODATA, np.uint8) for _ in self.pairs]

    def _shift(self, pair: tuple[int, int]) -> Shift:
        earlier, later = (self.maps[index] for index in pair)
        return measure_shift(earlier, later, self.grid, _overlap(self.grid, earlier, later))

    def strip(self, strip: Window, readers: Sequence[Reader]) -> tuple[list[Areas], list[Classes]]:
        size = self.classes**2
        common = np.zeros((len(self.names), len(self.maps), self.classes))
        moves = np.zeros((len(self.pairs), len(self.names), size))
        extras = np.zeros((len(self.pairs), 2))
        outcomes = [np.empty(strip.shape, np.uint8) for _ in self.pairs]
        for block in strip.blocks(strip.bottom, BLOCK_COLUMNS):
            held = self.grid.around(block, max(self.edges_px))
            wide = [
                warped(read, one.grid, moved(self.grid.part(held), *offset), NODATA)
                for read, one, offset in zip(readers, self.maps, self.offsets, strict=True)
            ]
            inner, pixel_m2 = block.within(held), self.ground.pixel_m2(block)
            dates, codes = [values[inner] for values in wide], []
            valid = [values != NODATA for values in dates]
            for number, (i, j) in enumerate(self.pairs):
                both = valid[i] & valid[j]
                codes.append(self._codes(dates[i], dates[j], both))
                self.outcomes.take(
                    codes[-1], out=outcomes[number][block.within(strip)], mode="clip"
                )
                near = both & (dates[i] != dates[j])
                for index in (i, j):
                    near &= _near_an_edge(wide[index], self.edges_px[number])[inner]
                extras[number] += pixel_m2 * np.array(
                    [np.count_nonzero(valid[i] ^ valid[j]), np.count_nonzero(near)]
                )
            always = np.logical_and.reduce(valid)
            dates = [blank_out(values.copy(), always) for values in dates] if len(dates) > 2 else []
            for zone, covered, pixel_m2 in covered_blocks(self.coverages, self.ground, block):
                here = covered.window.within(block)
                for number, values in enumerate(codes):
                    moves[number, zone] += pixel_m2 * covered.count(values[here], size)[:-1]
                for number, values in enumerate(dates):
                    common[zone, number] += (
                        pixel_m2 * covered.count(values[here], self.classes)[:-1]
                    )
        for values, preview in zip(outcomes, self.previews, strict=True):
            self.lattice.gather(values, strip, preview)
        return [common, moves, extras], outcomes

    def _codes(
        self, before: Classes, after: Classes, both: NDArray[np.bool_]
    ) -> NDArray[np.unsignedinteger]:
        kind = np.min_scalar_type(self.classes**2).type
        codes = before.astype(kind) * kind(self.classes) + after
        np.copyto(codes, self.classes**2, where=~both)
        return codes


def _near_an_edge(classes: Classes, reach_px: int) -> NDArray[np.bool_]:
    return (
        cv2.morphologyEx(classes, cv2.MORPH_GRADIENT, np.ones((2 * reach_px + 1,) * 2, np.uint8))
        > 0
    )


def compare_dates(
    maps: Sequence[ClassMap], zones: Zones, cover: Sequence[int], folder: Path, update: Update
) -> Comparison:
    """Also writes each pair's map of gains and losses of `cover` under `folder`."""
    run = _Pass(maps, zones, cover)
    files = [change_file(maps[i].date, maps[j].date) for i, j in run.pairs]
    outputs = [Parts(folder / file, run.grid, "change") for file in files]
    strips = run.ground.strips()
    totals: list[Areas] = []
    with ExitStack() as stack:
        readers = [stack.enter_context(one.reader()) for one in maps]
        for parts in outputs:
            stack.enter_context(parts.claimed())

        def work(strip: Window) -> list[Areas]:
            sums, outcomes = run.strip(strip, readers)
            for parts, values in zip(outputs, outcomes, strict=True):
                list(parts.save(strip, [values]))
            return sums

        for done, sums in enumerate(in_threads(work, strips), 1):
            totals = (
                [total + part for total, part in zip(totals, sums, strict=True)] if totals else sums
            )
            update(done / len(strips))
        for parts, (i, j) in zip(outputs, run.pairs, strict=True):
            parts.join(GAIN_LOSS, {DATE_TAG: f"{maps[i].date} to {maps[j].date}"})

    common, moves, extras = totals
    moves = moves.reshape(*moves.shape[:2], run.classes, run.classes)
    if len(maps) == 2:
        common = np.stack([moves[0].sum(axis=2), moves[0].sum(axis=1)], axis=1)
    changes = [
        Change(
            earlier=maps[i],
            later=maps[j],
            shift=run.shifts[number],
            areas=dict(zip(run.names, moves[number], strict=True)),
            left_out_m2=extras[number, 0],
            near_edges_m2=extras[number, 1],
            edge_m=run.edges_px[number] * run.pixel_m,
            file=files[number],
            preview=run.previews[number],
        )
        for number, (i, j) in enumerate(run.pairs)
    ]
    return Comparison(dict(zip(run.names, common, strict=True)), changes, run.lattice.grid)
