"""Mapping with the built-in model `cover`.

Its logits are too many to blend, and it sees little beyond a tile's margin. So each tile keeps
its middle, and the middles meet edge to edge.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from greenup.core.classes import Classes
from greenup.core.legend import NODATA
from greenup.core.margins import ErrorMargins
from greenup.core.threads import CORES, in_threads, prefetch
from greenup.geo.grid import Grid, Window, nearest
from greenup.imagery.resample import resampled
from greenup.imagery.scene import Pixels, Rolling, Scene
from greenup.mapping.mapper import Mapper, Scale, Strips, blank_out, map_grid
from greenup.mapping.tiling import Tiling, as_tile
from greenup.models.card import Doubt
from greenup.runtime.base import Runtime
from greenup.runtime.cover import LEGEND, classify, heed_near_infrared

TILING = Tiling(576, 64)
FINEST_M = 0.05  # finer pixels show leaves and pebbles, cost more, and change the cover little
NIR_NOTE = "its near-infrared band helps to find living plants"
# The network learnt from pictures, whose values are not linear as reflectance is.
AS_A_PICTURE = (255 * (np.arange(256) / 255) ** (1 / 2.2)).round().astype(np.uint8)


@dataclass
class CoverMapper(Mapper):
    runtime: Runtime
    doubt: Doubt
    tiling: Tiling = TILING
    resolution_m: float | None = None  # None leaves it to the model
    model: str = ""
    margins: ErrorMargins | None = None

    legend = LEGEND

    def __post_init__(self) -> None:
        self.method = f"{self.tiling}, {self.runtime.description}"

    def _resolution_for(self, own_m: float | None) -> float | None:
        return self.resolution_m or (own_m and max(own_m, FINEST_M))

    def grid(self, grid: Grid, path: Path) -> Grid:
        return map_grid(grid, self._resolution_for(grid.resolution_m()), path)

    def notes(self, scene: Scene) -> list[str]:
        return [*scene.notes, NIR_NOTE] if scene.has_nir else list(scene.notes)

    def strips(self, scene: Scene, window: Window) -> Strips:
        grid = self.grid(scene.grid, scene.path)
        scale = Scale(self._resolution_for(scene.photo_pixel_m), None)
        seen = scale.seen(grid, scene.photo_pixel_m)
        if seen.shape == grid.shape:
            return prefetch(self._strips(scene, seen, window))
        return self._of_photo(scene, seen, window)

    def _of_photo(self, scene: Scene, seen: Grid, window: Window) -> Strips:
        """A photo's map has the photo's own pixels, whatever the network saw."""
        classes = np.concatenate(list(self._strips(scene, seen, seen.window)))
        rows = nearest(window.top, window.bottom, scene.grid.height, seen.height)
        cols = nearest(window.left, window.right, scene.grid.width, seen.width)
        yield blank_out(classes.take(cols, axis=1)[rows], scene.read(window).valid)

    def _strips(self, scene: Scene, grid: Grid, window: Window) -> Strips:
        """Tiles lie where they would for the whole scene, so a part of it comes out the same."""
        step, margin = self.tiling.tile_px - self.tiling.overlap_px, self.tiling.overlap_px // 2
        whole = Window(
            window.top // step * step, window.bottom, window.left // step * step, window.right
        )
        corners = whole.blocks(step, step)
        tiles = [Window(c.top, c.top + step, c.left, c.left + step) for c in corners]
        span = grid.around(Window(0, 0, tiles[0].left, tiles[-1].right), margin)
        view = Rolling(resampled(scene, grid), span)

        def read() -> Generator[tuple[Window, Pixels], None, None]:
            for tile in tiles:
                yield tile, view.read(grid.around(tile, margin))

        def work(item: tuple[Window, Pixels]) -> Classes:
            tile, pixels = item
            kept = tile.shared(window).within(grid.around(tile, margin))
            if not pixels.valid[kept].any():
                return np.full(pixels.valid[kept].shape, NODATA, np.uint8)
            return blank_out(self._classify(pixels, scene.is_reflectance)[kept], pixels.valid[kept])

        across = sum(tile.top == whole.top for tile in tiles)
        with closing(in_threads(work, read(), min(CORES, 16) + 1)) as done:
            while row := list(islice(done, across)):
                yield np.hstack(row)

    def _classify(self, pixels: Pixels, is_reflectance: bool) -> Classes:
        shown = (
            Pixels(cv2.LUT(pixels.rgb, AS_A_PICTURE), pixels.valid) if is_reflectance else pixels
        )
        height, width = pixels.valid.shape
        logits = next(self.runtime.submit([as_tile(shown, self.tiling.tile_px)]))
        classes = classify(logits[:, :height, :width], self.doubt)
        if pixels.nir is not None:
            heed_near_infrared(classes, pixels.rgb[..., 0], pixels.nir)
        return classes
