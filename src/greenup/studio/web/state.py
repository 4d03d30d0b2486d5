"""What the page shows. It polls the cheap `pulse`, and asks for the rest when that has changed."""

import csv
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from flask import Blueprint

from greenup.core.errors import InputError
from greenup.core.text import name_key
from greenup.mapping.models import GREENNESS
from greenup.models.card import COVER_FOLDER
from greenup.report.page import REPORT
from greenup.studio.painting.areas import Kind, read_areas
from greenup.studio.painting.palette import SETS
from greenup.studio.painting.plane import Plane
from greenup.studio.painting.project import Project, Sheet
from greenup.studio.painting.rules import read_rules
from greenup.studio.painting.strokes import stamp
from greenup.studio.web.requests import desk, sheet_at
from greenup.survey.site import SITE_FILE, Site

blueprint = Blueprint("state", __name__, url_prefix="/api")


@blueprint.get("/pulse")
def pulse() -> dict[str, Any]:
    """Each of `revisions` changes when that part of the page is out of date."""
    studio, project = desk(), desk().project
    work = studio.work.describe() if studio.work else None
    ended = studio.works_started - bool(work and work["outcome"] == "running")
    painted = [(stamp(one.path), one.changes) for one in project.palette.strokes]
    revisions = {
        "imagery": studio.overviews_built,
        "paint": (*painted, stamp(project.palette.path), studio.live is None),
        "survey": stamp(project.folder / REPORT),
        "site": (studio.changes, stamp(project.folder / SITE_FILE), ended),
    }
    return {
        "revisions": {key: str(hash(value)) for key, value in revisions.items()},
        "work": work,
        "works_ended": ended,
        "chores": [chore.describe() for chore in studio.chores],
    }


@blueprint.get("/flights")
def flights() -> dict[str, Any]:
    sheets = desk().project.sheets
    return {
        "flights": [_describe(sheet, sheets[0].plane) for sheet in sheets],
        "sets": {name: legend.names for name, legend in SETS.items()},
    }


def _describe(sheet: Sheet, first: Plane) -> dict[str, Any]:
    plane, grid, on_first = sheet.plane, sheet.plane.grid, None
    if grid.crs and first.grid.crs:
        corners = shapely.MultiPoint([(0, 0), (grid.width, 0), (0, grid.height)])
        if moved := first.to_pixels([plane.to_ground(corners)], grid.crs):
            origin, across, down = shapely.get_coordinates(moved)
            axes = (across - origin) / grid.width, (down - origin) / grid.height
            on_first = np.concatenate([*axes, origin]).tolist()  # as DOMMatrix takes it
    return {
        "name": sheet.name,
        "width": grid.width,
        "height": grid.height,
        "pixel_m": grid.resolution_m(),
        "native_zoom": float(np.log2(plane.source.grid.width / grid.width)),
        "on_first": on_first,
    }


@blueprint.get("/classes")
def classes() -> dict[str, Any]:
    palette = desk().project.palette
    counts = Counter(map(name_key, palette.painted()))
    listed = [
        {"name": name, "colour": colour, "strokes": counts[name_key(name)]}
        for name, colour in palette.classes().items()
    ]
    return {"classes": listed}


@blueprint.get("/flights/<int:flight>/site")
def describe_site(flight: int) -> dict[str, Any]:
    """A fault in one file leaves the rest of the page working."""
    project, sheet, faults = desk().project, sheet_at(flight), []
    site = project.site()

    def attempt(read: Callable[[], Any], otherwise: object) -> Any:
        try:
            return read()
        except InputError as error:
            faults.append(str(error))
            return otherwise

    own, made = project.flight(sheet, site), attempt(lambda: project.map_of(sheet, site), None)
    return {
        **site.model_dump(include={"name", "permit", "language"}),
        "folder": str(project.folder.resolve()),
        "model": site.model,
        "is_built_in": site.model_at(project.folder) in (COVER_FOLDER, GREENNESS),
        "model_classes": attempt(lambda: project.model(site).legend.names, []),
        "outdated": attempt(lambda: project.is_outdated(site), False),
        "zones": attempt(lambda: _outlines(project, site, "zones", sheet.plane), []),
        "exempt": attempt(lambda: _outlines(project, site, "exempt", sheet.plane), []),
        "criteria": attempt(lambda: read_rules(project, site), []),
        "map_classes": made and list(made.legend.classes.items()),
        "has_report": (project.folder / REPORT).is_file(),
        "checked": bool(own.checked),
        "verdicts": _rows(project.folder / "criteria.csv", own.date),
        "areas": _rows(project.folder / "areas.csv", own.date),
        "faults": list(dict.fromkeys(faults)),
    }


def _outlines(project: Project, site: Site, kind: Kind, plane: Plane) -> list[dict[str, Any]]:
    areas = read_areas(project, site, kind)
    shapes = plane.to_pixels(list(areas.shapes.values()), areas.crs) if areas.shapes else []
    return [
        {
            "name": name,
            "rings": [
                shapely.get_coordinates(ring).round(1).tolist()
                for ring in shapely.get_rings(shapely.get_parts(shape.simplify(0.3)))
            ],
        }
        for name, shape in zip(areas.shapes, shapes, strict=False)
    ]


def _rows(table: Path, date: str) -> list[dict[str, str]]:
    if not table.is_file():
        return []
    with table.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if row.get("date") == date]
