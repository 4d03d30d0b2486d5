"""The shift between two flights: found on a few coarse windows, then measured on many fine ones."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from math import ceil

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray

from greenup.core.legend import NODATA
from greenup.geo.grid import Grid, Window
from greenup.geo.warp import warped
from greenup.mapping.classmap import ClassMap
from greenup.survey.matching import Edges, image_edges, locate, map_edges

MAX_SHIFT_M = 10  # more than that is not the error of a drone's position
MAX_SHIFT_PX = 5  # where pixels are so large that this is further
WINDOWS_A_SIDE = 7
WINDOW_RANGE_PX = 48, 192
FINE_REACH_PX = 32
COARSE_SIDE_PX, COARSE_REACH_PX = 96, 80  # in coarse pixels
COARSE_BUDGET_PX = 60 * 10**6  # of the grid, to search before giving up
MIN_AGREEING, MIN_SHARE = 5, 0.6

Look = Callable[[Grid], Edges | None]
Matches = NDArray[np.float64]  # (windows, 2): columns and rows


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


def measure_shift(earlier: ClassMap, later: ClassMap, grid: Grid, overlap: Window) -> Shift:
    """It is corrected only if most windows agree. Ground that changed matches nothing, so stable
    ground decides."""
    down_m, across_m = grid.pixel_size_m() or (1, 1)
    limit_m = max(MAX_SHIFT_M, MAX_SHIFT_PX * across_m) + across_m
    reach = ceil(1.1 * limit_m / min(down_m, across_m)) + 4  # a peak at the limit must show whole
    use_imagery = bool(earlier.imagery and later.imagery)
    with _looking_at(earlier, use_imagery) as before, _looking_at(later, use_imagery) as after:
        search = _Search(before, after, grid, overlap)
        start = (0, 0) if reach <= FINE_REACH_PX else search.coarse(reach)
        if start is None:
            return Shift()
        found = search.fine(start, min(reach, FINE_REACH_PX))
    return _summary(found, grid, limit_m) if len(found) else Shift()


@contextmanager
def _looking_at(source: ClassMap, use_imagery: bool) -> Iterator[Look]:
    """Views of the edges in the imagery or else in the map. None where there is no data."""
    with ExitStack() as files:
        read = files.enter_context(source.reader())
        # The map already knows where the collar is.
        scene = (
            files.enter_context(replace(source.imagery, collars=False).open())
            if use_imagery and source.imagery
            else None
        )
        tones = (np.arange(256) * 0.618 % 1 * 255).astype(np.uint8)
        is_ground = np.arange(256) != NODATA
        if not scene:
            is_ground[source.unknown] = False  # shadows, mostly

        def look(view: Grid) -> Edges | None:
            valid = is_ground[warped(read, source.grid, view, NODATA)]
            if not valid.any():
                return None
            if scene:
                rgb = _averaged(lambda window: scene.read(window).rgb, scene.grid, view, (3,))
                return image_edges(rgb, valid)
            greys = _averaged(lambda window: cv2.LUT(read(window), tones), source.grid, view)
            return map_edges(greys, valid)

        yield look


def _averaged(
    read: Callable[[Window], cv2.typing.MatLike],
    source: Grid,
    view: Grid,
    channels: tuple[int, ...] = (),
) -> NDArray[np.uint8]:
    """`source` on `view`, each pixel the mean of those that it covers."""
    zoom = (view.resolution_m() or 1) / (source.resolution_m() or 1)
    size = int(zoom / 2 + 0.25) * 2 + 1  # an even size would move the picture by half a pixel

    def blurred(window: Window) -> cv2.typing.MatLike:
        return cv2.blur(read(window), (size, size)) if size > 1 else read(window)

    return warped(blurred, source, view, 0, channels, smooth=True)


@dataclass(frozen=True)
class _Search:
    before: Look
    after: Look
    grid: Grid
    overlap: Window

    def coarse(self, reach: int) -> tuple[int, int] | None:
        """The shift to within a few pixels. Each window is sought over the whole reach, so that
        ground which repeats is seen to."""
        step = ceil(reach / COARSE_REACH_PX)
        side = int(np.clip(min(self.overlap.shape) // (2 * step), 24, COARSE_SIDE_PX))
        corners = self._corners(side * step, overlapping=3)
        tries = max(COARSE_BUDGET_PX // (side * step + 2 * reach) ** 2, 2 * MIN_AGREEING)
        found, agreeing = list[tuple[float, float]](), np.empty((0, 2))
        for index in np.random.default_rng(0).permutation(len(corners)):
            view = self._view(corners[index], side, step)
            if (window := self.before(view)) is None or not window.any():
                continue
            if match := self._find(window, view, ceil(reach / step)):
                found.append(match)
                agreeing = _largest_group(found)
            tries -= 1
            if not tries or len(agreeing) >= max(3, MIN_SHARE * len(found)):
                break
        if len(agreeing) < max(2, MIN_SHARE * len(found)):
            return None
        cols, rows = np.median(agreeing, axis=0) * step
        return round(cols), round(rows)

    def fine(self, start: tuple[int, int], reach: int) -> Matches:
        """The shift in each window that has a clear match within `reach` of `start`."""
        side = int(np.clip(min(self.overlap.shape) // 5 // 16 * 16, *WINDOW_RANGE_PX))
        found = []
        for corner in self._corners(side, overlapping=1.5):
            view = self._view(corner, side, 1)
            if (window := self.before(view)) is None:
                continue
            if match := self._find(window, moved(view, *start), reach):
                found.append(match)
        return np.array(found).reshape(-1, 2) + start

    def _corners(self, side: int, overlapping: float) -> list[tuple[int, int]]:
        """Of windows spread over the overlap, at most `overlapping` to a window's side."""
        tops, lefts = (
            np.linspace(
                start, stop - side, min(WINDOWS_A_SIDE, int((stop - start) * overlapping / side))
            )
            for start, stop in self.overlap.ranges
        )
        return [(int(top), int(left)) for top in tops for left in lefts]

    def _view(self, corner: tuple[int, int], side: int, step: int) -> Grid:
        top, left = corner
        window = Window(top, top + side * step, left, left + side * step)
        return self.grid.part(window).resized(side, side)

    def _find(self, window: Edges, view: Grid, reach: int) -> tuple[float, float] | None:
        wider = view.part(Window(-reach, view.height + reach, -reach, view.width + reach))
        around = self.after(wider)
        return None if around is None else locate(window, around)


