"""Finding the labelled images in whatever a user points at, and settling their legend."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from greenup.core.classes import Counts
from greenup.core.errors import InputError
from greenup.core.legend import NODATA, Legend, legend_of, read_legend
from greenup.core.text import name_key, read_json
from greenup.geo.features import require_few_in_geojson
from greenup.geo.gdal import split_layer
from greenup.imagery.finding import Paths, existing, files_under, is_image
from greenup.labels.coco import is_coco, read_coco, require_few_in_coco
from greenup.labels.labelled import SIDES, Found, LabelledImage, Reading, Side
from greenup.labels.labelme import is_labelme, read_labelme
from greenup.labels.masks import IMAGE_FOLDERS, MASK_FOLDERS, Mask, find_masks
from greenup.labels.public import find_public
from greenup.labels.vectors import find_polygons


class NoLabelsError(InputError):
    """Imagery perhaps, but nothing that labels it."""


def find_documents(files: Sequence[Path], reading: Reading) -> Found:
    """JSON files, told apart by their content. GeoJSON is left to the reader of polygons."""
    found = Found()
    for path in (file for file in files if file.suffix.lower() == ".json"):
        require_few_in_coco(path)
        require_few_in_geojson(path)
        data = read_json(path)
        if is_labelme(data):
            read_labelme(path, data, found)
        elif is_coco(data):
            read_coco(path, data, found)
        elif not (isinstance(data, dict) and data.get("type") in ("FeatureCollection", "Feature")):
            found.used.add(path)
            found.skipped.append((path, "it is not Labelme, COCO or GeoJSON"))
    return found


# Each reader takes the files that the ones before it left.
READERS: list[Callable[[Sequence[Path], Reading], Found]] = [
    find_public,
    find_documents,
    find_masks,
    find_polygons,
]


@dataclass(frozen=True)
class LabelSet:
    images: list[LabelledImage]
    skipped: list[tuple[Path, str]]
    own_legend: Legend | None  # a public set's, or a legend.toml that came with the data
    is_public: bool

    def for_scoring(self) -> list[LabelledImage]:
        """Of a public set only its validation images, as papers score it. Otherwise all."""
        own = [image for image in self.images if image.side == "validation"]
        return own if self.is_public and own else self.images

    def names(self, more: Sequence[LabelledImage] = ()) -> list[str]:
        """The classes that the labels name, each in the first spelling seen."""
        spellings: dict[str, str] = {}
        for image in (*self.images, *more):
            for name in image.labels.names:
                spellings.setdefault(name_key(name), name)
        return sorted(spellings.values(), key=lambda name: (name != "background", name_key(name)))

    def legend(
        self, given: Path | str | Legend | None, more: Sequence[LabelledImage] = ()
    ) -> Legend:
        """The legend given, else the one that came with the data, else the labels' own names."""
        if legend := (self.own_legend if given is None else read_legend(given)):
            return legend
        if masks := [s.labels for s in self.images if isinstance(s.labels, Mask)]:
            raise InputError(
                f"{masks[0].path} is a mask, which does not name its classes. Add --legend with "
                'a file that has the line [classes], then a line like vegetation = "#2E7D32" '
                "for each class, in the order of their ids."
            )
        try:
            return legend_of(self.names(more))
        except ValueError as error:
            raise InputError(
                f"{self.images[0].labels.path} and the labels beside it give no usable legend: "
                f"{error}. Check the labels."
            ) from None


def find_labelled(data: Paths, bands: Sequence[int] = (), crs: str | None = None) -> LabelSet:
    paths = existing(data, layers=True)
    images: dict[tuple[Path, Path], LabelledImage] = {}
    skipped, legends, is_public, left = [], [], False, list[Path]()
    for files, reading in _file_sets(paths, Reading(Path(), tuple(bands), crs)):
        for reader in READERS:
            found = reader(files, reading)
            for image in found.images:
                image = replace(image, side=image.side or _side(image, reading.root))
                if bands:
                    image = replace(image, source=replace(image.source, bands=tuple(bands)))
                images[image.source.path.resolve(), image.labels.path.resolve()] = image
            skipped += found.skipped
            legends += [found.legend] if found.legend else []
            is_public |= found.legend is not None
            files = [file for file in files if file not in found.used]
        legends += [read_legend(file) for file in files if file == reading.root / "legend.toml"]
        left += filter(is_image, files)
    labelled = {path for path, _ in images}
    skipped += [(file, "it has no labels") for file in left if file.resolve() not in labelled]
    if not images:
        reason = f" ({skipped[0][0].name}: {skipped[0][1]})" if skipped else ""
        raise NoLabelsError(
            f"{', '.join(map(str, paths[:3]))} holds no labelled images{reason}. Give Labelme or COCO "
            "files, an orthomosaic with polygons, or images/ and masks/ whose files share their names."
        )
    agreed = legends[0] if legends and legends.count(legends[0]) == len(legends) else None
    return LabelSet(list(images.values()), skipped, agreed, is_public)


def _file_sets(paths: list[Path], reading: Reading) -> list[tuple[list[Path], Reading]]:
    """Each folder is searched on its own, but `images masks` as two are taken together, and so are
    files named one by one."""
    folders = [path for path in paths if path.is_dir()]
    halves = [
        f for f in folders if len(paths) > 1 and f.name.casefold() in IMAGE_FOLDERS | MASK_FOLDERS
    ]
    sets = [(list(files_under(f)), replace(reading, root=f)) for f in folders if f not in halves]
    named = {split_layer(path)[0].absolute(): path for path in paths if not path.is_dir()}
    if loose := [*named, *(file for folder in halves for file in files_under(folder.absolute()))]:
        root = Path(os.path.commonpath([file.parent for file in loose]))
        sets.append((loose, replace(reading, root=root, named=named)))
    return sets


def _side(image: LabelledImage, root: Path) -> Side | None:
    path = image.labels.path
    folders = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
    return next((SIDES[name.casefold()] for name in folders if name.casefold() in SIDES), None)


def require_not_binary(images: Sequence[LabelledImage], counts: Counts, legend: Legend) -> None:
    """Masks of only 0 and 255 mean two classes far more often than one class and `ignore`.

    `counts` is how often each value from 0 to 255 occurs in all the images' labels.
    """
    masks = [image.labels for image in images if isinstance(image.labels, Mask)]
    if masks and len(legend) > 1 and np.flatnonzero(counts).tolist() == [0, NODATA]:
        raise InputError(
            f"{masks[0].path} and the other masks hold only class 0 and 255, which means 'ignore'. "
            'If 255 is a class, give it the colour "#FFFFFF" in the legend, and 0 "#000000".'
        )


def nothing_labelled(first: LabelledImage) -> InputError:
    return InputError(
        f"{first.labels.path} and the rest hold no labelled pixel on ground with data. "
        "Check the legend's `ignore` colours, and that the labels lie on the imagery."
    )
