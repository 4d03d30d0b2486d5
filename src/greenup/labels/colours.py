"""From the values in a mask to class ids, for index, palette and colour masks alike."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from greenup.core.classes import Classes, count_values
from greenup.core.errors import InputError
from greenup.core.legend import NODATA, Legend, hex_colour, rgb

UNKNOWN = 254
BLACK = "#000000"
ColourTable = NDArray[np.uint8]  # (entries, 3)


def voc_palette() -> ColourTable:
    """Pascal VOC's colours, which Labelme uses too: an id's bits dealt out to R, G and B in turn."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    return (bits.reshape(256, 3, 3) << np.array([7, 6, 5])[:, None]).sum(axis=1).astype(np.uint8)


def _ids_by_colour(legend: Legend) -> dict[str, int]:
    ids = {colour: index for index, colour in enumerate(legend.classes.values())}
    return ids | dict.fromkeys(legend.ignore, NODATA)


def decode_mask(
    values: NDArray[Any], palette: ColourTable | None, legend: Legend, path: Path
) -> Classes:
    """`values` is (H, W), with or without a palette, or (H, W, 3 or 4) colours."""
    if values.ndim == 3:
        return _from_colours(values, legend, path)
    if values.dtype != np.uint8:
        return _from_indices(values, legend, path)
    ids = _ids_by_colour(legend)
    counts = count_values(values, 256)
    used: list[int] = np.flatnonzero(counts).tolist()
    if palette is None or np.array_equal(palette[used], [[value] * 3 for value in used]):
        colours = {value: hex_colour([value] * 3) for value in used}
        # Grey levels are colours when the legend says so, as for a binary mask of 0 and 255.
        all_grey = all(len(set(rgb(colour))) == 1 for colour in legend.classes.values())
        white_class = ids.get("#FFFFFF", NODATA) != NODATA and BLACK in ids and len(legend) <= 2
        by_colour = (all_grey or white_class) and set(colours.values()) <= set(ids)
    else:
        colours = {value: hex_colour(palette[value]) for value in used}
        by_colour = _palette_holds_colours(palette, colours, ids)
    if not by_colour:
        return _from_indices(values, legend, path)
    if unknown := {colours[value]: counts[value] for value in used if colours[value] not in ids}:
        raise _unknown_colours(path, unknown)
    table = np.zeros(256, np.uint8)
    table[used] = [ids[colours[value]] for value in used]
    return cv2.LUT(values, table)


def _palette_holds_colours(palette: ColourTable, used: dict[int, str], ids: dict[str, int]) -> bool:
    """Whether a palette mask is a colour mask saved small, with entries in no fixed order.

    Otherwise the stored values are the ids, and the palette is only for show.
    """
    telling = {colour for colour in used.values() if colour in ids} - {BLACK}
    if len(palette) >= 8 and np.array_equal(palette[:8], voc_palette()[:8]):
        return bool(telling) and set(used.values()) <= set(ids)
    in_place = all(ids.get(colour, value) == value for value, colour in used.items())
    if telling:
        return not in_place or any(value not in ids.values() for value in used if value != NODATA)
    spare = {hex_colour(entry) for entry in palette} - {BLACK, "#FFFFFF"}
    return not spare.isdisjoint(ids) and not (in_place and list(used) == [NODATA])


def _from_indices(values: NDArray[Any], legend: Legend, path: Path) -> Classes:
    wrong = ((values < 0) | (values >= len(legend))) & (values != NODATA)
    if values.dtype.kind == "f":
        wrong |= values != np.floor(values)
    if wrong.any():
        listed = ", ".join(f"{value:g}" for value in np.unique(values[wrong])[:8])
        raise InputError(
            f"{path} holds the values {listed}, but the legend's class ids run from 0 to "
            f"{len(legend) - 1}, with 255 to ignore. Add the classes to the legend, or fix the mask."
        )
    return values.astype(np.uint8, copy=False)


@lru_cache(maxsize=2)
def _lookup(ids: tuple[tuple[str, int], ...]) -> Classes:
    table = np.full(2**24, UNKNOWN, np.uint8)
    for colour, index in ids:
        table[int.from_bytes(rgb(colour), "little")] = index
    return table


def _from_colours(values: NDArray[Any], legend: Legend, path: Path) -> Classes:
    if values.dtype != np.uint8:
        raise InputError(f"{path} is a colour mask with more than 8 bits. Save it as an 8-bit PNG.")
    rgba = np.ascontiguousarray(values)
    if rgba.shape[2] == 3:
        rgba = cv2.cvtColor(rgba, cv2.COLOR_RGB2RGBA)
    packed, clear = rgba.view("<u4")[..., 0] & 0xFFFFFF, rgba[..., 3] == 0
    classes = _lookup(tuple(_ids_by_colour(legend).items())).take(packed)
    classes[clear] = NODATA
    if not (unknown := classes == UNKNOWN).any():
        return classes
    grey = np.where(clear, np.uint8(NODATA), rgba[..., 0])
    is_id = (grey < len(legend)) | (grey == NODATA)
    if (is_id & (clear | (packed == grey * np.uint32(0x010101)))).all():
        return grey  # ids, saved in three equal channels
    colours, counts = np.unique(packed[unknown], return_counts=True)
    commonest = np.argsort(-counts)[:50]
    found = {hex_colour(int(colours[i]).to_bytes(3, "little")): counts[i] for i in commonest}
    raise _unknown_colours(path, found)


def _unknown_colours(path: Path, counts: dict[str, Any]) -> InputError:
    ranked = sorted(counts, key=lambda colour: -counts[colour])
    listed = ", ".join(f"{colour} ({counts[colour]:,} px)" for colour in ranked[:6])
    if len(ranked) > 6:
        listed += " and more"
    return InputError(
        f"{path} has colours that the legend lacks: {listed}. "
        "Add them to the legend as classes or under `ignore`, or save the mask without smoothing."
    )
