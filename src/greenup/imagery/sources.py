"""The one way that every command finds and opens imagery."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from greenup.core.errors import InputError
from greenup.core.outputs import checksum
from greenup.core.progress import Progress
from greenup.imagery import photo
from greenup.imagery.bands import Bands, NotColourError, choose_bands
from greenup.imagery.collar import Collar
from greenup.imagery.gdal import grid_of, open_raster, reading
from greenup.imagery.grid import Grid
from greenup.imagery.mosaic import Mosaic
from greenup.imagery.scene import Scene

IMAGE_SUFFIXES = {".tif", ".tiff", ".jpg", ".jpeg", ".png", ".bmp", ".webp", ".jp2", ".img"}

Paths = Path | str | Sequence[Path | str]


@dataclass(frozen=True)
class Source:
    """An image on disk, and how to read it."""

    path: Path
    bands: tuple[int, ...] = ()  # red, green, blue and perhaps near infrared, from 1
    collars: bool = True  # False where black is known to be picture

    def open(self) -> Scene:
        if self.is_photo:
            return photo.read_photo(self.path, self.collars)
        bands, collar = self._layout
        return Mosaic(open_raster(self.path), self.path, bands, collar)

    @cached_property
    def _header(self) -> tuple[Grid, bool]:
        with open_raster(self.path) as raster:
            grid, driver = grid_of(raster, self.path), raster.driver
        if (
            driver not in photo.FORMATS
            or grid.transform
            or grid.height * grid.width > photo.MAX_PIXELS
        ):
            return grid, False
        with photo.opened(self.path) as image:
            return photo.upright_grid(image), True

    @property
    def grid(self) -> Grid:
        """The scene's grid, from the header alone."""
        return self._header[0]

    @property
    def is_photo(self) -> bool:
        return self._header[1]

    @cached_property
    def band_roles(self) -> Bands:
        with open_raster(self.path) as raster, reading(self.path):
            return choose_bands(raster, self.path, self.bands)

    @cached_property
    def _layout(self) -> tuple[Bands, Collar | None]:
        """What takes a look at the whole file, found once however often it is opened."""
        bands = self.band_roles
        with Mosaic(open_raster(self.path), self.path, bands) as mosaic:
            return bands, mosaic.trace_collar() if self.collars else None

    @cached_property
    def checksum(self) -> str:
        return checksum(self.path)

    def stamp(self) -> str:
        """Changes whenever the file or the way it is read does, and takes no time to make."""
        status = self.path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {self.bands}"


def find_imagery(inputs: Paths, bands: Sequence[int], progress: Progress) -> list[Source]:
    """Files as named, and from folders every colour image at any depth. All headers are checked."""
    sources: dict[Path, Source] = {}
    for given in existing(inputs):
        found = []
        for path in filter(is_image, files_under(given)) if given.is_dir() else [given]:
            source = Source(path, tuple(bands))
            try:
                if not source.is_photo:
                    _ = source.band_roles
            except NotColourError:
                if path == given:
                    raise
                progress.say(f"Skipped {path}: it is not a colour image.")
            else:
                found.append(source)
        if not found:
            raise InputError(f"{given} holds no images. Give GeoTIFFs, JPEGs or PNGs.")
        sources |= {source.path.resolve(): source for source in found}
    return list(sources.values())


def files_under(folder: Path) -> Iterator[Path]:
    """Every file at any depth, in a fixed order, less what systems and tools hide there."""
    seen = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        above = {Path(root).resolve(), *Path(root).resolve().parents}
        seen.add(Path(root).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "x-anylabeling-exif-backup"))
            and Path(root, name).resolve() not in above | seen  # a link that leads in a circle
        )
        yield from (Path(root, name) for name in sorted(files) if not name.startswith("."))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def existing(given: Paths) -> list[Path]:
    """The paths given, each once. Patterns are expanded, since Windows shells do not."""
    paths: dict[Path, Path] = {}
    for item in [given] if isinstance(given, (str, Path)) else given:
        found: Iterable[str | Path] = [item]
        if not Path(item).exists() and not (found := sorted(glob.glob(str(item)))):  # noqa: PTH207
            raise InputError(f"{item} does not exist. Check the path.")
        for path in map(Path, found):
            paths.setdefault(path.resolve(), path)
    if not paths:
        raise InputError("No input was given. Name at least one file or folder.")
    return list(paths.values())
