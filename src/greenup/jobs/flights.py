"""A survey's flights: what is at hand of each, and which of them need mapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from greenup.core.dates import date_in_path, in_date_order, typed_date
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.core.outputs import distinct_names, unused_name
from greenup.geo.grid import Grid
from greenup.imagery.preview import preview_path
from greenup.imagery.sources import Source
from greenup.mapping.classmap import ClassMap
from greenup.mapping.mapfile import DATE_TAG, SOURCE_STAMP_TAG, SOURCE_SUM_TAG, map_suffix
from greenup.mapping.models import ModelFacts, checksum_in, is_greenness
from greenup.mapping.photos import Photo
from greenup.mapping.rasters import MapJob
from greenup.survey.site import SITE_FILE, Flight, Site, located

MAPS = "maps"
SAME_RESOLUTION = 0.03  # the share by which two maps' pixels may differ


@dataclass
class Plan:
    """One flight. Its image, its map or both are at hand."""

    flight: Flight
    image: Path
    source: Source | None
    is_new: bool
    made: ClassMap | None = None

    @property
    def grid(self) -> Grid:
        either = self.source or self.made
        assert either is not None
        return either.grid

    def job(self, folder: Path) -> MapJob:
        assert self.source is not None
        out = folder / self.flight.map
        return MapJob(self.source, out, {DATE_TAG: self.flight.date}, preview_path(out))

    def is_mapped_otherwise(self, checksum: str, resolution_m: float | None) -> bool:
        if self.made is None:
            return False
        own_m = self.made.grid.resolution_m()
        is_off = own_m is not None and abs(own_m / (resolution_m or 1) - 1) > SAME_RESOLUTION
        return is_off or checksum_in(self.made.model) != checksum

    def has_another_image(self) -> bool:
        """Than the one that its map was made from."""
        if self.source is None or self.made is None:
            return False
        photo = Photo.from_tags(self.made.tags)
        if photo and self.source.height_m and photo.camera != self.source.camera:
            return True
        then, now = self.made.tags.get(SOURCE_STAMP_TAG, "").split(), self.source.stamp().split()
        if then[2:] != now[2:]:  # the bands
            return True
        # Copying a file changes its time, so only its content can say that it is another.
        return then != now and self.made.tags.get(SOURCE_SUM_TAG) != self.source.checksum


def plan_flights(
    site: Site, folder: Path, added: Sequence[Source], dates: Sequence[str]
) -> list[Plan]:
    """Add flights to the site, give each a date and a file for its map, and put them in order."""
    old = len(site.flight)
    site.add_flights(folder, added, dates)
    if not site.flight:
        raise InputError(
            f"{folder / SITE_FILE} lists no flights. Add one: greenup survey {folder} ORTHO.tif"
        )
    given = {source.path.resolve(): source for source in added}
    plans = []
    for number, flight in enumerate(site.flight):
        image, is_new = located(folder, flight.image), number >= old
        source = given[image.resolve()] if is_new else flight.source(folder)
        plans.append(Plan(flight, source.path if source else image, source, is_new))

    images, taken = [plan.image for plan in plans], {one.map.casefold() for one in site.flight}
    for plan, name in zip(plans, distinct_names(images), strict=True):
        flight = plan.flight
        flight.date = _date(plan, name.as_posix(), folder)
        if not flight.map and plan.source:
            flight.map = unused_name(f"{MAPS}/{name.as_posix()}", map_suffix(plan.grid), taken)
            taken.add(flight.map.casefold())
        plan.made = _open_map(plan, folder)
    plans = [plans[index] for index in in_date_order([p.flight.date for p in plans], images)]
    site.flight = [plan.flight for plan in plans]
    return plans


def _date(plan: Plan, name: str, folder: Path) -> str:
    """Its name stands in for a date that it lacks, and for a photo's."""
    stated = plan.flight.date
    if stated == name or (plan.source and plan.source.is_photo):
        return stated or name
    if stated[:1].isdecimal():
        return typed_date(stated, folder / SITE_FILE)
    return stated or date_in_path(plan.image) or name


def _open_map(plan: Plan, folder: Path) -> ClassMap | None:
    path = folder / plan.flight.map
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"{folder / SITE_FILE} puts the map {plan.flight.map} outside its folder. "
            "Remove that line."
        )
    if path.is_file():
        return ClassMap.open(path)
    if plan.source is None:
        raise InputError(
            f"{plan.image} is missing, and so is its map. Correct its path in {folder / SITE_FILE}."
        )
    return None


def still_to_map(
    plans: Sequence[Plan], site: Site, model: Path | str, restate: bool
) -> tuple[list[Plan], Legend]:
    """Also gives the legend, and settles the site's model checksum and resolution."""
    made = [plan.made for plan in plans if plan.made]
    is_gone = not (is_greenness(model) or Path(model).exists())
    if is_gone and len(made) == len(plans) and not restate:
        return [], made[0].legend  # the maps outlive their model

    facts = ModelFacts.of(model)
    if restate and facts.checksum != site.model_checksum:
        site.resolution_m = site.resolution_m and facts.resolution_for(site.resolution_m)
        if site.model_checksum:  # even if a run that was killed has remade every map
            site.restated = date.today().isoformat()
    coarsest_m = max(plan.grid.resolution_m() or 0 for plan in plans)
    usual_m = facts.resolution_for(coarsest_m) if coarsest_m else facts.resolution_m
    site.resolution_m = site.resolution_m or usual_m
    site.model_checksum = facts.checksum

    todo = []
    for plan in plans:
        if plan.is_mapped_otherwise(facts.checksum, site.resolution_m):
            _require_restating(plan, restate)
            if not plan.is_new:
                site.restated = date.today().isoformat()
            todo.append(plan)
        elif plan.made is None or plan.has_another_image():
            todo.append(plan)
    return todo, facts.legend


def _require_restating(plan: Plan, restate: bool) -> None:
    assert plan.made is not None
    if not restate:
        raise InputError(
            f"{plan.made.path} was made with another model or resolution, and mixing them would "
            "show change where there is none. Add --restate to map every date anew."
        )
    if plan.source is None:
        raise InputError(f"{plan.image} is missing, so it cannot be restated. Correct its path.")
