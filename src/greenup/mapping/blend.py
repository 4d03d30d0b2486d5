"""Running a network over a scene, one row of tiles at a time, and blending where tiles overlap."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from greenup.core.threads import prefetch
from greenup.imagery.grid import Window
from greenup.imagery.scene import Pixels, Rolling, Scene, Valid
from greenup.mapping.tiling import Axis, Tiling
from greenup.runtime.base import Logits, Runtime, Tile


@dataclass(frozen=True)
class Band:
    """Rows of cells that no later tile touches, and the validity of the pixels under them."""

    top: int
    left: int
    logits: NDArray[np.float32]  # (cell rows, cell columns, classes)
    valid: Valid


@dataclass(frozen=True)
class _Started:
    row: int
    cols: list[int]  # the tiles that hold any data
    logits: Iterator[Logits]
    valid: Valid


class Blender:
    """Tiles lie where they would for the whole scene, so a part of it comes out the same."""

    def __init__(
        self, scene: Scene, runtime: Runtime, tiling: Tiling, stride_px: int, classes: int
    ) -> None:
        self.scene, self.runtime, self.classes = Rolling(scene), runtime, classes
        self.tile_px, self.stride_px = tiling.tile_px, stride_px
        self.down = Axis.covering(scene.grid.height, tiling, stride_px)
        self.across = Axis.covering(scene.grid.width, tiling, stride_px)

    def bands(self, cells: Window) -> Generator[Band, None, None]:
        """From top to bottom. They cover `cells`; what they hold beyond that is incomplete."""
        rows = self.down.touching(cells.top, cells.bottom - 1)
        cols = self.across.touching(cells.left, cells.right - 1)
        size = self.down.tile_cells
        left = self.across.starts[cols[0]]
        width = self.across.starts[cols[-1]] + size - left
        unfinished = np.zeros((0, width, self.classes), np.float32)
        # Prefetching starts the next row of tiles while this one is still in the network.
        for started in prefetch(self._start(row, cols) for row in rows):
            blended = np.zeros((size, width, self.classes), np.float32)
            blended[: len(unfinished)] = unfinished
            for col, logits in zip(started.cols, started.logits, strict=True):
                logits *= np.outer(self.down.weights[started.row], self.across.weights[col])
                start = self.across.starts[col] - left
                blended[:, start : start + size] += logits.transpose(1, 2, 0)
            top = self.down.starts[started.row]
            done = size if started.row == rows[-1] else self.down.starts[started.row + 1] - top
            unfinished = blended[done:]
            yield Band(top, left, blended[:done], started.valid[: done * self.stride_px])

    def _start(self, row: int, cols: list[int]) -> _Started:
        height, width = self.scene.grid.shape
        top = self.down.starts[row] * self.stride_px
        lefts = [self.across.starts[col] * self.stride_px for col in cols]
        window = Window(
            top, min(top + self.tile_px, height), lefts[0], min(lefts[-1] + self.tile_px, width)
        )
        pixels = self.scene.read(window)
        tiles = {
            col: self._pad(part)
            for col, left in zip(cols, np.subtract(lefts, lefts[0]), strict=True)
            if (part := pixels[:, left : left + self.tile_px]).valid.any()
        }
        return _Started(row, list(tiles), self.runtime.submit(list(tiles.values())), pixels.valid)

    def _pad(self, pixels: Pixels) -> Tile:
        """Mirror a scene that is smaller than a tile, so that the pooled context stays its own."""
        missing = [(0, self.tile_px - side) for side in pixels.valid.shape]
        rgb = pixels.filled()
        return np.pad(rgb, [*missing, (0, 0)], mode="symmetric") if np.any(missing) else rgb
