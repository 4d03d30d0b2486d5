"""The folder that the studio works in: an ordinary survey, with strokes for each flight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from greenup.core.errors import InputError
from greenup.core.outputs import distinct_names, unused_name
from greenup.core.progress import Progress
from greenup.imagery.finding import find_imagery
from greenup.mapping.classmap import ClassMap
from greenup.mapping.models import ModelFacts
from greenup.studio.painting.class_list import ClassList
from greenup.studio.painting.flight_imagery import FlightImagery
from greenup.studio.painting.strokes import Strokes
from greenup.survey.site import SITE_FILE, FlightEntry, Site, read_site
from greenup.survey.survey import Survey

PAINTED, CACHE = "painted", ".studio"


@dataclass(frozen=True)
class OpenFlight:
    """One flight, open for painting."""

    name: str  # its date, where it has one
    map: str  # as the site file has it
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
        with Survey.edit(folder) as survey:
            survey.add(find_imagery(images, bands, progress, folder) if images else [], dates)
            site = survey.site
            for flight in survey.flights:
                if flight.imagery is None:
                    progress.say(f"Skipped {flight.date}: {flight.image_path} no longer holds it.")
            sizes_m = [one.grid.resolution_m() or 0 for one in survey.flights if one.imagery]
            if not sizes_m:
                raise InputError(
                    f"{folder / SITE_FILE} names no imagery that exists. "
                    f"Give the imagery again: greenup studio {folder} ORTHO.tif"
                )
            if resolution_m and not site.model_checksum:  # afterwards only a restating changes it
                site.resolution_m, site.fixed_resolution = resolution_m, True
            self.flights = _open_flights(survey, resolution_m or site.resolution_m or max(sizes_m))
        self.class_list = ClassList(
            folder / PAINTED / "legend.toml", [s.strokes for s in self.flights]
        )
        if not self.class_list.classes() and (folder / site.model).is_dir():
            self.class_list.use(self.model(site).legend)

    def site(self) -> Site:
        """Read afresh, since a survey or the user may have changed it."""
        return read_site(self.folder)

    @contextmanager
    def editing(self) -> Iterator[Survey]:
        with self._lock, Survey.edit(self.folder) as survey:
            yield survey

    @contextmanager
    def changing(self) -> Iterator[Site]:
        with self.editing() as survey:
            yield survey.site

    def entry(self, flight: OpenFlight, site: Site) -> FlightEntry:
        for entry in site.flight:
            if entry.map == flight.map:
                return entry
        raise InputError(
            f"{self.folder / SITE_FILE} no longer lists {flight.name}. Start the studio again."
        )

    def map_of(self, flight: OpenFlight) -> ClassMap | None:
        path = self.folder / flight.map
        return ClassMap.open(path) if path.is_file() else None

    def model(self, site: Site) -> ModelFacts:
        """The one that the next survey maps with."""
        return ModelFacts.of(site.model_at(self.folder))

    def is_outdated(self, site: Site) -> bool:
        """Whether the survey's maps were made with another model."""
        return site.model_checksum not in ("", self.model(site).checksum)


def _open_flights(survey: Survey, resolution_m: float) -> list[OpenFlight]:
    """Those whose imagery is at hand. Gives each a file for its strokes."""
    folder, opened = survey.folder, []
    stems = distinct_names([flight.image_path for flight in survey.flights])
    for flight, stem in zip(survey.flights, stems, strict=True):
        entry, source = flight.entry, flight.imagery
        if source is None:
            continue
        taken = {other.entry.labels.casefold() for other in survey.flights}
        entry.labels = entry.labels or unused_name(f"{PAINTED}/{stem.as_posix()}", ".gpkg", taken)
        if not (folder / entry.labels).resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{folder / SITE_FILE} puts the labels {entry.labels} outside its folder. "
                "Move them into it, or remove that line."
            )
        imagery = FlightImagery.of(source, resolution_m or None)
        strokes = Strokes(folder / entry.labels, imagery)
        opened.append(OpenFlight(flight.date, entry.map, imagery, strokes))
    return opened
