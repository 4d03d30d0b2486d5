"""Keeping check points in the survey's folder, so that no answer depends on a file elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from greenup.accuracy.checks import is_evidence_for, map_for
from greenup.accuracy.points import CheckPoints, read_points
from greenup.core.errors import InputError
from greenup.core.outputs import relative, unused_name
from greenup.imagery.finding import split_layer
from greenup.mapping.classmap import ClassMap
from greenup.survey.checksums import Checksums
from greenup.survey.commit import DRAFTS
from greenup.survey.flight import Flight
from greenup.survey.site import FlightEntry, located
from greenup.survey.zones import Zones

CHECKS = "checks"


def drawn_on_another_map(points: CheckPoints) -> InputError:
    which = f"another map of {points.date}" if points.date else "another map"
    return InputError(
        f"{points.path} was drawn on {which}, so it cannot check these. "
        "Add that map, or draw new points with `greenup sample`."
    )


@dataclass(frozen=True)
class _Incoming:
    name: str  # as the site file has it
    points: CheckPoints
    flight: Flight | None = None  # that lists it; None for a file given now
    is_original: bool = False  # of a copy that the survey already keeps


class PointKeeper:
    """Reads the users' files at once, so that a bad one stops the run before any slow work."""

    def __init__(
        self, folder: Path, flights: Sequence[Flight], given: Sequence[Path], checksums: Checksums
    ) -> None:
        self.folder, self.flights = folder, flights
        self._incoming: list[_Incoming] = []
        grids = [flight.grid for flight in flights]

        def read(name: str, flight: Flight | None = None, is_original: bool = False) -> None:
            path = located(folder, name)
            points = read_points(path, grids)
            checksums.of(split_layer(path)[0])
            self._incoming.append(_Incoming(name, points, flight, is_original))

        for flight in flights:
            for name in flight.entry.checked_from:
                file = split_layer(located(folder, name))[0]
                if file.is_file() and checksums.of(file) != checksums.last(file):
                    read(name, flight, is_original=True)
            for name in filter(lambda name: not _is_kept(name), flight.entry.checked):
                read(name, flight)
        for path in given:
            file, layer = split_layer(path)
            read(relative(file, folder) + (f":{layer}" if layer else ""))

    def file(self, name: str) -> Path:
        """Where a kept copy lies during this update."""
        draft = self.folder / DRAFTS / name
        return draft if draft.exists() else self.folder / name

    def keep(self, maps: Sequence[ClassMap], zones: Zones) -> None:
        """Copy new points, and new answers to known ones, into the drafts of the update."""
        for one in self._incoming:
            if any(one.name in flight.entry.checked for flight in self.flights) and _is_kept(
                one.name
            ):
                continue
            index = self.flights.index(one.flight) if one.flight else map_for(one.points, maps)
            # Points of a map that has been restated are of no flight, yet may be kept already.
            among = range(len(maps)) if index is None else [index]
            if any(self._merged(one, self.flights[i].entry, maps[i]) for i in among):
                continue
            if index is None:
                raise drawn_on_another_map(one.points)
            if not one.is_original:  # or it now holds other points, which nobody has given
                self._add(one, self.flights[index].entry, maps[index], zones)

    def _add(self, one: _Incoming, entry: FlightEntry, source: ClassMap, zones: Zones) -> None:
        if _is_kept(one.name):
            entry.checked.append(one.name)
            return
        points = one.points
        if is_evidence_for(points, source):
            points = points.with_design(source, zones.in_crs(source.grid.crs).shapes)
        files = [*self.folder.glob(f"{CHECKS}/*"), *self.folder.glob(f"{DRAFTS}/{CHECKS}/*")]
        taken = {f"{CHECKS}/{file.name}".casefold() for file in files}
        name = unused_name(f"{CHECKS}/{points.path.stem}", ".gpkg", taken)
        self._save(points, name, source)
        entry.checked.append(name)
        _note_original(entry, one.name)

    def _merged(self, one: _Incoming, entry: FlightEntry, source: ClassMap) -> bool:
        """Whether this flight already keeps these points. If so, their answers are taken in."""
        for name in filter(_is_kept, entry.checked):
            kept = read_points(self.file(name), [source.grid])
            if kept.is_same_sample(one.points):
                if (updated := kept.updated_by(one.points)).rows != kept.rows:
                    self._save(updated, name, source)
                _note_original(entry, one.name)
                return True
        return False

    def _save(self, points: CheckPoints, name: str, source: ClassMap) -> None:
        if is_evidence_for(points, source):
            points.require_classes(source.legend)
        points.save(self.folder / DRAFTS / name, source.legend)


def _is_kept(name: str) -> bool:
    return Path(name).parent == Path(CHECKS) and name.lower().endswith(".gpkg")


def _note_original(entry: FlightEntry, name: str) -> None:
    entry.checked = [other for other in entry.checked if other != name]
    entry.checked_from = list(dict.fromkeys([*entry.checked_from, name]))
