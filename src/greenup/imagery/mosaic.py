"""Rasters that GDAL reads by window: orthomosaics, and images too large to hold."""

from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from greenup.core.threads import in_threads
from greenup.geo.gdal import grid_of, reading
from greenup.geo.grid import Window
from greenup.imagery.bands import Bands
from greenup.imagery.collar import Collar, blank_kinds, find_collar
from greenup.imagery.scene import Pixels, Scene

JPEG_TOLERANCE = 12  # how far JPEG's ringing moves a collar from pure black or white
BYTES_AT_ONCE = 2**25


class Mosaic(Scene):
    def __init__(
        self, raster: DatasetReader, path: Path, bands: Bands, collar: Collar | None = None
    ) -> None:
        self.raster, self.path, self.grid = raster, path, grid_of(raster, path)
        self.bands, self.collar, self._lock = bands, collar, Lock()
        with reading(path):
            self._masked = raster.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._block = raster.block_shapes[0]
        # A file that is one huge strip is still read in bands of a modest height.
        self.block_rows = (
            256 if self._block[0] > 2048 else -(-256 // self._block[0]) * self._block[0]
        )
        lossy = "JPEG" in raster.driver + raster.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
        self._tolerance = JPEG_TOLERANCE if lossy else int(bands.full_scale != 255)
        self.is_reflectance = bands.is_reflectance
        self.notes = [collar.describe(self.grid)] if collar else []
        if len(set(bands.rgb)) < 3:
            self.notes.append("one band stands in for a colour that it lacks")
        if bands.is_nir_guessed:
            colours = ",".join(map(str, bands.rgb))
            self.notes.append(
                f"unnamed band {bands.nir} is taken for near infrared, unless you add "
                f"--bands {colours}"
            )
        if raster.dtypes[0] != "uint8":
            self.notes.append(
                f"its {raster.dtypes[0]} values are read as 0 to {bands.full_scale:g}"
            )

    def close(self) -> None:
        with self._lock:
            self.raster.close()

    def read(self, window: Window) -> Pixels:
        pixels = self._read_declared(window)
        if self.collar:
            np.logical_and(pixels.valid, ~self.collar.inside(window), out=pixels.valid)
        return pixels

    def trace_collar(self) -> Collar | None:
        """Only a file whose border is blank pays for this extra pass over its pixels."""
        if not any(map(self._shows_blank, self._border())):
            return None
        strips = self.grid.window.blocks(self.block_rows, self.grid.width)
        kinds = in_threads(lambda strip: self._blank(self._read_declared(strip)), strips, 1)
        collar = find_collar(kinds, self.grid)
        return collar if len(collar.starts) else None

    def _border(self) -> list[Window]:
        height, width = self.grid.shape
        if self.bands.alpha or self._masked:  # trust it, unless it leaves a blank corner in
            return [Window(r, r + 1, c, c + 1) for r in (0, height - 1) for c in (0, width - 1)]
        rows = [Window(row, row + 1, 0, width) for row in (0, height - 1)]
        return rows + [Window(0, height, col, col + 1) for col in (0, width - 1)]

    def _shows_blank(self, window: Window) -> bool:
        pixels = self._read_declared(window)
        return bool(self._blank(pixels)[pixels.valid].any())

    def _blank(self, pixels: Pixels) -> NDArray[np.uint8]:
        return blank_kinds(pixels, self._tolerance, white=self.grid.transform is not None)

    def _read_declared(self, window: Window) -> Pixels:
        """Pixels that are valid by the file's own alpha, mask, nodata value and NaNs."""
        pixels = Pixels(
            np.empty((*window.shape, 3), np.uint8),
            np.ones(window.shape, bool),
            np.empty(window.shape, np.uint8) if self.bands.nir else None,
        )
        pixel_bytes = self.raster.count * np.dtype(self.raster.dtypes[0]).itemsize
        blocks = max(BYTES_AT_ONCE // (pixel_bytes * self.block_rows * self._block[1]), 1)
        for part in window.blocks(self.block_rows, blocks * self._block[1]):
            self._decode(part, pixels[part.within(window)])
        return pixels

    def _decode(self, window: Window, into: Pixels) -> None:
        bands = [band for band in (*self.bands.rgb, self.bands.nir, self.bands.alpha) if band]
        raw = np.empty((*window.shape, len(bands)), self.raster.dtypes[0])
        valid = into.valid
        with self._lock, reading(self.path):
            self.raster.read(bands, window=window.ranges, out=raw.transpose(2, 0, 1))
            if self._masked:
                valid &= self.raster.read_masks(1, window=window.ranges) > 0
        if self.bands.alpha:
            valid &= _channel(raw, len(bands) - 1) > 0
        if self.raster.nodata is not None or raw.dtype.kind == "f":
            red, green, blue = (_channel(raw, index) for index in range(3))
            if (nodata := self.raster.nodata) is not None:
                valid &= (red != nodata) | (green != nodata) | (blue != nodata)
            if raw.dtype.kind == "f":
                valid &= np.isfinite(red) & np.isfinite(green) & np.isfinite(blue)
        values = _to_8_bits(raw, self.bands.full_scale)
        if len(bands) == 4:  # far quicker than numpy's copy of three bytes in four
            cv2.cvtColor(values, cv2.COLOR_RGBA2RGB, into.rgb)
        else:
            into.rgb[:] = values[..., :3]
        if into.nir is not None:
            into.nir[:] = _channel(values, 3)


def _channel(values: NDArray[Any], index: int) -> NDArray[Any]:
    return cv2.extractChannel(values, index) if values.dtype == np.uint8 else values[..., index]


def _to_8_bits(raw: NDArray[Any], full_scale: float) -> NDArray[np.uint8]:
    if raw.dtype == np.uint8:
        return raw
    flat = raw.reshape(len(raw), -1)
    if raw.dtype != np.uint16:
        flat = np.clip(flat, 0, full_scale, dtype=np.float32, casting="unsafe")
    return cv2.convertScaleAbs(flat, alpha=255 / full_scale).reshape(raw.shape)
