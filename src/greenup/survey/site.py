"""`site.toml`: what a survey is of, kept so that next year's flight is one command."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date as Date
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import BaseModel, BeforeValidator, ConfigDict, PositiveFloat

from greenup.core.dates import flight_dates
from greenup.core.errors import InputError
from greenup.core.outputs import relative, staged_file
from greenup.core.text import name_key, plain_keys, read_toml, read_typed, require_format, validate
from greenup.imagery.finding import source_at
from greenup.imagery.sources import Source
from greenup.mapping.models import GREENNESS
from greenup.models.card import COVER, COVER_FOLDER, names_built_in

SITE_FILE = "site.toml"
FORMAT_VERSION = 1
LANGUAGES = {"en": "en", "english": "en", "zh": "zh", "zh_cn": "zh", "chinese": "zh", "中文": "zh"}
HEADER = """# This survey's settings. Edit them, then run `greenup survey` on this folder.
# Paths are relative to this file. Write them with / on Windows too.
"""
HINTS = {
    "name": "the site's name, for the report",
    "permit": "the permit's number",
    "language": "en or zh",
    "zones": "GeoPackage, Shapefile, GeoJSON, KML or DXF",
    "zones_crs": "for a file that states none: a code like EPSG:4526, or map",
    "exempt": "approved roads and ponds, which count in no criterion",
    "model": "after a change, run with --restate",
    "checked": "files from `greenup sample`, with their truth filled in",
}

Text = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float | Date) else v)]
Location = Annotated[
    str, BeforeValidator(lambda v: v.replace("\\", "/") if isinstance(v, str) else v)
]
Language = Annotated[
    Literal["en", "zh"], BeforeValidator(lambda v: LANGUAGES.get(name_key(str(v)), v))
]


class Flight(BaseModel):
    model_config = ConfigDict(extra="forbid")

    date: Text = ""
    image: Location
    map: Location = ""
    bands: list[int] = []
    height_m: PositiveFloat | None = None  # of a photo above the ground, as the user gave it
    checked: Annotated[
        list[Location], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = []
    labels: Location = ""  # painted in the studio

    def source(self, folder: Path) -> Source | None:
        """None once the image has been archived."""
        if not (path := located(folder, self.image)).exists():
            return None
        return replace(source_at(path, self.bands), height_m=self.height_m)


class Site(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    format_version: int = FORMAT_VERSION
    name: Text = ""
    permit: Text = ""
    language: Language = "en"
    zones: Location = ""
    zones_crs: Text = ""
    exempt: Location = ""
    criteria: Location = ""
    model: Location = COVER
    model_checksum: str = ""
    resolution_m: PositiveFloat | None = None
    restated: Text = ""  # the day on which earlier dates were last mapped anew
    flight: list[Flight] = []

    def add_flights(self, folder: Path, sources: Sequence[Source], dates: Sequence[str]) -> None:
        """An image that is listed already takes any date, bands or height given anew."""
        typed = flight_dates([one.path for one in sources], dates) if dates else [""] * len(sources)
        known = {located(folder, flight.image).resolve(): flight for flight in self.flight}
        for source, date in zip(sources, typed, strict=True):
            if (flight := known.get(source.path.resolve())) is None:
                self.flight.append(flight := Flight(image=relative(source.path, folder)))
            flight.date = date or flight.date
            flight.bands = list(source.bands) or flight.bands
            flight.height_m = source.height_m or flight.height_m

    def model_at(self, folder: Path) -> Path | str:
        if names_built_in(self.model, COVER, folder):
            return COVER_FOLDER
        if names_built_in(self.model, GREENNESS, folder):
            return GREENNESS
        return located(folder, self.model)


def located(folder: Path, stored: str) -> Path:
    """Where a path in the site file leads, even before its folder has been made."""
    return Path(os.path.normpath(folder.resolve() / stored))


def survey_among(paths: Sequence[Path], out: Path | str | None) -> tuple[Path | None, list[Path]]:
    """The folder of the survey that the first path names, if it names one, and the other paths."""
    first = paths[0].parent if paths[0].name == SITE_FILE else paths[0]
    if not (first / SITE_FILE).is_file():
        return None, list(paths)
    if out and Path(out).resolve() != first.resolve():
        raise InputError(f"{first} is a survey, which is updated in place. Leave out --out.")
    return first, list(paths[1:])


def read_site(folder: Path) -> Site:
    data = plain_keys(read_toml(folder / SITE_FILE))
    require_format(data.get("format_version", FORMAT_VERSION), FORMAT_VERSION, folder / SITE_FILE)
    if str(data.get("model_checksum")).startswith("version:"):  # it was mapped with greenness
        data.setdefault("model", GREENNESS)
    return validate(Site, data, folder / SITE_FILE)


def write_site(folder: Path, site: Site) -> None:
    """The user's own comments and layout are kept."""
    path = folder / SITE_FILE
    document = tomlkit.parse(read_typed(path) if path.is_file() else HEADER)
    settings = site.model_dump()
    flights = settings.pop("flight")
    _update(document, settings, always=set(HINTS) | {"criteria"})
    key = next((key for key in document if name_key(key) == "flight"), "flight")
    before = {str(table.get("image")).replace("\\", "/"): table for table in document.pop(key, [])}
    tables = tomlkit.aot()
    for flight in flights:
        table = before.get(flight["image"], tomlkit.table())
        _update(table, flight, always={"checked"})
        tables.append(table)
    document["flight"] = tables
    with staged_file(path) as scratch:
        scratch.write_text(tomlkit.dumps(document), encoding="utf-8")


def _update(table: Any, values: dict[str, Any], always: set[str]) -> None:
    spelt = {name_key(key): key for key in table}
    for key, value in values.items():
        if key in spelt:
            if value is None:
                del table[spelt[key]]
            elif table[spelt[key]] != value:
                table[spelt[key]] = value
        elif value or key in always:
            table[key] = tomlkit.item(value).comment(HINTS[key]) if key in HINTS else value
