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
from greenup.studio.painting.class_list import ClassList
from greenup.studio.painting.flight_imagery import FlightImagery
from greenup.studio.painting.strokes import Strokes
from greenup.survey.site import SITE_FILE, Flight, Site, located, read_site, write_site

PAINTED, CACHE = "painted", ".studio"


@dataclass(frozen=True)
class OpenFlight:
    """One flight, open for painting."""

    name: str  # its date, where it has one
    image: str  # as the site file has it
    imagery: FlightImagery
    strokes: Strokes


class Workspace:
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
        entries, sources = [], []
        for entry in site.flight:
            if source := entry.source(folder):
                entries.append(entry)
                sources.append(source)
            else:
                progress.say(f"Skipped {located(folder, entry.image)}: it is missing.")
        if not entries:
            raise InputError(
                f"{folder / SITE_FILE} names no imagery that exists. "
                f"Correct its paths, or add a flight: greenup studio {folder} ORTHO.tif"
            )
        if not site.model_checksum:  # a survey's resolution changes only with its model
            site.resolution_m = resolution_m or site.resolution_m
        coarsest = max(source.grid.resolution_m() or 0 for source in sources)
        resolution_m = resolution_m or site.resolution_m or coarsest or None
        self.flights = _open_flights(site, folder, entries, sources, resolution_m)
        self.class_list = ClassList(
            folder / PAINTED / "legend.toml", [s.strokes for s in self.flights]
        )
        if not self.class_list.classes() and (folder / site.model).is_dir():
            self.class_list.use(self.model(site).legend)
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

    def entry(self, flight: OpenFlight, site: Site) -> Flight:
        for entry in site.flight:
            if entry.image == flight.image:
                return entry
        raise InputError(
            f"{self.folder / SITE_FILE} no longer lists {flight.image}. Start the studio again."
        )

    def map_of(self, flight: OpenFlight, site: Site) -> ClassMap | None:
        path = self.folder / self.entry(flight, site).map
        return ClassMap.open(path) if path.is_file() else None

    def model(self, site: Site) -> ModelFacts:
        """The one that the next survey maps with."""
        return ModelFacts.of(site.model_at(self.folder))

    def is_outdated(self, site: Site) -> bool:
        """Whether the survey's maps were made with another model."""
        return site.model_checksum not in ("", self.model(site).checksum)


def _open_flights(
    site: Site,
    folder: Path,
    entries: Sequence[Flight],
    sources: Sequence[Source],
    resolution_m: float | None,
) -> list[OpenFlight]:
    """In date order. Gives each flight a file for its strokes."""
    paths, flights = [source.path for source in sources], []
    for entry, source, stem in zip(entries, sources, distinct_names(paths), strict=True):
        taken = {other.labels.casefold() for other in site.flight}
        entry.labels = entry.labels or unused_name(f"{PAINTED}/{stem.as_posix()}", ".gpkg", taken)
        if not (folder / entry.labels).resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{folder / SITE_FILE} puts the labels {entry.labels} outside its folder. "
                "Move them into it, or remove that line."
            )
        date = entry.date or (None if source.is_photo else flight_dates([source.path], ())[0])
        imagery = FlightImagery.of(source, resolution_m)
        strokes = Strokes(folder / entry.labels, imagery)
        flights.append(OpenFlight(date or stem.as_posix(), entry.image, imagery, strokes))
    return [flights[index] for index in in_date_order([flight.name for flight in flights], paths)]
