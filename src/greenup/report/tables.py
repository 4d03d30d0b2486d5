"""Findings as rows, as CSV files, and as a GeoPackage for QGIS."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import numpy as np

from greenup.accuracy.estimates import Estimate
from greenup.core.tables import write_csv
from greenup.geo.geopackage import write_layer
from greenup.geo.shapes import reproject
from greenup.measures.verdicts import M2_PER_HECTARE
from greenup.survey.findings import Findings
from greenup.survey.zones import COMMON, SITE

AREAS, CHANGE, CRITERIA = "areas.csv", "change.csv", "criteria.csv"
COVERAGE, ACCURACY, GEOPACKAGE = "coverage.csv", "accuracy.csv", "results.gpkg"
FILES = (AREAS, CHANGE, CRITERIA, COVERAGE, ACCURACY, GEOPACKAGE)


@dataclass(frozen=True)
class Area:
    date: str
    zone: str
    name: str  # of the class
    hectares: float | None
    share: float | None  # of the zone's mapped ground
    estimate_hectares: float | None = None
    low_hectares: float | None = None
    high_hectares: float | None = None


@dataclass(frozen=True)
class Transition:
    from_date: str
    to_date: str
    zone: str
    from_class: str
    to_class: str
    hectares: float


def area_rows(findings: Findings) -> list[Area]:
    rows = []
    for number, dated in enumerate(findings.dates):
        zones = {zone: dated.areas(zone)[:-1] for zone in findings.zones}
        if findings.comparison:
            zones = {SITE: zones[SITE], COMMON: findings.comparison.common[SITE][number], **zones}
        for zone, areas in zones.items():
            strata = dated.strata.get((zone, False))
            for index, name in enumerate(findings.legend.names):
                m2, estimate = float(areas[index]), []
                if strata and strata.points:
                    found = strata.area([index]).over(M2_PER_HECTARE)
                    estimate = [found.value, found.low, found.high]
                hectares = m2 / M2_PER_HECTARE if findings.has_hectares else None
                share = m2 / float(areas.sum()) if areas.any() else None
                rows.append(Area(dated.source.date, zone, name, hectares, share, *estimate))
    return rows


def change_rows(findings: Findings) -> list[Transition]:
    names = findings.legend.names
    return [
        Transition(
            change.earlier.date,
            change.later.date,
            zone,
            names[i],
            names[j],
            float(m2) / M2_PER_HECTARE,
        )
        for change in (findings.comparison.changes if findings.comparison else ())
        for zone, areas in change.areas.items()
        for (i, j), m2 in np.ndenumerate(areas)
        if m2 or len(names) <= 20
    ]


def accuracy_rows(findings: Findings) -> list[tuple[str, str, str, Estimate]]:
    """Date, measure, class and estimate, for each date that has check points."""
    rows = []
    for dated in findings.dates:
        if strata := dated.strata.get((SITE, False)):
            date = dated.source.date
            rows.append((date, "overall", "", strata.overall_accuracy()))
            for index, name in enumerate(findings.legend.names):
                measures = {
                    "users": strata.users_accuracy(index),
                    "producers": strata.producers_accuracy(index),
                    "hectares": strata.area([index]).over(M2_PER_HECTARE),
                }
                rows += [(date, measure, name, one) for measure, one in measures.items() if one]
    return rows


def coverage_rows(findings: Findings) -> Iterator[tuple[object, ...]]:
    for dated in findings.dates if findings.has_hectares else ():
        for zone in findings.zones:
            hectares = dated.areas(zone) / M2_PER_HECTARE
            total, unmapped = float(hectares.sum()), float(hectares[-1])
            share = unmapped / total if total else None
            yield dated.source.date, zone, total, total - unmapped, unmapped, share


def write_tables(folder: Path, findings: Findings) -> None:
    columns = ["date", "zone", "class", "hectares", "share"]
    if any(dated.strata for dated in findings.dates):
        columns += ["estimate_hectares", "low_hectares", "high_hectares"]
    areas = [list(vars(row).values())[: len(columns)] for row in area_rows(findings)]
    write_csv(folder / AREAS, columns, areas)
    write_csv(
        folder / CHANGE,
        [one.name for one in fields(Transition)],
        [list(vars(row).values()) for row in change_rows(findings)],
    )
    write_csv(
        folder / CRITERIA,
        ("date", "zone", "criterion", "value", "threshold", "verdict", "basis", "low", "high"),
        [
            (
                *(v.date, v.zone, v.criterion.name, v.value, v.criterion.threshold),
                *(v.verdict, v.basis, v.interval.low, v.interval.high),
            )
            for v in findings.verdicts
        ],
    )
    write_csv(
        folder / ACCURACY,
        ("date", "measure", "class", "estimate", "low", "high", "standard_error"),
        [(*row, *astuple(estimate)) for *row, estimate in accuracy_rows(findings)],
    )
    write_csv(
        folder / COVERAGE,
        ("date", "zone", "hectares", "mapped_hectares", "unmapped_hectares", "unmapped_share"),
        coverage_rows(findings),
    )
    if findings.has_hectares:
        if findings.terms.zones.shapes:
            _write_zones(folder / GEOPACKAGE, findings)
        _write_patches(folder / GEOPACKAGE, findings)


def _write_zones(path: Path, findings: Findings) -> None:
    zones, last = findings.terms.zones, findings.dates[-1]
    areas = np.array([last.areas(zone) for zone in zones.shapes]) / M2_PER_HECTARE
    verdicts = defaultdict(list)
    for one in findings.verdicts:
        verdicts[one.date, one.zone].append(f"{one.criterion.name}: {one.verdict} ({one.basis})")
    columns = {
        "zone": list(zones.shapes),
        "date": [last.source.date] * len(areas),
        "hectares": areas.sum(axis=1),
        "unmapped_hectares": areas[:, -1],
        "cover_hectares": areas[:, findings.cover_ids].sum(axis=1),
        "verdicts": ["; ".join(verdicts[last.source.date, zone]) for zone in zones.shapes],
    }
    write_layer(path, "zones", list(zones.shapes.values()), columns, zones.crs, "MultiPolygon")


def _write_patches(path: Path, findings: Findings) -> None:
    crs, outlines, rows = findings.terms.zones.crs, [], []
    for dated in findings.dates:
        source = dated.source
        for thin in (thin for thin in dated.thin if thin.sparse.patches):
            patches = thin.sparse.patches
            outlines += reproject([patch.outline for patch in patches], source.grid.crs, crs)
            rows += [(source.date, thin.zone, p.area_m2, thin.cell_m, thin.below) for p in patches]
    names = "date", "zone", "area_m2", "cell_m", "sparse_below"
    columns = {name: [row[index] for row in rows] for index, name in enumerate(names)}
    write_layer(path, "patches", outlines, columns, crs, "MultiPolygon")
