"""One flight's check points, as they are being answered. They join the survey only when all are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from greenup.accuracy.answers import offered_answers
from greenup.accuracy.points import set_truth
from greenup.core.errors import InputError, choices
from greenup.core.outputs import checksum, relative
from greenup.geo.features import read_features, text_of
from greenup.mapping.classmap import ClassMap
from greenup.studio.painting.workspace import OpenFlight, Workspace
from greenup.survey.kept_points import CHECKS


@dataclass(frozen=True)
class Point:
    number: int
    col: float
    row: float
    truth: str


@dataclass(frozen=True)
class Check:
    flight: OpenFlight
    made: ClassMap
    path: Path  # named after the map's content, so that a new map gets new points
    seed: int
    is_counted: bool  # whether the survey lists it

    @classmethod
    def of(cls, workspace: Workspace, flight: OpenFlight) -> Self:
        site = workspace.site()
        if (made := workspace.map_of(flight)) is None:
            raise InputError(f"{flight.name} has no map to check yet. Run the survey first.")
        mark = checksum(made.path)[:8]
        path = workspace.folder / CHECKS / f"{made.path.stem}-{mark}.gpkg"
        is_counted = relative(path, workspace.folder) in workspace.entry(flight, site).checked
        return cls(flight, made, path, int(mark, 16), is_counted)

    def points(self) -> list[Point]:
        if not self.path.is_file():
            return []
        features = read_features(self.path, "Point")
        places = self.flight.imagery.to_pixels(features.shapes, features.crs)
        return [
            Point(int(fields["point"]), place.x, place.y, text_of(fields["truth"]))
            for place, fields in zip(places, features.fields, strict=True)
        ]

    def answer(self, number: int, truth: str) -> None:
        if not self.path.is_file():
            raise InputError(f"{self.made.path} has no check points yet. Draw them first.")
        if self.is_counted:
            raise InputError(
                f"{self.path} is complete and its verdicts are out, so its answers stand. "
                "Correct a real mistake in QGIS."
            )
        if truth not in (names := offered_answers(self.made.legend)):
            raise InputError(f"{self.made.path} has no class '{truth}'. {choices(truth, names)}")
        set_truth(self.path, {number: truth})

    def require_complete(self) -> None:
        points = self.points()
        if (left := sum(not point.truth for point in points)) or not points:
            raise InputError(f"{self.path} has {left or 'all its'} points unanswered. Answer them.")
