"""What the live classifier knows of a tile: its colour and texture, and an encoder's features."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from greenup.geo.grid import Window
from greenup.imagery.scene import Rgb, Scene, Valid
from greenup.runtime.base import Runtime
from greenup.studio.painting.flight_imagery import TILE_PX

Floats = NDArray[np.float32]

MARGIN_PX = 16  # of context round a tile, which is one of the encoder's patches
SIDE_PX = TILE_PX + 2 * MARGIN_PX
ENCODER_PX = SIDE_PX // 16 * 14  # so that each 14 px patch of DINOv2 stands for 16 px
STRIDE_PX = 4
BLURS = (1, 2.5, 6)  # in cells
# About the spread of lightness, the two colour axes and log edge strength over a landscape.
USUAL_SPREAD = np.array([40, 5, 8, 0.7], np.float32)


@dataclass(frozen=True)
class TileFeatures:
    """Each level, (cells, cells, channels), covers SIDE_PX: the tile, with its margin all round."""

    levels: list[Floats]
    valid: Valid  # of the tile alone

    def at(self, rows: NDArray[np.intp], cols: NDArray[np.intp]) -> list[Floats]:
        """For each level, (pixels, channels) at these pixels of the tile."""
        return [_bilinear(level, rows, cols) for level in self.levels]


def describe(scene: Scene, tile: Window, encoder: Runtime | None) -> TileFeatures:
    held = scene.grid.around(tile, MARGIN_PX)
    pixels = scene.read(held)
    valid = pixels.valid[tile.within(held)].copy()
    if not valid.any():
        return TileFeatures([], valid)
    top, left = MARGIN_PX - (tile.top - held.top), MARGIN_PX - (tile.left - held.left)
    margins = top, SIDE_PX - top - held.shape[0], left, SIDE_PX - left - held.shape[1]
    rgb = cv2.copyMakeBorder(np.ascontiguousarray(pixels.filled()), *margins, cv2.BORDER_REFLECT)
    if encoder is None:
        return TileFeatures([_appearance(rgb)], valid)
    patches = encoder.submit([cv2.resize(rgb, (ENCODER_PX,) * 2, interpolation=cv2.INTER_AREA)])
    return TileFeatures([_appearance(rgb), next(patches).transpose(1, 2, 0).copy()], valid)


def _appearance(rgb: Rgb) -> Floats:
    """Colour and edge strength, as they are and at three blurs."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB).astype(np.float32)
    light = cv2.extractChannel(lab, 0)
    edges = cv2.magnitude(cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1))
    size = (SIDE_PX // STRIDE_PX,) * 2
    cells = cv2.resize(np.dstack([lab, edges]), size, interpolation=cv2.INTER_AREA)
    scales = np.stack([cells, *(cv2.GaussianBlur(cells, (0, 0), blur) for blur in BLURS)], axis=2)
    scales[..., 3] = np.log(scales[..., 3] + 8)
    return (scales / USUAL_SPREAD).reshape(*size, -1)


def _bilinear(level: Floats, rows: NDArray[np.intp], cols: NDArray[np.intp]) -> Floats:
    places = (np.stack([rows, cols]) + MARGIN_PX + 0.5) * len(level) / SIDE_PX - 0.5
    (row, col), (down, across) = places.astype(int), (places % 1).astype(np.float32)[..., None]
    upper = level[row, col] * (1 - across) + level[row, col + 1] * across
    lower = level[row + 1, col] * (1 - across) + level[row + 1, col + 1] * across
    return upper * (1 - down) + lower * down
