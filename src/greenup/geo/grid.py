"""Where an image's pixels lie, and how large they are on the ground."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from rasterio import warp
from rasterio.crs import CRS

from greenup.core.errors import InputError


@dataclass(frozen=True)
class Window:
    """Rows `top` up to `bottom` and columns `left` up to `right`, the ends left out."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def index(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:  # as rasterio takes a window
        return (self.top, self.bottom), (self.left, self.right)

    def rows(self, top: int, bottom: int) -> Self:
        """The part of this window between two rows."""
        return replace(self, top=max(top, self.top), bottom=min(bottom, self.bottom))

    def meets(self, other: Self) -> bool:
        return 0 not in self.shared(other).shape

    def shared(self, other: "Window") -> "Window":
        """The part that lies in both, which is empty if they do not meet."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, max(bottom, top), left, max(right, left))

    def within(self, outer: Self) -> tuple[slice, slice]:
        """The index of this window in an array that holds `outer`."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def blocks(self, height: int, width: int) -> list["Window"]:
        """This window, cut along the multiples of `height` and `width`."""
        return [
            Window(
                max(top, self.top),
                min(top + height, self.bottom),
                max(left, self.left),
                min(left + width, self.right),
            )
            for top in range(self.top // height * height, self.bottom, height)
            for left in range(self.left // width * width, self.right, width)
        ]


@dataclass(frozen=True)
class Grid:
    """A plain image has no `transform`. One with only a world file has no `crs`."""

    height: int
    width: int
    transform: Affine | None = None  # (col, row) -> (x, y)
    crs: CRS | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def window(self) -> Window:
        return Window(0, self.height, 0, self.width)

    def around(self, window: Window, margin: int) -> Window:
        """`window` with a margin, as far as the grid reaches."""
        return Window(
            max(window.top - margin, 0),
            min(window.bottom + margin, self.height),
            max(window.left - margin, 0),
            min(window.right + margin, self.width),
        )

    def resized(self, height: int, width: int) -> Self:
        """The same ground in another number of pixels."""
        scale = Affine.scale(self.width / width, self.height / height)
        transform = None if self.transform is None else self.transform @ scale
        return replace(self, height=height, width=width, transform=transform)

    def part(self, window: Window) -> "Grid":
        shift = Affine.translation(window.left, window.top)
        return Grid(
            *window.shape, None if self.transform is None else self.transform @ shift, self.crs
        )

    def outline(self, crs: CRS | None = None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The xs and ys of points all round the edge, in the grid's own CRS or another."""
        assert self.transform is not None
        along, steps = np.linspace(0, 4, 64, endpoint=False), range(5)
        cols = np.interp(along, steps, [0, self.width, self.width, 0, 0])
        rows = np.interp(along, steps, [0, 0, self.height, self.height, 0])
        xs, ys = self.transform @ (cols, rows)
        if crs is not None and crs != self.crs:
            xs, ys = warp.transform(self.crs, crs, xs, ys)
        return np.asarray(xs), np.asarray(ys)

    def window_around(self, xs: ArrayLike, ys: ArrayLike) -> Window | None:
        """The smallest window that holds these map points, or None if that is off the grid."""
        assert self.transform is not None
        cols, rows = ~self.transform @ (np.asarray(xs), np.asarray(ys))
        top, bottom = np.clip([np.floor(rows.min()), np.ceil(rows.max())], 0, self.height)
        left, right = np.clip([np.floor(cols.min()), np.ceil(cols.max())], 0, self.width)
        if not (top < bottom and left < right):
            return None
        return Window(int(top), int(bottom), int(left), int(right))

    def window_over(self, other: "Grid") -> Window | None:
        """The window of this grid that `other` lies in, or None if they do not meet."""
        return self.window_around(*other.outline(self.crs))

    def describe_extent(self) -> str:
        return describe_extent(*self.outline(), self.crs)

    def ground_points_m(self, rows: ArrayLike, cols: ArrayLike) -> NDArray[np.float64]:
        """Pixel corners as (..., 3) points on the ellipsoid, in metres from the Earth's centre.

        Lengths and areas between such points are true in any projection. A local mine grid is
        taken as flat, in its own unit.
        """
        assert self.transform is not None
        assert self.crs is not None
        xs, ys = self.transform @ tuple(np.broadcast_arrays(cols, rows))
        if not (self.crs.is_projected or self.crs.is_geographic):
            return np.stack([xs, ys, 0 * xs], axis=-1) * self.crs.units_factor[1]
        lons, lats = warp.transform(self.crs, "EPSG:4326", xs.ravel(), ys.ravel())
        points = warp.transform("EPSG:4979", "EPSG:4978", lons, lats, np.zeros(xs.size))
        return np.stack(points, axis=-1).reshape(*xs.shape, 3)

    def pixel_size_m(self) -> tuple[float, float] | None:
        """The ground height and width of the middle pixel, or None without a CRS."""
        if self.crs is None or self.transform is None:
            return None
        row, col = self.height / 2, self.width / 2
        corner, *ends = self.ground_points_m([row, row + 1, row], [col, col, col + 1])
        down, across = np.linalg.norm(np.array(ends) - corner, axis=1).tolist()
        if self.crs.is_projected:
            # In UTM and its like, "5 cm" means grid metres, a few parts in 10,000 off the ground.
            a, b, _, d, e, _ = (term * self.crs.units_factor[1] for term in self.transform[:6])
            stated = float(np.hypot(b, e)), float(np.hypot(a, d))
            if np.allclose(stated, (down, across), rtol=0.005, atol=0):
                return stated
        return down, across

    def resolution_m(self) -> float | None:
        """The side of a square with the middle pixel's area."""
        size = self.pixel_size_m()
        return None if size is None else float(f"{(size[0] * size[1]) ** 0.5:.4g}")

    def at_resolution(self, resolution_m: float) -> Self:
        """The same ground in square pixels of this size. Within 1% the grid stays as it is."""
        size = self.pixel_size_m()
        assert size is not None
        down, across = size[0] / resolution_m, size[1] / resolution_m
        if max(abs(down - 1), abs(across - 1)) <= 0.01:
            return self
        return self.resized(max(round(self.height * down), 1), max(round(self.width * across), 1))


def require_resolution(resolution_m: float | None) -> None:
    if resolution_m is not None and not 0 < resolution_m < 10_000:
        raise InputError(f"--resolution {resolution_m} is not a size. Give metres, like 0.05.")


def describe_crs(crs: CRS | None) -> str:
    if crs is None:
        return "no coordinate system"
    code = crs.to_epsg(confidence_threshold=90)
    return f"EPSG:{code}" if code else crs.to_wkt().split('"')[1]


def describe_extent(xs: ArrayLike, ys: ArrayLike, crs: CRS | None) -> str:
    digits = 5 if np.abs(xs).max() <= 360 else 0
    x, y = (f"{np.min(values):.{digits}f} to {np.max(values):.{digits}f}" for values in (xs, ys))
    return f"x {x}, y {y} ({describe_crs(crs)})"


def nearest(start: int, stop: int, size: int, source_size: int) -> NDArray[np.intp]:
    """For pixels `start` to `stop` of `size`, the pixel of `source_size` under each centre."""
    return (2 * np.arange(start, stop) + 1) * source_size // (2 * size)
