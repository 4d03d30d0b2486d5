"""Arrays of class ids, and counting them."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Classes = NDArray[np.uint8]  # (H, W) class ids, with NODATA where there is none
FEW_CLASSES = 12  # up to here, a comparison per class is quicker than one histogram


def count_values(values: NDArray[Any], size: int, where: NDArray[np.bool_] | None = None) -> Counts:
    """How often each whole number below `size` occurs in an 8- or 16-bit array."""
    total, values = np.zeros(size, np.int64), np.atleast_2d(values)
    rows = max(2**19 // max(values.shape[1], 1), 1)  # few enough to stay in the cache
    for top in range(0, len(values) if values.size else 0, rows):
        part = values[top : top + rows]
        mask = None if where is None else where[top : top + rows].view(np.uint8)
        if size <= FEW_CLASSES and part.dtype == np.uint8:
            part = part if mask is None else part | (mask - np.uint8(1))
            total += [np.count_nonzero(part == value) for value in range(size)]
        else:
            total += cv2.calcHist([part], [0], mask, [size], [0, size]).ravel().astype(np.int64)
    return total
