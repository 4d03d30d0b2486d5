"""The report's one view of the site: pictures and outlines on a grid of square ground pixels."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio.crs import CRS
from shapely import Geometry

from greenup.core.classes import Classes
from greenup.core.legend import NODATA, Legend
from greenup.geo.grid import Grid
from greenup.geo.shapes import WGS84, in_pixels, reproject
from greenup.geo.warp import warped
from greenup.imagery.scene import Rgb
from greenup.mapping.mapfile import palette_image

SIDE_PX = 1500
FULL_SIZE_DATES = 3.5  # more dates than this share the same bytes, so that the file can be emailed


def data_url(image: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def classes_url(classes: Classes, legend: Legend) -> str:
    return data_url(
        palette_image(classes, legend.palette()), "png", transparency=NODATA, compress_level=2
    )


@dataclass(frozen=True)
class View:
    grid: Grid

    @classmethod
    def over(cls, grids: Sequence[Grid]) -> "View":
        crs = grids[0].crs
        xs, ys = np.hstack([grid.outline(crs) for grid in grids])
        frame = Grid(
            1000, 1000, Affine(np.ptp(xs) / 1000, 0, xs.min(), 0, -np.ptp(ys) / 1000, ys.max()), crs
        )
        size = np.array(frame.pixel_size_m())
        side = SIDE_PX * min((FULL_SIZE_DATES / len(grids)) ** 0.5, 1)
        return cls(
            frame.resized(*np.maximum(size / size.max() * side, 1).round().astype(int).tolist())
        )

    def classes(self, classes: Classes, grid: Grid, legend: Legend) -> str:
        return classes_url(
            warped(lambda window: classes[window.index], grid, self.grid, NODATA), legend
        )

    def imagery(self, rgb: Rgb | None, grid: Grid) -> str | None:
        if rgb is None:
            return None
        grid = grid.resized(*rgb.shape[:2])
        shown = warped(lambda window: rgb[window.index], grid, self.grid, 255, (3,), smooth=True)
        return data_url(Image.fromarray(shown), "jpeg", quality=72)

    def outline(self, shapes: Sequence[Geometry], crs: CRS | None) -> str:
        """An SVG path."""
        if not shapes:
            return ""
        polygons = shapely.get_parts(shapely.simplify(in_pixels(shapes, crs, self.grid), 0.6))
        return "".join(
            "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords[:-1]) + "Z"
            for ring in shapely.get_rings(polygons)
        )

    def anchor(self, shape: Geometry, crs: CRS | None) -> tuple[float, float]:
        (point,) = in_pixels([shape.point_on_surface()], crs, self.grid)
        return round(point.x, 1), round(point.y, 1)

    def scale_bar(self) -> tuple[float, float]:
        """A round length in metres, and the same in pixels."""
        pixel_m = self.grid.resolution_m() or 1
        most = self.grid.width * pixel_m / 4
        unit = 10 ** np.floor(np.log10(most))
        length_m = float(max(step * unit for step in (1, 2, 5) if step * unit <= most))
        return length_m, length_m / pixel_m

    def north_degrees(self) -> float:
        """How far true north is turned clockwise from the top of the view."""
        assert self.grid.transform is not None
        middle = shapely.Point(self.grid.transform @ (self.grid.width / 2, self.grid.height / 2))
        if not (degrees := reproject([middle], self.grid.crs, WGS84)):
            return 0
        (north,) = in_pixels([shapely.Point(degrees[0].x, degrees[0].y + 1e-3)], WGS84, self.grid)
        right, up = north.x - self.grid.width / 2, self.grid.height / 2 - north.y
        return round(float(np.degrees(np.arctan2(right, up))), 1)
