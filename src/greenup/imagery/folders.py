"""One orthomosaic in many files: a folder of blocks, or a file for each band."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from rasterio.io import DatasetReader

from greenup.geo.gdal import grid_of, open_raster, reading
from greenup.geo.grid import Grid, Window
from greenup.geo.vrt import stacked
from greenup.imagery.bands import Bands, band_name
from greenup.imagery.camera import Camera
from greenup.imagery.overlaps import are_one_flight
from greenup.imagery.scale import Brightness
from greenup.imagery.scene import Pixels, Scene, as_pixels
from greenup.imagery.sources import Source

MAX_OVERLAP, MIN_FILL = 1.5, 0.2  # the blocks' areas, over their union's and over their frame's


@dataclass(frozen=True)
class _Several(Source):
    names: tuple[str, ...] = ()  # of the files in the folder `path`

    def files(self) -> list[Path]:
        return [self.path / name for name in self.names]


@dataclass(frozen=True)
class BandFiles(_Several):
    """As Pix4D and DJI Terra write multispectral flights: `result_Red.tif`, `result_NIR.tif`..."""

    def _raster(self) -> DatasetReader:
        with ExitStack() as stack, reading(self.path):
            rasters = {
                _band_of(file): stack.enter_context(open_raster(file)) for file in self.files()
            }
            return DatasetReader(stacked(rasters), driver=["VRT"])


def _band_of(file: Path) -> str:
    return band_name(re.split(r"[_.-]", file.stem)[-1])


def band_files(folder: Path, files: Sequence[Path]) -> BandFiles | None:
    """`files` are the folder's one-band rasters."""
    chosen = sorted(file for file in files if _band_of(file) in ("red", "green", "blue", "nir"))
    bands = list(map(_band_of, chosen))
    if len(bands) < 3 or len(set(bands)) < len(bands) or not {"red", "green"} <= set(bands):
        return None
    with ExitStack() as stack:
        grids = [grid_of(stack.enter_context(open_raster(file)), file) for file in chosen]
    if grids[0].crs is None or grids.count(grids[0]) < len(grids):
        return None
    return BandFiles(folder, names=tuple(file.name for file in chosen))


@dataclass(frozen=True)
class Blocks(_Several):
    """Files that lie side by side on one lattice of pixels."""

    @cached_property
    def _blocks(self) -> list[Source]:
        return [Source(file, self.bands, self.collars) for file in self.files()]

    @cached_property
    def _layout(self) -> tuple[Grid, list[Window]]:
        layout = _lay_out([block.grid for block in self._blocks])
        assert layout is not None
        return layout

    @cached_property
    def _placed(self) -> list[tuple[Window, Source]]:
        scaled = [replace(block, full_scale=self.band_roles.full_scale) for block in self._blocks]
        return list(zip(self._layout[1], scaled, strict=True))

    @cached_property
    def _header(self) -> tuple[Grid, Camera | None]:
        return self._layout[0], None

    @cached_property
    def dtype(self) -> str:
        return str(np.result_type(*{block.dtype for block in self._blocks}))

    @cached_property
    def _guessed_bands(self) -> Bands:
        """One scale for all: a dark block, or one with a roof, is no guide to the whole."""
        roles = [block.band_roles for block in self._blocks]
        parts = [own.brightness for own in roles if own.brightness]
        if not parts:
            return roles[0]
        brightness = Brightness.pooled(parts)
        full_scale = brightness.full_scale(self.dtype, has_nir=roles[0].nir is not None)
        return replace(roles[0], full_scale=full_scale, brightness=brightness)

    def open(self) -> Scene:
        return _Joined(self.path, self.grid, self._placed)


def _lay_out(grids: Sequence[Grid]) -> tuple[Grid, list[Window]] | None:
    first, corners = grids[0], []
    for grid in grids:
        if first.transform is None or grid.transform is None or grid.crs != first.crs:
            return None
        own = np.array([[0, grid.width, 0], [0, 0, grid.height]])
        there = np.array(~first.transform @ grid.transform @ tuple(own))
        if not np.allclose(there - there[:, :1].round(), own, rtol=0, atol=0.05):
            return None
        corners.append(there[::-1, 0].round())
    starts = np.array(corners, int)
    top, left = starts.min(axis=0).tolist()
    windows = [
        Window(row - top, row - top + grid.height, col - left, col - left + grid.width)
        for (row, col), grid in zip(starts.tolist(), grids, strict=True)
    ]
    height, width = max(w.bottom for w in windows), max(w.right for w in windows)
    return first.part(Window(top, top + height, left, left + width)), windows


def blocks(folder: Path, sources: Sequence[Source], ask: bool) -> Blocks | None:
    """Not if the files show the same ground, as flights do, or lie scattered, as samples do.

    Where it is not plain, they are refused if `ask`, and otherwise joined.
    """
    if len(sources) < 2 or (layout := _lay_out([source.grid for source in sources])) is None:
        return None
    grid, windows = layout
    boxes = [shapely.box(w.left, w.top, w.right, w.bottom) for w in windows]
    area, union = shapely.area(boxes).sum(), shapely.union_all(boxes).area
    if area > MAX_OVERLAP * union or area < MIN_FILL * grid.height * grid.width:
        return None
    if len({source.band_roles.nir is None for source in sources}) > 1:
        return None
    joined = Blocks(folder, sources[0].bands, names=tuple(source.path.name for source in sources))
    return joined if are_one_flight(joined._placed, ask) else None


class _Joined(Scene):
    def __init__(self, path: Path, grid: Grid, placed: list[tuple[Window, Source]]) -> None:
        self.path, self.grid, self._placed = path, grid, placed
        self.block_rows, self.notes = 512, [f"its {len(placed)} blocks are joined into one"]
        self.is_reflectance = placed[0][1].band_roles.is_reflectance

    def read(self, window: Window) -> Pixels:
        nir = np.zeros(window.shape, np.uint8) if self._placed[0][1].band_roles.nir else None
        pixels = Pixels(np.zeros((*window.shape, 3), np.uint8), np.zeros(window.shape, bool), nir)
        for place, source in self._placed:
            if place.meets(window):
                shared = place.shared(window)
                rows, cols = shared.within(place)
                with source.open() as scene:
                    part = scene.read(Window(rows.start, rows.stop, cols.start, cols.stop))
                into = pixels[shared.within(window)]
                if into.valid.any():  # blocks overlap, and one's empty edge must not hide the other
                    np.copyto(as_pixels(into.rgb), as_pixels(part.rgb), where=part.valid)
                else:
                    into.rgb[:] = part.rgb
                if into.nir is not None and part.nir is not None:
                    np.copyto(into.nir, part.nir, where=part.valid)
                np.logical_or(into.valid, part.valid, out=into.valid)
        return pixels
