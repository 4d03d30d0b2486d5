"""Reading one grid's pixels onto another grid, in any pair of coordinate systems."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio import warp

from greenup.geo.grid import Grid, Window

EARTH_RADIUS_M = 6.4e6
SOURCE_SIDE_PX = 4096


def warped(
    read: Callable[[Window], NDArray[Any]],
    source: Grid,
    onto: Grid,
    fill: int,
    channels: tuple[int, ...] = (),
    smooth: bool = False,
) -> NDArray[np.uint8]:
    """All of `onto`, by nearest neighbour unless `smooth`, with `fill` beyond `source`.

    It goes block by block, each small enough that an affine map is true to a twentieth of a pixel.
    """
    result = np.full((*onto.shape, *channels), fill, np.uint8)
    zoom = np.abs(_to_source(source, onto, onto.window)[:, :2]).sum(axis=1).max()
    side = SOURCE_SIDE_PX / max(zoom, 1)
    if source.crs != onto.crs:
        side = min(side, np.sqrt(EARTH_RADIUS_M / 20 / (onto.resolution_m() or 1)))
    for block in onto.window.blocks(*[max(int(side), 8)] * 2):
        matrix = _to_source(source, onto, block)
        height, width = block.shape
        cols, rows = matrix @ [[0, width, 0, width], [0, 0, height, height], [1] * 4]
        reach = Window(
            int(rows.min()) - 1, int(rows.max()) + 2, int(cols.min()) - 1, int(cols.max()) + 2
        )
        if not reach.meets(source.window):
            continue
        held = source.around(reach, 0)
        # OpenCV counts from pixel centres. The nudge settles ties the same way everywhere.
        matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.499 - (held.left, held.top)
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)
        result[block.index] = cv2.warpAffine(
            read(held), matrix, (width, height), flags=flags, borderValue=(fill,) * 4
        )
    return result


def _to_source(source: Grid, onto: Grid, block: Window) -> NDArray[np.float64]:
    """The 2×3 matrix from (col, row) in `block` to (col, row) of `source`, from pixel corners."""
    assert source.transform is not None
    assert onto.transform is not None
    height, width = block.shape
    cols, rows = np.array([[0, width, 0, width], [0, 0, height, height]], float)
    xs, ys = onto.transform @ (cols + block.left, rows + block.top)
    if source.crs != onto.crs:
        xs, ys = map(np.array, warp.transform(onto.crs, source.crs, xs, ys))
    corners = np.column_stack([cols, rows, np.ones(4)])
    return np.linalg.lstsq(corners, np.column_stack(~source.transform @ (xs, ys)))[0].T.copy()
