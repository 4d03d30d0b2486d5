"""The report's figures and tables, as plain values for its template."""

from collections.abc import Sequence
from datetime import date
from math import cos, radians
from typing import Any

import numpy as np
from PIL import Image

from greenup.core.legend import Legend
from greenup.geo.grid import describe_crs
from greenup.imagery.camera import METRES_PER_DEGREE
from greenup.mapping.photos import Photo, overlay_path
from greenup.measures.verdicts import M2_PER_HECTARE
from greenup.report.view import View, classes_url, data_url
from greenup.survey.change import GAIN_LOSS, Change
from greenup.survey.findings import Dated, Findings

MOST_CHARTS, MOST_LABELS, MOST_PATCHES, MOST_OUTLINES, MOST_PICTURES = 24, 30, 10, 1500, 300
Section = dict[str, Any]


def maps(findings: Findings, colours: Legend) -> Section:
    view = View.over([d.source.grid for d in findings.dates])
    zones = findings.terms.zones
    last = findings.dates[-1]
    labelled = list(zones.shapes.items()) if len(zones.shapes) <= MOST_LABELS else []
    ranked = sorted(
        ((thin, p) for thin in last.thin for p in thin.sparse.patches),
        key=lambda pair: -pair[1].area_m2,
    )
    crs, comparison = last.source.grid.crs, findings.comparison
    return {
        "width": view.grid.width,
        "height": view.grid.height,
        "unit": max(view.grid.width / 100, view.grid.height / 90),  # of text and line sizes
        "layers": [
            {
                "date": dated.source.date,
                "classes": view.classes(dated.scanned.preview, dated.scanned.preview_grid, colours),
                "imagery": view.imagery(dated.source),
            }
            for dated in findings.dates
        ],
        "gains": comparison
        and view.classes(comparison.changes[-1].preview, comparison.preview_grid, GAIN_LOSS),
        "zones": view.outline(list(zones.shapes.values()), zones.crs),
        "exempt": view.outline([zones.exempt] if zones.exempt else [], zones.crs),
        "labels": [(name, *view.anchor(shape, zones.crs)) for name, shape in labelled],
        "scale": view.scale_bar(),
        "north": view.north_degrees(),
        "crs": describe_crs(crs),
        "patch_outlines": view.outline([patch.outline for _, patch in ranked[:MOST_OUTLINES]], crs),
        "patches": [
            {
                "zone": thin.zone,
                "area_m2": patch.area_m2,
                "place": patch.outline.point_on_surface(),
                "at": view.anchor(patch.outline, crs),
            }
            for thin, patch in ranked[:MOST_PATCHES]
        ],
        "digits": 6 if crs and crs.is_geographic else 0,
    }


def _positions(labels: Sequence[str]) -> list[float]:
    """Where dates lie along a chart, from 0 to 1. Flights with only names are spaced evenly."""
    try:
        whole = [(label + "-07-01"[len(label) - 4 :])[:10] for label in labels]  # a year's middle
        days = np.array([date.fromisoformat(label).toordinal() for label in whole])
    except ValueError:
        days = np.arange(len(labels))
    return ((days - days.min()) / max(np.ptp(days), 1)).tolist()


def trends(findings: Findings) -> list[Section]:
    """Cover on the ground that was mapped on every date, so that a wider flight is no trend."""
    if not findings.comparison:
        return []
    labels, cover, charts = [d.source.date for d in findings.dates], findings.cover_ids, []
    for zone, areas in list(findings.comparison.common.items())[:MOST_CHARTS]:
        known = np.delete(areas, findings.dates[0].source.unknown, axis=1).sum(axis=1)
        if known.all():
            goals = [
                one.threshold
                for one in findings.terms.criteria
                if one.measure == "share"
                and zone in one.zones
                and one.classes == findings.cover
                and not one.exclude
            ]
            points = list(
                zip(labels, _positions(labels), areas[:, cover].sum(axis=1) / known, strict=True)
            )
            charts.append(
                {
                    "zone": zone,
                    "points": points,
                    "goals": goals,
                    "hectares": areas[0].sum() / M2_PER_HECTARE,
                }
            )
    return charts


def change(findings: Findings, one: Change) -> Section:
    is_cover = np.isin(range(len(findings.legend)), findings.cover_ids)
    is_other = ~is_cover & ~np.isin(range(len(is_cover)), one.later.unknown)
    hectares = {zone: areas / M2_PER_HECTARE for zone, areas in one.areas.items()}
    site = next(iter(hectares.values()))
    return {
        "change": one,
        "matrix": site,
        "shown": np.flatnonzero(site.sum(axis=0) + site.sum(axis=1)).tolist()[:12],
        "changed": site.sum() - site.trace(),
        "zones": [
            (
                zone,
                areas.sum(),
                areas[is_other][:, is_cover].sum(),
                areas[is_cover][:, is_other].sum(),
            )
            for zone, areas in hectares.items()
        ],
    }


def gallery(dates: Sequence[Dated], colours: Legend) -> Section:
    """Maps without a coordinate system, each on its own, and where drone photos were taken."""
    side = int(np.clip(3200 / len(dates[:MOST_PICTURES]) ** 0.5, 180, 900))
    pictures = []
    for dated in dates[:MOST_PICTURES]:
        overlay = overlay_path(dated.source.path)
        if overlay.is_file() and colours == dated.source.legend:
            with Image.open(overlay) as image:
                image.thumbnail((side, side))
                url = data_url(image, "jpeg", quality=70)
        else:
            step = -(-max(dated.scanned.preview.shape) // side)
            url = classes_url(np.ascontiguousarray(dated.scanned.preview[::step, ::step]), colours)
        pictures.append({"dated": dated, "url": url, "photo": Photo.from_tags(dated.source.tags)})
    photos = [Photo.from_tags(dated.source.tags) for dated in dates]
    return {
        "pictures": pictures,
        "plan": _plan(
            {n: p for n, p in enumerate(photos, 1) if p and p.camera.latitude is not None}
        ),
    }


def _plan(photos: dict[int, Photo]) -> Section | None:
    """Positions and footprints in metres east and south of their north-west corner."""
    if not photos:
        return None
    squeeze = cos(radians(next(iter(photos.values())).camera.latitude or 0))
    shapes = {
        number: np.array(
            [(p.camera.longitude, p.camera.latitude), *(p.camera.footprint(*p.shape) or ())]
        )
        * (squeeze, -1)
        * METRES_PER_DEGREE
        for number, p in photos.items()
    }
    points = np.concatenate(list(shapes.values()))
    margin = max(np.ptp(points, axis=0).max() / 10, 10)
    width, height = np.ptp(points, axis=0) + 2 * margin
    marks = {
        number: (own - points.min(axis=0) + margin).round(2).tolist()
        for number, own in shapes.items()
    }
    return {
        "width": width,
        "height": height,
        "unit": max(width / 100, height / 60),
        "marks": marks,
        "bar_m": 10 ** np.floor(np.log10(width / 2)),
    }
