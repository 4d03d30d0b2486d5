"""Putting a piece's labels beside its map. Validation and `evaluate` both score this."""

from dataclasses import dataclass

import numpy as np

from greenup.core.classes import Classes
from greenup.core.legend import NODATA, Legend
from greenup.evaluation.pieces import Piece
from greenup.geo.grid import Window
from greenup.imagery.resample import resampled
from greenup.imagery.scene import Picture
from greenup.mapping.mapper import Mapper


@dataclass(frozen=True)
class Scored:
    window: Window
    truth: Classes  # NODATA where the image has no data, whatever the labels say
    predicted: Classes


def centre_crop(piece: Piece, crop_px: int | None) -> Window:
    if not crop_px or not piece.is_whole:
        return piece.window
    height, width = piece.grid.shape
    top, left = max((height - crop_px) // 2, 0), max((width - crop_px) // 2, 0)
    return Window(top, min(top + crop_px, height), left, min(left + crop_px, width))


def map_piece(piece: Piece, legend: Legend, mapper: Mapper, crop_px: int | None = None) -> Scored:
    """With `crop_px`, only a centre crop is mapped and scored."""
    window = centre_crop(piece, crop_px)
    truth = piece.image.truth(legend, piece.grid, window)
    with piece.image.source.open() as scene:
        if window == piece.window:
            predicted = mapper.classes(scene, window)
        else:
            predicted = mapper.classes(
                Picture(scene.path, resampled(scene, piece.grid).read(window))
            )
    return Scored(window, np.where(predicted == NODATA, np.uint8(NODATA), truth), predicted)
