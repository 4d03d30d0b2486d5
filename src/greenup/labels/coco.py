"""COCO JSON, as Roboflow and CVAT write it: polygons, and both kinds of run-length encoding."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from greenup.core.classes import Classes
from greenup.core.errors import InputError, cause
from greenup.core.legend import Legend
from greenup.core.text import count_in_json
from greenup.geo.grid import Grid, Window
from greenup.geo.shapes import burn
from greenup.imagery.sources import Source
from greenup.labels.labelled import BACKGROUND, SIDES, Found, LabelledImage, WholeLabels
from greenup.labels.labelme import image_named

MAX_ANNOTATIONS = 5_000_000
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, OverflowError, IndexError)
Region = tuple[Window, NDArray[np.bool_]]


def run_lengths(text: str) -> list[int]:
    """Each character carries 5 bits of a signed number; from the fourth on, those are differences."""
    lengths: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 60:
            raise ValueError("its run lengths are not COCO's encoding")
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if not code & 0x20:
            if code & 0x10:  # the sign bit
                value -= 1 << shift
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    if shift:
        raise ValueError("its run lengths are cut short")
    return lengths


def from_runs(runs: dict[str, Any], image: Grid) -> Region:
    counts = runs["counts"]
    lengths = run_lengths(counts) if isinstance(counts, str) else [int(count) for count in counts]
    if (
        tuple(runs["size"]) != image.shape
        or sum(lengths) != image.height * image.width
        or min(lengths) < 0
    ):
        raise ValueError(
            f"its run lengths do not fill an image of {image.width} × {image.height} px"
        )
    by_column = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return image.window, by_column.reshape(image.width, image.height).T


def from_polygons(polygons: Sequence[Any], image: Grid) -> Region | None:
    rings = [np.array(polygon, float).reshape(-1, 2) for polygon in polygons]
    rings = [ring for ring in rings if len(ring) >= 3]
    if not all((np.abs(ring) < 1e7).all() for ring in rings):
        raise ValueError("a point lies impossibly far off the image")
    pixels = Grid(image.height, image.width, Affine.identity())
    if not rings or (window := pixels.window_around(*np.concatenate(rings).T)) is None:
        return None
    shapes = [shapely.Polygon(ring) for ring in rings]
    return window, burn([(shape, 1) for shape in shapes], pixels.part(window), 0).view(bool)


class Annotations(WholeLabels):
    def __init__(
        self, path: Path, names: list[str], image: dict[str, Any], own: list[tuple[str, Any]]
    ) -> None:
        self.path, self.names, self.image, self.own = path, names, image, own

    def decode(self, legend: Legend, image: Grid) -> Classes:
        regions = []
        try:
            self.require_size(
                [
                    int(self.image.get(k) or own)
                    for k, own in zip(("height", "width"), image.shape, strict=True)
                ],
                image,
            )
            for name, outline in self.own:
                if isinstance(outline, dict):
                    region: Region | None = from_runs(outline, image)
                else:
                    region = from_polygons(
                        outline if isinstance(outline[0], list) else [outline], image
                    )
                if region:  # packed, since an image may have thousands
                    window, inside = region
                    regions.append((np.count_nonzero(inside), name, window, np.packbits(inside)))
        except DAMAGE as error:
            raise InputError(
                f"{self.path} has a damaged annotation of {self.image['file_name']}: "
                f"{cause(error)}. Export it again."
            ) from None
        classes = np.full(image.shape, self.class_id(BACKGROUND, legend), np.uint8)
        # Overlaps have no order in COCO. Painting the largest first hides the least.
        for _, name, window, bits in sorted(regions, key=lambda region: -region[0]):
            inside = (
                np.unpackbits(bits, count=int(np.prod(window.shape)))
                .reshape(window.shape)
                .view(bool)
            )
            np.copyto(classes[window.index], self.class_id(name, legend), where=inside)
        return classes


def is_coco(data: Any) -> bool:
    return isinstance(data, dict) and {"images", "annotations", "categories"} <= data.keys()


def _require_few(count: int, path: Path) -> None:
    if count > MAX_ANNOTATIONS:
        raise InputError(
            f"{path} has more than {MAX_ANNOTATIONS:,} annotations. Export it in parts."
        )


def require_few_in_coco(path: Path) -> None:
    _require_few(count_in_json(path, ("image_id", "category_id")), path)


def _outlines(path: Path, data: dict[str, Any], found: Found) -> dict[str, list[tuple[str, Any]]]:
    """Each annotated image's classes and outlines, by its id. Boxes give none."""
    _require_few(len(data["annotations"]), path)
    names = {str(one["id"]): str(one["name"]).strip() for one in data["categories"]}
    outlines: dict[str, list[tuple[str, Any]]] = {}
    for one in data["annotations"]:  # crowds too: CVAT writes every brush stroke as one
        own = outlines.setdefault(str(one["image_id"]), [])
        if one.get("segmentation"):
            own.append((names[str(one["category_id"])], one["segmentation"]))
        else:
            found.skipped.append((path, "an annotation that is only a box"))
    return outlines


def _class_names(categories: list[dict[str, Any]], used: set[str]) -> list[str]:
    if not all(one["name"] for one in categories):
        raise ValueError("a category with no name")
    # Roboflow adds one category as the parent of the others.
    parents = {
        one.get("supercategory") for one in categories if one.get("supercategory") != one["name"]
    }
    names = (str(one["name"]).strip() for one in categories)
    return [BACKGROUND, *(name for name in names if name in used or name not in parents)]


def read_coco(path: Path, data: dict[str, Any], found: Found) -> None:
    try:
        outlines = _outlines(path, data, found)
        used = {name for pairs in outlines.values() for name, _ in pairs}
        names = _class_names(data["categories"], used)
        images = [(str(one["id"]), str(one["file_name"]), one) for one in data["images"]]
    except DAMAGE as error:
        raise InputError(
            f"{path} is not whole COCO JSON (it fails at {cause(error)}). Export it again."
        ) from None
    subset = path.stem.rpartition("_")[2]
    folders = "images", "..", "../images", f"../images/{subset}", f"../{subset}"
    found.used.add(path)
    for key, name, entry in images:
        if (image := image_named(path, name, folders=folders)) is None:
            raise InputError(f"{path} labels {name}, which is missing. Put it beside that file.")
        found.used.add(image)
        if outlines.get(key) == []:  # it would teach that its objects are background
            found.skipped.append((image, "its objects have only boxes"))
        else:
            side = SIDES.get(subset.rstrip("0123456789").casefold())
            found.images.append(
                LabelledImage(
                    Source(image), Annotations(path, names, entry, outlines.get(key, [])), side
                )
            )
