"""The folder that the studio works in: an ordinary survey, with strokes for each flight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from greenup.core.dates import flight_dates, in_date_order
from greenup.core.errors import InputError
from greenup.core.outputs import distinct_names, unused_name
from greenup.core.progress import Progress
from greenup.imagery.finding import find_imagery
from greenup.imagery.sources import Source
from greenup.mapping.classmap import ClassMap
from greenup.mapping.models import ModelFacts
from greenup.studio.painting.palette import Palette
from greenup.studio.painting.plane import Plane
from greenup.studio.painting.strokes import Strokes
from greenup.survey.site import SITE_FILE, Flight, Site, located, read_site, write_site

PAINTED, CACHE = "painted", ".studio"


@dataclass(frozen=True)
class Sheet:
    """One flight, open for painting."""

    name: str  # its date, where it has one
    image: str  # as the site file has it
    plane: Plane
    strokes: Strokes


class Project:
    def __init__(
        self,
        folder: Path,
        images: Sequence[Path],
        dates: Sequence[str],
        bands: Sequence[int],
        resolution_m: float | None,
        progress: Progress,
    ) -> None:
        self.folder, self._lock = folder, RLock()
        site = read_site(folder) if (folder / SITE_FILE).is_file() else Site()
        site.add_flights(
            folder, find_imagery(images, bands, progress, folder) if images else [], dates
        )
        flights, sources = [], []
        for flight in site.flight:
            if source := flight.source(folder):
                flights.append(flight)
                sources.append(source)
            else:
                progress.say(f"Skipped {located(folder, flight.image)}: it is missing.")
        if not flights:
            raise InputError(
                f"{folder / SITE_FILE} names no imagery that exists. "
                f"Correct its paths, or add a flight: greenup studio {folder} ORTHO.tif"
            )
        if not site.model_checksum:  # a survey's resolution changes only with its model
            site.resolution_m = resolution_m or site.resolution_m
        coarsest = max(source.grid.resolution_m() or 0 for source in sources)
        resolution_m = resolution_m or site.resolution_m or coarsest or None
        self.sheets = _sheets(site, folder, flights, sources, resolution_m)
        self.palette = Palette(folder / PAINTED / "legend.toml", [s.strokes for s in self.sheets])
        if not self.palette.classes() and (folder / site.model).is_dir():
            self.palette.use(self.model(site).legend)
        write_site(folder, site)

    def site(self) -> Site:
        """Read afresh, since a survey or the user may have changed it."""
        return read_site(self.folder)

    @contextmanager
    def changing(self) -> Iterator[Site]:
        with self._lock:
            site = self.site()
            yield site
            write_site(self.folder, site)

    def flight(self, sheet: Sheet, site: Site) -> Flight:
        for flight in site.flight:
            if flight.image == sheet.image:
                return flight
        raise InputError(
            f"{self.folder / SITE_FILE} no longer lists {sheet.image}. Start the studio again."
        )

    def map_of(self, sheet: Sheet, site: Site) -> ClassMap | None:
        path = self.folder / self.flight(sheet, site).map
        return ClassMap.open(path) if path.is_file() else None

    def model(self, site: Site) -> ModelFacts:
        """The one that the next survey maps with."""
        return ModelFacts.of(site.model_at(self.folder))

    def is_outdated(self, site: Site) -> bool:
        """Whether the survey's maps were made with another model."""
        return site.model_checksum not in ("", self.model(site).checksum)


def _sheets(
    site: Site,
    folder: Path,
    flights: Sequence[Flight],
    sources: Sequence[Source],
    resolution_m: float | None,
) -> list[Sheet]:
    """In date order. Gives each flight a file for its strokes."""
    paths, sheets = [source.path for source in sources], []
    for flight, source, stem in zip(flights, sources, distinct_names(paths), strict=True):
        taken = {other.labels.casefold() for other in site.flight}
        flight.labels = flight.labels or unused_name(f"{PAINTED}/{stem.as_posix()}", ".gpkg", taken)
        if not (folder / flight.labels).resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{folder / SITE_FILE} puts the labels {flight.labels} outside its folder. "
                "Move them into it, or remove that line."
            )
        date = flight.date or (None if source.is_photo else flight_dates([source.path], ())[0])
        plane = Plane.of(source, resolution_m)
        strokes = Strokes(folder / flight.labels, plane)
        sheets.append(Sheet(date or stem.as_posix(), flight.image, plane, strokes))
    return [sheets[index] for index in in_date_order([sheet.name for sheet in sheets], paths)]
