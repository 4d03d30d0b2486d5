"""The shift between two flights, by phase correlation on many windows."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray

from greenup.core.legend import NODATA
from greenup.geo.grid import Grid, Window
from greenup.geo.warp import warped
from greenup.mapping.classmap import ClassMap

WINDOWS_A_SIDE = 7
WINDOW_RANGE_PX = 48, 384
MIN_PEAK = 7  # standard deviations; unrelated windows peak at 4 to 5
MIN_AGREEING, MIN_SHARE = 5, 0.6
MAX_SHIFT_M = 10  # more than that is not the error of a drone's position

Pixels = NDArray[np.float32]
Look = Callable[[Grid], Pixels | None]


@dataclass(frozen=True)
class Shift:
    """Where the later flight shows ground, less where the earlier one does."""

    cols: float = 0  # in pixels of the grid that they are compared on
    rows: float = 0
    east_m: float = 0
    north_m: float = 0
    windows: int = 0  # that gave a clear match
    agreeing: int = 0
    trusted: bool = False
    corrected: bool = False
    residual_m: float | None = None  # the typical shift that remains in a window

    def after(self, applied: NDArray[np.floating], grid: Grid) -> "Shift":
        """For two dates that are aligned through the ones between: what that leaves of it."""
        left_m = float(np.hypot(self.cols - applied[0], self.rows - applied[1])) * (
            grid.resolution_m() or 1
        )
        residual_m = (
            None if self.residual_m is None else max(left_m, self.residual_m * self.corrected)
        )
        return replace(self, corrected=bool(applied.any()), residual_m=residual_m)


def moved(grid: Grid, cols: float, rows: float) -> Grid:
    assert grid.transform is not None
    return replace(grid, transform=grid.transform @ Affine.translation(cols, rows))


@contextmanager
def _looking_at(source: ClassMap, use_imagery: bool) -> Iterator[Look]:
    """Views of the imagery's brightness or else of the map. None where data is missing."""
    with ExitStack() as files:
        read = files.enter_context(source.reader())
        # The map already knows where the collar is.
        scene = (
            files.enter_context(replace(source.imagery, collars=False).open())
            if use_imagery and source.imagery
            else None
        )
        tones = (np.arange(256) * 0.618 % 1).astype(np.float32)

        def look(grid: Grid) -> Pixels | None:
            classes = warped(read, source.grid, grid, NODATA)
            if (missing := classes == NODATA).mean() > 0.02:
                return None
            if scene:
                grey = warped(
                    lambda w: cv2.cvtColor(scene.read(w).rgb, cv2.COLOR_RGB2GRAY),
                    scene.grid,
                    grid,
                    0,
                    smooth=True,
                )
                values = np.log1p(grey.astype(np.float32))
            else:
                values = tones[classes]
            return np.where(missing, 0, values - values[~missing].mean()).astype(np.float32)

        yield look


def _has_corners(values: Pixels) -> bool:
    """A lone straight edge that moves is as likely a front of regrowth as a shift."""
    gradients = np.stack(
        [cv2.Sobel(cv2.blur(values, (5, 5)), -1, *d).ravel() for d in ((1, 0), (0, 1))]
    )
    weak, strong = np.linalg.eigvalsh(gradients @ gradients.T)
    return bool(weak > 0.05 * strong > 0)


def _match(before: Pixels | None, after: Pixels | None) -> tuple[float, float] | None:
    if before is None or after is None or not (_has_corners(before) and _has_corners(after)):
        return None
    taper = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F)
    spectrum = np.fft.rfft2(after * taper) * np.conj(np.fft.rfft2(before * taper))
    surface = np.fft.irfft2(spectrum / (np.abs(spectrum) + 1e-9), before.shape)
    surface = cv2.GaussianBlur(np.fft.fftshift(surface).astype(np.float32), (0, 0), 0.8)
    row, col = np.unravel_index(surface[1:-1, 1:-1].argmax(), np.subtract(surface.shape, 2))
    peak = surface[row : row + 3, col : col + 3]
    if peak[1, 1] < MIN_PEAK * 1.48 * np.median(np.abs(surface)):
        return None
    # The top of a parabola through the peak and its two neighbours, on each axis.
    down, across = ((a - c) / (2 * (a - 2 * b + c) - 1e-12) for a, b, c in (peak[:, 1], peak[1]))
    height, width = before.shape
    return float(col + 1 + across - width // 2), float(row + 1 + down - height // 2)


def measure_shift(earlier: ClassMap, later: ClassMap, grid: Grid, overlap: Window) -> Shift:
    """It is corrected only if most windows agree. Ground that changed matches nothing, so stable
    ground decides."""
    side = int(np.clip(min(overlap.shape) // 5 // 16 * 16, *WINDOW_RANGE_PX))
    tops, lefts = (
        np.linspace(start, stop - side, min(WINDOWS_A_SIDE, (stop - start) * 3 // (2 * side)))
        .astype(int)
        .tolist()
        for start, stop in overlap.ranges
    )
    views = [
        grid.part(Window(top, top + side, left, left + side)) for top in tops for left in lefts
    ]
    use_imagery = bool(earlier.imagery and later.imagery)
    with _looking_at(earlier, use_imagery) as before, _looking_at(later, use_imagery) as after:
        matches = [_match(before(view), after(view)) for view in views]
    found = np.array([match for match in matches if match]).reshape(-1, 2)
    if not len(found):
        return Shift()

    assert grid.transform is not None
    down_m, across_m = grid.pixel_size_m() or (1, 1)
    middle = np.median(found, axis=0)
    scatter_m = np.linalg.norm((found - middle) * (across_m, down_m), axis=1)
    length_m = float(np.hypot(*(middle * (across_m, down_m))))
    agreeing = int((scatter_m <= max(across_m, length_m / 3)).sum())
    trusted = agreeing >= max(MIN_AGREEING, MIN_SHARE * len(found)) and length_m <= max(
        MAX_SHIFT_M, 5 * across_m
    )
    corrected = trusted and bool(np.abs(middle).max() >= 0.5)
    remaining_m = scatter_m if corrected else np.linalg.norm(found * (across_m, down_m), axis=1)
    a, b, _, d, e, _ = grid.transform[:6]
    directions = np.array([[a, b], [d, e]]) / np.hypot([a, b], [d, e])
    east_m, north_m = (directions @ (middle * (across_m, down_m))).tolist()
    residual_m = float(np.median(remaining_m)) if len(found) >= MIN_AGREEING else None
    return Shift(
        middle[0], middle[1], east_m, north_m, len(found), agreeing, trusted, corrected, residual_m
    )