def _largest_group(found: Sequence[tuple[float, float]]) -> Matches:
    """The most matches that lie near one of them."""
    matches = np.array(found)
    apart = np.linalg.norm(matches[:, None] - matches, axis=2)
    near = apart <= np.maximum(2, np.linalg.norm(matches, axis=1, keepdims=True) / 6)
    group: Matches = matches[near[near.sum(axis=1).argmax()]]
    return group


def _summary(found: Matches, grid: Grid, limit_m: float) -> Shift:
    assert grid.transform is not None
    down_m, across_m = grid.pixel_size_m() or (1, 1)
    cols, rows = np.median(found, axis=0).tolist()
    found_m, middle_m = found * (across_m, down_m), (cols * across_m, rows * down_m)
    scatter_m = np.linalg.norm(found_m - middle_m, axis=1)
    length_m = float(np.hypot(*middle_m))
    agreeing = int((scatter_m <= max(across_m, length_m / 3)).sum())
    trusted = agreeing >= max(MIN_AGREEING, MIN_SHARE * len(found)) and length_m <= limit_m
    corrected = trusted and max(abs(cols), abs(rows)) >= 0.5
    remaining_m = scatter_m if corrected else np.linalg.norm(found_m, axis=1)
    a, b, _, d, e, _ = grid.transform[:6]
    directions = np.array([[a, b], [d, e]]) / np.hypot([a, b], [d, e])
    east_m, north_m = (directions @ middle_m).tolist()
    return Shift(
        cols=cols,
        rows=rows,
        east_m=east_m,
        north_m=north_m,
        windows=len(found),
        agreeing=agreeing,
        trusted=trusted,
        corrected=corrected,
        residual_m=float(np.median(remaining_m)) if len(found) >= MIN_AGREEING else None,
    )
