"""Vector files: GeoPackage, Shapefile (zipped too), GeoJSON, KML, KMZ and DXF."""

import dataclasses
import re
import sqlite3
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import shapely
from rasterio.crs import CRS
from shapely import Geometry

from greenup.core.errors import InputError, cause, choices
from greenup.core.text import TYPED, count_in_json, decode, name_key, read_json
from greenup.core.threads import ignoring
from greenup.geo.gdal import OFFLINE, split_layer
from greenup.geo.grid import Grid, describe_crs, describe_extent
from greenup.geo.shapes import WGS84, area_of, footprint, parse_crs, reproject

JSON_SUFFIXES = (".geojson", ".json")
VECTOR_SUFFIXES = (".gpkg", ".shp", ".zip", ".kml", ".kmz", ".dxf", ".geojson")
MAX_FEATURES = 1_000_000
# GDAL picks its driver by content, and these would have it open other files or programs.
INDIRECT = re.compile(rb"<OGRVRTDataSource|<OGRWFSDataSource|WFS_Capabilities|gdal_streamed_alg")
CAD_ESCAPE = re.compile(r"\\U\+(?!000|D[89A-F])([0-9A-F]{4})", re.IGNORECASE)
ROUGH_DATUMS = re.compile(r"Beijing.?1954|Xian.?1980")


@dataclass(frozen=True)
class Features:
    """Geometries in two dimensions, with their fields under the spelling of `name_key`."""

    path: Path
    shapes: list[Geometry]
    fields: list[dict[str, Any]]
    crs: CRS | None
    metadata: dict[str, str]
    spelt: dict[str, str] = dataclasses.field(default_factory=dict)  # each field's name in the file

    def polygons(self) -> Self:
        """Only what has an area, repaired. Closed lines, as CAD draws parcels, become polygons."""
        pairs = [(area_of(shape), f) for shape, f in zip(self.shapes, self.fields, strict=True)]
        kept = [(shape, fields) for shape, fields in pairs if not shape.is_empty]
        if not kept:
            raise InputError(
                f"{self.path} holds no polygons. Draw areas, not points or open lines."
            )
        return replace(self, shapes=[s for s, _ in kept], fields=[f for _, f in kept])

    def column(self, key: str | None) -> list[str]:
        """A field of every feature, as text; empty where there is none."""
        return [text_of(fields.get(key or "")) for fields in self.fields]

    def field(self, likely: Sequence[str]) -> str | None:
        """The first of the `likely` fields that is ever filled in."""
        filled = {key for fields in self.fields for key, value in fields.items() if text_of(value)}
        return next((key for key in likely if key in filled), None)

    def stated(self, crs: str | None, grid: Grid, option: str) -> Self:
        """With a CRS for a file that has none: a code, or 'map' for the raster's own grid."""
        if self.crs is not None:
            return self
        if crs is None:
            raise InputError(f"{self.path} does not say which coordinate system it is in. {option}")
        return replace(self, crs=grid.crs if crs.lower() == "map" else parse_crs(crs))

    def placed(self, grids: Sequence[Grid]) -> list[Geometry]:
        """The shapes in the first grid's CRS. At least one must lie on one of the grids."""
        crs = grids[0].crs
        ground = shapely.union_all([footprint(grid, crs) for grid in grids])

        def landing(shapes: Sequence[Geometry]) -> list[Geometry] | None:
            moved = reproject(shapes, self.crs, crs)
            return moved if moved and shapely.intersects(moved, ground).any() else None

        if moved := landing(self.shapes):
            return moved
        left, bottom, right, top = shapely.total_bounds(self.shapes)
        hint = "Check both coordinate systems."
        if landing(list(shapely.transform(self.shapes, lambda points: points[:, ::-1]))):
            hint = "Its x and y are swapped: export it with the easting or longitude first."
        elif 13e6 < left < 46e6 or 13e6 < ground.bounds[0] < 46e6:
            hint = "Check both, and whether the eastings should start with their zone's number."
        raise InputError(
            f"{self.path} misses the imagery: it covers "
            f"{describe_extent([left, right], [bottom, top], self.crs)}, and the imagery "
            f"{grids[0].describe_extent()}. {hint}"
        )

    def rough_datum(self, crs: CRS | None) -> str | None:
        """The name of an old datum from which there is only an approximate shift."""
        own, other = (ROUGH_DATUMS.search(c.to_wkt() if c else "") for c in (self.crs, crs))
        if (own and own[0]) == (other and other[0]):
            return None
        return describe_crs(self.crs if own else crs)


