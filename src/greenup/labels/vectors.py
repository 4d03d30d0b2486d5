"""Polygons drawn over an orthomosaic. Ground where nothing is drawn is ignored."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from shapely import Geometry

from greenup.core.classes import Classes
from greenup.core.errors import InputError
from greenup.core.legend import NODATA, Legend
from greenup.core.text import FORMAT_KEY, name_key, require_format
from greenup.geo.features import VECTOR_SUFFIXES, Features, read_features
from greenup.geo.grid import Grid, Window
from greenup.geo.shapes import burn, footprint
from greenup.imagery.finding import imagery_among, is_image, source_at
from greenup.imagery.sources import Source
from greenup.labels.labelled import IGNORE, Found, LabelledImage, Labels, Reading

CLASS_FIELDS = (
    "class",
    "class_name",
    "classname",
    "label",
    "landcover",
    "land_cover",
    "cover",
    "category",
    "类别",
    "地类",
)
WEAK_FIELDS = ("type", "name", "名称", "class_id", "classid", "code", "value")
CRS_HELP = "Add --labels-crs with a code like EPSG:4526, or 'map' for the image's own grid."
# Labels that the studio painted say so: they lie in the order painted, and name their image.
FORMAT_VERSION = 1
IMAGE_KEY, STROKES_LAYER = "GREENUP_IMAGE", "strokes"


def as_drawn_on(grid: Grid) -> Grid:
    """A photo lies where QGIS puts it, at (col, -row)."""
    return grid if grid.transform else replace(grid, transform=Affine.scale(1, -1))


class Polygons(Labels):
    """`shapes` are in the image's own coordinates, and are painted in order."""

    def __init__(self, path: Path, shapes: Sequence[Geometry], labels: Sequence[str]) -> None:
        self.path, self.labels, self._tree = path, labels, shapely.STRtree(shapes)
        self.names = [name for name in dict.fromkeys(labels) if name != IGNORE]

    def extent(self, image: Grid, grid: Grid) -> Window:
        left, bottom, right, top = shapely.total_bounds(self._tree.geometries)
        corners = [left, right] * 2, [bottom, bottom, top, top]
        return as_drawn_on(image).resized(*grid.shape).window_around(*corners) or Window(0, 0, 0, 0)

    def read(self, legend: Legend, image: Grid, grid: Grid, window: Window) -> Classes:
        part = as_drawn_on(image).resized(*grid.shape).part(window)
        ids = {name: self._id(name, legend) for name in (*self.names, IGNORE)}
        near = np.sort(self._tree.query(shapely.multipoints(np.column_stack(part.outline()))))
        return burn([(self._tree.geometries[i], ids[self.labels[i]]) for i in near], part, NODATA)

    def _id(self, name: str, legend: Legend) -> int:
        if name.isdecimal() and legend.find(name) is None and int(name) < len(legend):
            return int(name)
        return self.class_id(name, legend)


def find_polygons(files: Sequence[Path], reading: Reading) -> Found:
    found = Found()
    vectors = [file for file in files if file.suffix.lower() in (*VECTOR_SUFFIXES, ".json")]
    if not vectors:
        return found
    images = [file for file in files if is_image(file)]
    if not images and reading.named:  # only the labels were named
        images = sorted({f for vector in vectors for f in vector.parent.iterdir() if is_image(f)})
    sources = [source for source in imagery_among(images, reading.bands)[0] if source.grid.crs]
    drawn: dict[Source, list[tuple[Features, list[Geometry], list[str]]]] = {}
    for features in _label_files(vectors, reading, found):
        found.used.add(features.path)
        own = _own_images(features, sources, reading)
        if not own:
            found.skipped.append(
                (features.path, "there is no georeferenced image for it to lie on")
            )
        for source in own:
            crs = reading.crs if source.grid.crs else "map"
            polygons = features.stated(crs, source.grid, CRS_HELP).polygons()
            shapes = polygons.placed([as_drawn_on(source.grid)])
            drawn.setdefault(source, []).append((polygons, shapes, _labels(polygons)))
    for source, layers in drawn.items():
        pairs = [pair for _, shapes, labels in layers for pair in zip(shapes, labels, strict=True)]
        first = layers[0][0]
        if FORMAT_KEY not in first.metadata:  # a small polygon on a large one is meant to show
            pairs.sort(key=lambda pair: -pair[0].area)
        labels = Polygons(first.path, [shape for shape, _ in pairs], [name for _, name in pairs])
        found.images.append(LabelledImage(source, labels))
        found.used |= set(source.files())
    return found


