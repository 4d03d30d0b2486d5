"""The report: one HTML file that opens offline, can be emailed, and prints on A4."""

import tomllib
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from importlib.resources import files
from math import isfinite
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from greenup.core.legend import MINE
from greenup.core.outputs import checksum
from greenup.mapping import mapfile
from greenup.mapping.cover import NIR_NOTE
from greenup.mapping.greenness import NDVI_NOTE
from greenup.mapping.models import checksum_in
from greenup.report import sections
from greenup.report.colours import readable
from greenup.report.tables import accuracy_rows
from greenup.runtime import cover, greenness
from greenup.survey.change import GAIN_LOSS
from greenup.survey.findings import Findings
from greenup.survey.site import Site
from greenup.survey.zones import SITE

REPORT = "report.html"
Caution = tuple[str, dict[str, Any]]


def translator(language: str) -> Callable[..., str]:
    """Every phrase stands in `words.toml` once per language."""
    words = tomllib.loads(
        files("greenup.report").joinpath("templates/words.toml").read_text("utf-8")
    )
    return lambda key, **values: words[key][language].format(**values)


def number(value: float | None, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}" if value is not None and isfinite(value) else "–"


def percent(value: float | None, digits: int = 1) -> str:
    return f"{100 * value:.{digits}f}%" if value is not None and isfinite(value) else "–"


def quantity(value: float, measure: str, threshold: float | None = None) -> str:
    """With as many digits as it takes to tell the value from the threshold."""

    def shown(amount: float, extra: int) -> str:
        if measure in ("share", "sparse_share"):
            return percent(amount, 1 + extra)
        unit, digits = {"hectares": (" ha", 2), "ratio_to_reference": ("", 2)}.get(
            measure, (" m²", 0)
        )
        return number(amount, digits + extra) + unit * isfinite(amount)

    differing = (
        extra
        for extra in range(4)
        if threshold is None or shown(value, extra) != shown(threshold, extra)
    )
    return shown(value, next(differing, 0))


def cautions(findings: Findings, site: Site) -> list[Caution]:
    """What a reader must know before trusting the figures."""
    found: list[Caution] = []
    sources = [dated.source for dated in findings.dates]
    if site.restated:
        found.append(("caution_restated", {"date": site.restated}))
    found += [("caution_unused_points", {"file": path.name}) for path in findings.unused_points]
    if len({checksum_in(one.model) for one in sources if one.model}) > 1:
        found.append(("caution_models", {}))
    if any(one.is_greenness for one in sources):
        found.append(("caution_greenness", {}))
    notes = [one.tags.get(mapfile.NOTES_TAG, "") for one in sources]
    if len({NDVI_NOTE in note or NIR_NOTE in note for note in notes}) > 1:
        found.append(("caution_ndvi", {}))
    if datum := findings.terms.zones.rough_datum:
        found.append(("caution_datum", {"crs": datum}))
    for dated in findings.dates:
        grid, when = dated.source.grid, {"date": dated.source.date}
        if not dated.areas(SITE).any():
            found.append(("caution_empty", when))
        if dated.source.hidden_class:
            found.append(("caution_hidden_class", {**when, "name": dated.source.hidden_class}))
        if grid.crs and not (grid.crs.is_projected or grid.crs.is_geographic):
            found.append(("caution_local_grid", {**when, "unit": grid.crs.units_factor[0]}))
        if dated.checked and (dated.checked.blank or dated.checked.off_map):
            found.append(
                (
                    "caution_blank_points",
                    {**when, "blank": dated.checked.blank, "off": dated.checked.off_map},
                )
            )
    return found


def write_report(path: Path, findings: Findings, site: Site) -> list[str]:
    """Returns the report's cautions in English, for the terminal."""
    environment = Environment(
        loader=PackageLoader("greenup.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "quantity": quantity}
    say = translator(site.language)
    colours = readable(findings.legend)
    warnings = cautions(findings, site)
    changes = findings.comparison.changes if findings.comparison else []
    latest = findings.dates[-1].source.date
    page = environment.get_template("report.html").render(
        say=say,
        site=site,
        today=date.today().isoformat(),
        version=version("greenup"),
        findings=findings,
        colours=colours,
        gain_loss=GAIN_LOSS,
        cautions=[say(key, **values) for key, values in warnings],
        verdicts=[v for v in findings.verdicts if v.date == latest or not findings.has_hectares],
        earlier=[v for v in findings.verdicts if v.date != latest and findings.has_hectares],
        map=sections.maps(findings, colours) if findings.has_hectares else None,
        gallery=None if findings.has_hectares else sections.gallery(findings.dates, colours),
        trends=sections.trends(findings),
        changes=[sections.change(findings, one) for one in changes],
        accuracy=accuracy_rows(findings),
        tags=mapfile,
        checksum=checksum,
        named_classes={*MINE.names, *cover.LEGEND.names, *greenness.LEGEND.names},
    )
    path.write_text(page, encoding="utf-8")
    return [translator("en")(key, **values) for key, values in warnings]