def text_of(value: object) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def read_features(given: Path | str, kind: str = "Polygon", usual: str = "") -> Features:
    """Of a GeoPackage's layers: the one named in `given`, the `usual` one, or that of this `kind`."""
    path, layer = split_layer(given)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() in JSON_SUFFIXES:
        require_few_in_geojson(path)
        features = from_geojson(read_json(path), path)
    elif path.suffix.lower() in VECTOR_SUFFIXES:
        features = _read_with_gdal(path, layer, kind, usual)
    else:
        raise InputError(
            f"{path} is not a kind of vector file that greenup reads. "
            "Save it as GeoPackage, Shapefile, GeoJSON, KML or DXF."
        )
    if not np.isfinite(shapely.get_coordinates(features.shapes)).all():
        raise InputError(f"{path} has coordinates that are not numbers. Export it again.")
    return features


def _require_few(count: int, path: Path) -> None:
    if count > MAX_FEATURES:
        raise InputError(
            f"{path} has more than {MAX_FEATURES:,} features. Export only this site's."
        )


def require_few_in_geojson(path: Path) -> None:
    _require_few(count_in_json(path, ("Feature", "geometry")), path)


def from_geojson(data: Any, path: Path) -> Features:
    try:
        items = data["features"] if data["type"].lower() == "featurecollection" else [data]
        _require_few(len(items), path)
        items = [
            item if item["type"].lower() == "feature" else {"geometry": item} for item in items
        ]
        items = [item for item in items if item.get("geometry")]
        shapes = [shapely.force_2d(shapely.geometry.shape(item["geometry"])) for item in items]
        properties = [item.get("properties") or {} for item in items]
        fields = [{name_key(k): v for k, v in own.items()} for own in properties]
        spelt = {name_key(k): k for k in dict.fromkeys(k for own in properties for k in own)}
        named = ((data.get("crs") or {}).get("properties") or {}).get("name")
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        IndexError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(
            f"{path} is not valid GeoJSON ({cause(error)}). Export it again."
        ) from None
    # Without a `crs` it should hold degrees, but programs write metres all the same.
    in_degrees = (np.abs(shapely.get_coordinates(shapes)) <= 180).all()
    crs = parse_crs(str(named)) if named else WGS84 if in_degrees else None
    return Features(path, shapes, fields, crs, {}, spelt)


@contextmanager
def vector_library(path: Path) -> Iterator[Any]:
    """pyogrio, which carries a GDAL of its own, kept off the network."""
    import pyogrio  # slow to load, and mapping has no use for it

    options = {
        **OFFLINE,
        "DXF_ENCODING": "ISO-8859-1",  # which leaves its bytes for `_decoded`
        "DXF_MERGE_BLOCK_GEOMETRIES": "NO",  # or a block's parcels and texts become one feature
        "GDAL_PAM_ENABLED": "NO",  # or a GeoPackage's metadata is copied to a file beside it
    }
    errors = (
        pyogrio.errors.DataSourceError,
        pyogrio.errors.DataLayerError,
        shapely.errors.ShapelyError,
    )
    with ignoring(Warning):  # which also makes threads take turns: these options are the process's
        before = {key: pyogrio.get_gdal_config_option(key) for key in options}
        pyogrio.set_gdal_config_options(options)
        try:
            yield pyogrio
        except (*errors, UnicodeDecodeError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} cannot be read ({cause(error)[:120]}). Export it again, with all its files."
            ) from None
        finally:
            pyogrio.set_gdal_config_options(before)


