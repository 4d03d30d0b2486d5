"""What `inspect` says of images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from greenup.core.threads import in_threads
from greenup.geo.gdal import grid_of, open_raster
from greenup.geo.grid import describe_crs
from greenup.imagery.bands import NotColourError
from greenup.imagery.finding import checked_source, files_under, imagery_among
from greenup.imagery.sources import Source


@dataclass(frozen=True)
class ImageFacts:
    path: Path
    width: int
    height: int
    crs: str
    resolution_m: float | None  # for a drone photo, an estimate
    bands: str
    valid_share: float | None
    notes: list[str]


def describe_images(
    paths: Sequence[Path], bands: Sequence[int]
) -> tuple[list[ImageFacts], list[tuple[Path, str]]]:
    """Also the files in folders that were skipped, with why."""
    facts, skipped = list[ImageFacts](), []
    for path in paths:
        if path.is_dir():
            sources, left = imagery_among(list(files_under(path)), bands)
            facts += in_threads(_describe, sources, 2)
            skipped += left
            continue
        try:
            facts.append(_describe(checked_source(path, bands)))
        except NotColourError:
            facts.append(_describe_other(path))
    return facts, skipped


def _describe_other(path: Path) -> ImageFacts:
    with open_raster(path) as raster:
        grid, bands = grid_of(raster, path), f"{raster.count} of {raster.dtypes[0]}"
    notes = ["it is not a colour image, so it cannot be mapped"]
    crs, size_m = describe_crs(grid.crs), grid.resolution_m()
    return ImageFacts(path, grid.width, grid.height, crs, size_m, bands, None, notes)


def _describe(source: Source) -> ImageFacts:
    with source.open() as scene:
        grid, notes = scene.grid, list(scene.notes)
        strips = grid.window.blocks(scene.block_rows, grid.width)
        valid = sum(int(np.count_nonzero(scene.read(strip).valid)) for strip in strips)
    if (camera := source.camera).latitude is not None:
        height = "" if camera.height_m is None else f", {camera.height_m:g} m above take-off"
        notes.append(
            f"{camera.view} view from {camera.latitude:.6f}, {camera.longitude:.6f}{height}"
        )
    return ImageFacts(
        path=source.path,
        width=grid.width,
        height=grid.height,
        crs=describe_crs(grid.crs),
        resolution_m=grid.resolution_m() or source.photo_pixel_m,
        bands=_band_names(source),
        valid_share=valid / (grid.height * grid.width),
        notes=notes,
    )


def _band_names(source: Source) -> str:
    if source.is_photo:
        return "red, green, blue"
    roles, names = source.band_roles, ("red", "green", "blue", "near infrared", "alpha")
    numbers = zip(names, (*roles.rgb, roles.nir, roles.alpha), strict=True)
    return ", ".join(f"{name} {number}" for name, number in numbers if number)
