"""Choosing and drawing zones and exempt areas. A file that the user gave is copied, never changed."""

import hashlib
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Literal

from shapely import Geometry, box

from greenup.core.errors import InputError
from greenup.core.outputs import staged_file
from greenup.geo.features import VECTOR_SUFFIXES
from greenup.geo.geopackage import write_layer
from greenup.geo.shapes import reproject
from greenup.studio.painting.project import Project, Sheet
from greenup.survey.site import Site
from greenup.survey.zones import Zones, read_zones

Kind = Literal["zones", "exempt"]
PLAN = "plan"
WHOLE_FILES = tuple(suffix for suffix in (*VECTOR_SUFFIXES, ".json") if suffix != ".shp")


def read_areas(project: Project, site: Site, kind: Kind) -> Zones:
    """Exempt areas are read like zones, so that each has a name to be removed by."""
    file = getattr(site, kind)
    return _read(project, project.folder / file if file else None, site.zones_crs)


def _read(project: Project, file: Path | None, crs: str) -> Zones:
    grids = {sheet.plane.source.path: sheet.plane.source.grid for sheet in project.sheets}
    return read_zones(file, None, crs or None, grids)


def draw_area(project: Project, kind: Kind, name: str, sheet: Sheet, pixels: Geometry) -> None:
    """A second area of one name joins the first."""
    plane = sheet.plane
    if plane.grid.crs is None:
        raise InputError(
            f"{plane.source.path} has no coordinate system, so an area has no place on it. "
            "Use a georeferenced GeoTIFF."
        )
    if not pixels.intersects(box(0, 0, *plane.grid.shape[::-1])):
        raise InputError(f"That area misses {plane.source.path.name}. Draw it on the image.")
    with project.changing() as site:
        areas = read_areas(project, site, kind)
        (shape,) = reproject([plane.to_ground(pixels)], plane.grid.crs, areas.crs)
        joined = shape.union(areas.shapes[name]) if name in areas.shapes else shape
        _write(project, site, kind, Zones(areas.crs, areas.shapes | {name: joined}))


def remove_area(project: Project, kind: Kind, name: str) -> None:
    with project.changing() as site:
        areas = read_areas(project, site, kind)
        kept = {other: shape for other, shape in areas.shapes.items() if other != name}
        _write(project, site, kind, Zones(areas.crs, kept))


def _write(project: Project, site: Site, kind: Kind, areas: Zones) -> None:
    file = f"{PLAN}/drawn-{kind}.gpkg" if areas.shapes else ""
    if file:
        with staged_file(project.folder / file) as scratch:
            shapes, names = list(areas.shapes.values()), list(areas.shapes)
            write_layer(scratch, kind, shapes, {"name": names}, areas.crs, "MultiPolygon")
    setattr(site, kind, file)


def import_areas(project: Project, kind: Kind, name: str, data: bytes, crs: str) -> None:
    """Use a file that the page sent, in place of the present areas, once it proves readable."""
    suffix = PureWindowsPath(name).suffix.lower()
    if suffix not in WHOLE_FILES:
        raise InputError(
            f"{name} is not a whole vector file. Choose a GeoPackage, GeoJSON, KML or DXF, "
            "or a zip of all the files of a Shapefile."
        )
    file = f"{PLAN}/{kind}-{hashlib.sha256(data).hexdigest()[:8]}{suffix}"
    with project.changing() as site, TemporaryDirectory() as folder:
        trial = Path(folder, f"plan{suffix}")
        trial.write_bytes(data)
        try:
            _read(project, trial, crs or site.zones_crs)
        except InputError as error:
            text = str(error).replace(str(trial), name)
            raise InputError(
                text.replace("Add --zones-crs with", "Enter").replace("--zones-crs ", "")
            ) from None
        with staged_file(project.folder / file) as scratch:
            scratch.write_bytes(data)
        setattr(site, kind, file)
        site.zones_crs = crs or site.zones_crs