def _layers(
    library: Any, path: Path, wanted: str | None, kind: str, usual: str
) -> list[tuple[str, str, bool]]:
    """Each layer to read: GDAL's name for its file, its own name, and whether its text is raw."""
    suffix, file = path.suffix.lower(), str(path.absolute())
    with path.open("rb") as opened:
        if INDIRECT.search(opened.read(4096)):
            raise InputError(f"{path} only points to other data. Export the features themselves.")
    if Path(f"{path}-journal").exists():  # a writer was killed, and a reader cannot undo its work
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA schema_version")
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        lowered = {name.lower() for name in names}
        found = [
            (f"/vsizip/{file}/{name}", Path(name).stem, f"{name[:-4].lower()}.cpg" not in lowered)
            for name in names
            if name.lower().endswith(".shp")
        ]
    else:
        raw = suffix == ".shp" and not any(path.with_suffix(s).exists() for s in (".cpg", ".CPG"))
        raw = raw or suffix == ".dxf"
        layers = [(name, shape) for name, shape in library.list_layers(file) if shape]
        fitting = [name for name, shape in layers if kind in shape or shape == "Unknown"]
        found = [
            (file, name, raw) for name in (fitting if fitting and not wanted else dict(layers))
        ]
    names = [name for _, name, _ in found]
    if wanted := wanted or (usual if usual in names else None):
        if wanted not in names:
            raise InputError(f"{path} has no layer '{wanted}'. {choices(wanted, names)}")
        return [found[names.index(wanted)]]
    if len(found) > 1 and suffix not in (".kml", ".kmz"):  # there, each folder is a layer
        raise InputError(
            f"{path} has several layers: {', '.join(names)}. Choose one, as in {path}:{names[0]}"
        )
    return found


def _read_with_gdal(path: Path, wanted: str | None, kind: str, usual: str) -> Features:
    shapes: list[Geometry] = []
    fields, crs, metadata, spelt = [], None, dict[str, str](), dict[str, str]()
    with vector_library(path) as library:
        for file, layer, raw in _layers(library, path, wanted, kind, usual):
            info = library.read_info(file, layer=layer)
            _require_few(info["features"] + len(shapes), path)
            meta, _, wkb, columns = library.raw.read(
                file,
                layer=layer,
                force_2d=True,
                encoding="ISO-8859-1" if raw and path.suffix.lower() != ".dxf" else None,
                max_features=MAX_FEATURES + 1,
            )
            _require_few(len(wkb), path)
            keys, values = list(meta["fields"]), [column.tolist() for column in columns]
            if raw:
                keys, *values = _decoded([keys, *values])
            spelt |= {name_key(key): key for key in keys}
            for index, shape in enumerate(shapely.from_wkb(wkb, on_invalid="fix")):
                if shape is not None and not shape.is_empty:
                    shapes.append(shape)
                    fields.append(
                        {name_key(k): v[index] for k, v in zip(keys, values, strict=True)}
                    )
            metadata = info["dataset_metadata"] or {}
            if meta["crs"] and "Undefined" not in meta["crs"][:40]:
                crs = parse_crs(meta["crs"])
    return Features(path, shapes, fields, crs, metadata, spelt)


def _decoded(columns: list[list[Any]]) -> list[list[Any]]:
    """Decode all of a file's text as one, where it states no encoding that can be trusted."""
    joined = "\n".join(
        v.replace("\n", " ") for column in columns for v in column if isinstance(v, str)
    )
    # Wide characters are those that GDAL has decoded already.
    escaped = re.sub("[^\0-\xff]", lambda wide: f"\\U+{ord(wide[0]):04X}", joined)
    text = decode(escaped.encode("latin-1"), TYPED)
    texts = iter(CAD_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text).split("\n"))
    return [[next(texts) if isinstance(v, str) else v for v in column] for column in columns]
