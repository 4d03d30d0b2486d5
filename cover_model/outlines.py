"""The training labels: outlines on pictures, one file for each site under `labels/`.

An outline is `[]` for the whole picture, `[left, top, right, bottom]` for a box, or
`[x, y, x, y, ...]` for a polygon, in pixels. Where plants and ground are too finely mixed to
outline, a `split` parts them at a level of one colour index, chosen by eye for that outline.
"""

from enum import IntEnum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]
Labels = NDArray[np.uint8]


class Label(IntEnum):
    """The model's six classes, then labels that leave a choice among them."""

    VEGETATION = 0
    DRY = 1
    BARE = 2
    WATER = 3
    BUILT = 4
    UNSURE = 5
    PLANTS = 6  # living or dry
    NOT_PLANTS = 7
    NOT_LIVING = 8
    NONE = 9


def colour_index(rgb: Rgb, name: str) -> NDArray[np.float32]:
    red, green, blue = cv2.split(cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 0.7))
    total = red + green + blue + 15
    if name == "bright":
        return total / 3 - 5
    return 100 * {"green": 2 * green - red - blue, "red": red - green}[name] / total


def inside(outline: list[int], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    mask = np.full(shape[:2], not outline, np.uint8)
    if len(outline) == 4:
        left, top, right, bottom = outline
        mask[top:bottom, left:right] = 1
    elif outline:
        cv2.fillPoly(mask, [np.array(outline, np.int32).reshape(-1, 2)], 1)
    return mask.view(bool)


def draw_labels(rgb: Rgb, drawn: dict[str, Any]) -> Labels:
    """Splits are drawn first, then outlines from the largest to the smallest."""
    labels = np.full(rgb.shape[:2], Label.NONE, np.uint8)
    for split in drawn.get("split", []):
        area, index = inside(split["outline"], rgb.shape), colour_index(rgb, split["by"])
        low, high = split["at"]
        labels[area & (index <= low)] = Label[split["below"].upper()]
        labels[area & (index >= high)] = Label[split["above"].upper()]
    areas = [
        (inside(outline, rgb.shape), Label[name.upper()])
        for name, outlines in drawn.items()
        if name != "split"
        for outline in outlines
    ]
    for area, label in sorted(areas, key=lambda one: -np.count_nonzero(one[0])):
        labels[area] = label
    labels[rgb.max(axis=2) < 3] = Label.NONE  # no data
    return labels