def _label_files(vectors: Sequence[Path], reading: Reading, found: Found) -> list[Features]:
    """All that the user named. Of those in a folder, the ones that look like labels."""
    if reading.named:
        return [read_features(reading.named.get(one, one), usual=STROKES_LAYER) for one in vectors]
    read = []
    for vector in vectors:
        if vector.suffix.lower() != ".zip" or _holds_shapefile(vector):
            features = read_features(vector, usual=STROKES_LAYER)
            if any(shapely.get_dimensions(features.shapes) > 0):
                read.append(features)
            else:
                found.skipped.append((vector, "it holds no polygons"))
    # A zone plan often lies beside the labels. It has names, but no field of classes.
    if classed := [features for features in read if features.field(CLASS_FIELDS)]:
        plans = [features for features in read if not features.field(CLASS_FIELDS)]
        found.skipped += [(plan.path, "it has no 'class' field") for plan in plans]
    return classed or read


def _holds_shapefile(archive: Path) -> bool:
    if not zipfile.is_zipfile(archive):
        return False
    with zipfile.ZipFile(archive) as opened:
        return any(name.lower().endswith(".shp") for name in opened.namelist())


def _labels(polygons: Features) -> list[str]:
    key = polygons.field(
        [*CLASS_FIELDS, *(("layer",) if polygons.path.suffix.lower() == ".dxf" else WEAK_FIELDS)]
    )
    labels = polygons.column(key)
    fix = "Give every polygon its class there."
    if key is None:
        raise InputError(f"{polygons.path} has no 'class' field. {fix}")
    if "" in labels:
        number = labels.index("") + 1
        raise InputError(f"{polygons.path}: polygon {number} has nothing in '{key}'. {fix}")
    return [IGNORE if name_key(label) == "ignore" else label for label in labels]


def _own_images(features: Features, sources: Sequence[Source], reading: Reading) -> list[Source]:
    """Labels belong to one flight, since the ground changes between them."""
    path = features.path
    if FORMAT_KEY in features.metadata:
        require_format(features.metadata[FORMAT_KEY], FORMAT_VERSION, path)
        named = features.metadata.get(IMAGE_KEY, "//")
        if not named.replace("\\", "/").startswith("//") and (path.parent / named).exists():
            return [source_at(path.parent / named, reading.bands)]
    if len(sources) <= 1:
        return list(sources)
    first = sources[0].grid
    shapes = (
        features.stated(reading.crs, first, CRS_HELP).polygons().placed([s.grid for s in sources])
    )
    grounds = {s: footprint(s.grid, first.crs) for s in sources}
    under = [source for source in sources if shapely.intersects(grounds[source], shapes).any()]
    for fits in (
        lambda s: s.path.stem.casefold() in path.stem.casefold(),
        lambda s: s.path.parent == path.parent,
    ):
        under = [source for source in under if fits(source)] or under
    own = [grounds[source] for source in under]
    if shapely.area(own).sum() > 1.5 * shapely.union_all(own).area:
        raise InputError(
            f"{path} lies on both {under[0].path} and {under[1].path}, and labels hold for one "
            f"flight only. Name it after its image, like {under[0].path.stem}{path.suffix}."
        )
    return under
