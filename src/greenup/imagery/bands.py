"""Which band of a raster is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from greenup.core.errors import InputError
from greenup.geo.grid import Grid
from greenup.imagery.scale import Brightness

COLOURS = ("red", "green", "blue")
SMOOTHEST_NIR = 0.1  # of the green band's grain; heights and temperatures are far smoother
ALIASES = {"r": "red", "g": "green", "b": "blue", "nearinfrared": "nir", "nearir": "nir"}


class NotColourError(InputError):
    """A raster that opens, but holds heights, classes or a single band."""


@dataclass(frozen=True)
class Bands:
    """Band numbers count from 1."""

    rgb: tuple[int, ...]
    nir: int | None
    alpha: int | None
    full_scale: float
    brightness: Brightness | None = None  # what the scale was guessed from; 8 bits need no guess
    is_nir_guessed: bool = False

    @property
    def is_reflectance(self) -> bool:
        return self.nir is not None and self.full_scale != 255


def choose_bands(raster: DatasetReader, path: Path, given: Sequence[int] = ()) -> Bands:
    """Go by the user's choice, then the bands' descriptions, then their colour tags."""
    if raster.count < 3:
        raise NotColourError(
            f"{path} has {raster.count} band{'s' * (raster.count > 1)}, so it holds heights, "
            "classes or a single colour. Give an image with red, green and blue bands."
        )
    eight_bit = raster.dtypes[0] == "uint8"
    sample = _sample(raster, 3 if eight_bit else 10) if raster.count > 3 or not eight_bit else None
    names = [band_name(text) for text in raster.descriptions]
    if not given and {"red", "green", "nir"} <= set(names) and "blue" not in names:
        # As on a Mavic 3M.
        given = [names.index(name) + 1 for name in ("red", "green", "green", "nir")]
    if not set(COLOURS) <= set(names):
        tags = [tag.name for tag in raster.colorinterp]
        names = [name or tag for name, tag in zip(names, tags, strict=True)]
    alpha = None if sample is None else _alpha_band(sample, names, given)
    others = [band for band in raster.indexes if band != alpha]
    is_guessed = False

    if given:
        if len(given) not in (3, 4) or not set(given) <= set(raster.indexes):
            raise InputError(
                f"{path} has {raster.count} bands, which --bands {','.join(map(str, given))} does "
                "not fit. Give the numbers of red, green, blue and, if present, near infrared."
            )
        rgb, nir = tuple(given[:3]), given[3] if len(given) == 4 else None
    elif set(COLOURS) <= set(names):
        rgb = tuple(names.index(colour) + 1 for colour in COLOURS)
        nir = names.index("nir") + 1 if "nir" in names else None
        spare = [band for band in others if band not in rgb]
        if nir is None and len(spare) == 1 and names[spare[0] - 1] in ("", "undefined", "alpha"):
            assert sample is not None
            is_guessed = _grain(sample[spare[0] - 1]) >= SMOOTHEST_NIR * _grain(sample[rgb[1] - 1])
            nir = spare[0] if is_guessed else None
    elif len(others) == 3 and "nir" not in names:
        rgb, nir = tuple(others), None
    else:
        raise InputError(
            f"{path} has {raster.count} bands and does not say which are red, green and blue. "
            "Give their numbers, then any near infrared: for example --bands 3,2,1,5."
        )
    if eight_bit or sample is None:
        return Bands(rgb, nir, alpha, 255, is_nir_guessed=is_guessed)
    brightness = _brightness(raster, sample, (*rgb, nir) if nir else rgb, alpha)
    full_scale = brightness.full_scale(raster.dtypes[0], has_nir=nir is not None)
    return Bands(rgb, nir, alpha, full_scale, brightness, is_guessed)


def band_name(description: str | None) -> str:
    """'Red', 'red (668 nm)' and 'Band 1: R' are all 'red'; 'Red edge' is not."""
    letters = re.sub(r"band|nm\b|[^a-z]", "", (description or "").lower())
    return ALIASES.get(letters, letters)


def _sample(raster: DatasetReader, per_side: int) -> NDArray[Any]:  # (bands, pixels)
    """Patches from all over the raster; or, where they find little, all of it thinned out."""
    blocks = Grid(*raster.shape).window.blocks(64, 64) if max(raster.shape) <= 64 * per_side else []
    if not blocks:
        tops, lefts = (
            np.unique(((np.arange(per_side) + 0.5) / per_side * side).astype(int) // 64 * 64)
            for side in raster.shape
        )
        windows = [((top, top + 64), (left, left + 64)) for top in tops for left in lefts]
    else:
        windows = [block.ranges for block in blocks]
    sample = np.hstack([raster.read(window=w).reshape(raster.count, -1) for w in windows])
    if blocks or len(np.unique(sample[0, ::7])) > 3:
        return sample
    shape = min(raster.height, 1024), min(raster.width, 1024)
    return raster.read(out_shape=shape).reshape(raster.count, -1)


def _grain(band: NDArray[Any]) -> float:
    """The mean step between neighbouring pixels, over their mean value."""
    values = band[np.isfinite(band) & (band > 0)].astype(float)
    return float(np.abs(np.diff(values)).mean() / values.mean()) if len(values) > 1 else 0


def _alpha_band(sample: NDArray[Any], names: list[str], given: Sequence[int]) -> int | None:
    """Real alpha is almost all zero or its maximum. A band tagged alpha may be near infrared."""
    band = names.index("alpha") + 1 if "alpha" in names else len(names)
    if len(names) == 3 or band in given or names[band - 1] not in ("", "undefined", "alpha"):
        return None
    values = np.nan_to_num(sample[band - 1])
    present = values[values > 0]
    return band if not present.size or np.mean(present == present.max()) > 0.8 else None


def _brightness(
    raster: DatasetReader, sample: NDArray[Any], bands: Sequence[int], alpha: int | None
) -> Brightness:
    values = sample[[band - 1 for band in bands]]
    if alpha:
        values = values[:, sample[alpha - 1] > 0]
    values = np.where(np.isfinite(values) & (values != raster.nodata), values, 0)
    brightest = values.max(axis=0)
    is_coloured = brightest > values.min(axis=0)
    if not is_coloured.any():  # grey says little, as collars are grey: it counts as one pixel
        return Brightness.of(np.array([brightest.max(initial=0)]), weight_px=1)
    return Brightness.of(brightest[is_coloured], raster.height * raster.width / sample.shape[1])
