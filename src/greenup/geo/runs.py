"""A set of pixels as runs along rows, which takes memory by its outline and not its area."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from greenup.geo.grid import Window

Index = NDArray[np.int64]


@dataclass(frozen=True)
class Runs:
    """`starts` and `stops` are sorted positions in the image read row after row."""

    starts: Index
    stops: Index
    width: int

    def inside(self, window: Window) -> NDArray[np.bool_]:
        height, width = window.shape
        first, last = np.searchsorted(self.starts, np.array(window.ranges[0]) * self.width)
        rows, lefts = np.divmod(self.starts[first:last], self.width)
        rights = lefts + self.stops[first:last] - self.starts[first:last]
        edges = np.stack([lefts, rights], axis=1).clip(window.left, window.right) - window.left
        edges = (edges + (rows[:, None] - window.top) * width).ravel()
        lengths = np.diff(edges, prepend=0, append=height * width)
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(height, width)
