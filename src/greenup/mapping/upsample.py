"""From logits on coarse cells to a class for each pixel.

The result is that of bilinear upsampling followed by argmax. But where the four cells around a
pixel agree, so does any mix of them, and only the few pixels on class edges need interpolating.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from greenup.core.classes import Classes

UNDECIDED = 255
VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Interpolation:
    """For each pixel along one axis, the cell before it and how far it lies towards the next."""

    cell: NDArray[np.intp]
    fraction: NDArray[np.float32]

    @classmethod
    def of(cls, start: int, stop: int, cells_per_pixel: float, cells: int) -> Self:
        position = ((np.arange(start, stop) + 0.5) * cells_per_pixel - 0.5).clip(0, cells - 1)
        cell = np.minimum(position.astype(np.intp), max(cells - 2, 0))
        return cls(cell, (position - cell).astype(np.float32))

    def part(self, start: int, stop: int, first_cell: int) -> "Interpolation":
        """Some of the pixels, for an array of logits that begins at `first_cell`."""
        return Interpolation(self.cell[start:stop] - first_cell, self.fraction[start:stop])


def upsample_argmax(
    logits: NDArray[np.float32], rows: Interpolation, cols: Interpolation
) -> Classes:
    """`logits` is (cell rows, cell columns, classes)."""
    if 1 in logits.shape[:2]:
        logits = np.pad(logits, ((0, 1), (0, 1), (0, 0)), mode="edge")
    best = logits.argmax(axis=2).astype(np.uint8)
    corner = best[:-1, :-1]
    agreed = (corner == best[1:, :-1]) & (corner == best[:-1, 1:]) & (corner == best[1:, 1:])
    classes = np.where(agreed, corner, np.uint8(UNDECIDED)).take(cols.cell, axis=1)[rows.cell]

    _, width, count = logits.shape
    cells, pixels = logits.reshape(-1, count), classes.reshape(-1)
    undecided = np.flatnonzero(pixels == UNDECIDED)
    step = VALUES_AT_ONCE // count
    for start in range(0, len(undecided), step):
        chosen = undecided[start : start + step]
        row, col = np.divmod(chosen, classes.shape[1])
        first = rows.cell[row] * width + cols.cell[col]
        down, across = rows.fraction[row], cols.fraction[col]
        around = cells.take(first[:, None] + np.array([0, 1, width, width + 1]), axis=0)
        shares = np.stack(
            [(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across],
            axis=1,
        )
        pixels[chosen] = np.einsum("nck,nc->nk", around, shares).argmax(axis=1)
    return classes
