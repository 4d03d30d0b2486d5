"""`greenup survey`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from greenup.core.dates import date_in_path, flight_dates, in_date_order, typed_date
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.core.outputs import check_outputs, distinct_names, exclusive, relative, staged, writing
from greenup.core.progress import SILENT, Progress
from greenup.core.text import validate
from greenup.imagery.finding import Paths, existing, find_imagery, source_at, split_layer
from greenup.imagery.grid import Grid
from greenup.imagery.preview import preview_path
from greenup.imagery.sources import Source
from greenup.jobs.measure import RESULTS, Measured, measure_series
from greenup.jobs.predict import make_maps, with_height
from greenup.mapping.mapfile import (
    DATE_TAG,
    SOURCE_STAMP_TAG,
    SOURCE_SUM_TAG,
    map_suffix,
    read_tags,
)
from greenup.mapping.models import (
    MapSettings,
    describe_model,
    is_greenness,
    open_mapper,
    own_resolution_m,
)
from greenup.mapping.photos import Photo
from greenup.mapping.rasters import MapJob
from greenup.measuring.checking import map_for
from greenup.measuring.classmap import ClassMap, require_one_legend
from greenup.measuring.findings import Terms
from greenup.measuring.site import SITE_FILE, Flight, Site, located, read_site, write_site
from greenup.report.page import REPORT

MAPS, EARLIER = "maps", "earlier"


@dataclass
class _Plan:
    """One flight: its entry in the site file, and what is at hand of its image and its map."""

    flight: Flight
    source: Source | None
    made: ClassMap | None = None

    @property
    def grid(self) -> Grid:
        either = self.source or self.made
        assert either is not None
        return either.grid


def survey(
    inputs: Paths,
    out: Path | str | None = None,
    *,
    model: Path | str | None = None,
    dates: Sequence[str] = (),
    zones: Path | str | None = None,
    zones_crs: str | None = None,
    exempt: Path | str | None = None,
    criteria: Path | str | None = None,
    checked: Paths = (),
    name: str | None = None,
    permit: str | None = None,
    language: str | None = None,
    resolution: float | None = None,
    bands: Sequence[int] = (),
    height: float | None = None,
    restate: bool = False,
    device: str = "auto",
    exact: bool = False,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Measured:
    """Map flights and measure them. If the first input is a survey's folder, bring it up to date."""
    folder, site, images = _open_survey(existing(inputs), out, overwrite)
    is_update = bool(site.flight)
    files = {"zones": zones, "exempt": exempt, "criteria": criteria, "model": model}
    changes = {
        **{key: _stored(value, folder) for key, value in files.items() if value},
        **{
            "zones_crs": zones_crs,
            "name": name,
            "permit": permit,
            "language": language,
            "resolution_m": resolution,
        },
    }
    site = validate(
        Site, site.model_dump() | {k: v for k, v in changes.items() if v is not None}, "The command"
    )
    added = with_height(find_imagery(images, bands, progress, folder), height) if images else []
    plans = _plans(site, folder, added, dates)

    model = site.model if is_greenness(site.model) else located(folder, site.model)
    todo, legend = _to_map(
        plans, site, folder, model, restate or (overwrite and not is_update), is_update
    )
    stored_points = [located(folder, file) for plan in plans for file in plan.flight.checked]
    new_points = [
        path
        for path in (existing(checked, layers=True) if checked else [])
        if path.resolve() not in map(Path.resolve, stored_points)
    ]
    terms = Terms.read(
        {
            located(folder, plan.flight.image)
            if plan.source is None
            else plan.source.path: plan.grid
            for plan in plans
        },
        legend,
        site.zones and located(folder, site.zones),
        site.zones_crs or None,
        site.exempt and located(folder, site.exempt),
        site.criteria and located(folder, site.criteria),
        [*stored_points, *new_points],
    )
    dated = [plan.flight.date for plan in plans for _ in plan.flight.checked]
    terms.points[: len(dated)] = [
        replace(points, date=when) for points, when in zip(terms.points, dated, strict=False)
    ]
    inputs_used = [
        *terms.files,
        *(file for plan in plans if plan.source for file in plan.source.files()),
    ]
    check_outputs(
        [folder / file for file in (SITE_FILE, *RESULTS)], inputs_used, overwrite or is_update
    )
    check_outputs(
        [
            folder / plan.flight.map
            for plan in todo
            if not (plan.made and plan.flight in site.flight)
        ],
        inputs_used,
        overwrite,
    )

    with exclusive(folder):
        _keep_earlier(folder, [plan.made.path for plan in todo if plan.made])
        if todo:
            settings = MapSettings(model, None, None, site.resolution_m, device, exact)
            make_maps(
                [_job(plan, folder) for plan in todo],
                settings,
                open_mapper(settings),
                scheduler,
                progress,
            )
        series = [
            replace(ClassMap.open(folder / plan.flight.map), date=plan.flight.date)
            for plan in plans
        ]
        require_one_legend(series)
        measured = measure_series(series, terms, site, folder, progress)
        for path, points in zip(new_points, terms.points[len(dated) :], strict=True):
            if (index := map_for(points, series, measured.findings.signatures)) is not None:
                plans[index].flight.checked.append(_stored(path, folder))
        site.flight = [plan.flight for plan in plans]
        _drop_old_change_maps(folder, measured)
        write_site(folder, site)
    return measured


def _open_survey(
    paths: list[Path], out: Path | str | None, overwrite: bool
) -> tuple[Path, Site, list[Path]]:
    first = paths[0].parent if paths[0].name == SITE_FILE else paths[0]
    if (first / SITE_FILE).is_file():
        if out and Path(out).resolve() != first.resolve():
            raise InputError(f"{first} is a survey, which is updated in place. Leave out --out.")
        return first, read_site(first), paths[1:]
    if out is None:
        raise InputError(
            f"{first} holds no {SITE_FILE}, so this is a new survey. Add --out with a folder for it."
        )
    if Path(out, SITE_FILE).exists() and not overwrite:
        raise InputError(
            f"{out} already holds a survey. Add to it with `greenup survey {out} NEW.tif`, "
            "or start over with --overwrite."
        )
    return Path(out), Site(), paths


def _stored(given: Path | str, folder: Path) -> str:
    """A path as the site file keeps it."""
    if is_greenness(given):
        return "greenness"
    path, layer = split_layer(given)
    if not path.exists():
        raise InputError(f"{given} does not exist. Check the path.")
    return relative(path, folder) + (f":{layer}" if layer else "")


def _plans(site: Site, folder: Path, added: Sequence[Source], dates: Sequence[str]) -> list[_Plan]:
    """All the flights, old and new, in date order, each with a date and a file for its map."""
    plans = [
        _Plan(
            flight,
            source_at(located(folder, flight.image), flight.bands)
            if (located(folder, flight.image)).exists()
            else None,
        )
        for flight in site.flight
    ]
    known = {(located(folder, plan.flight.image)).resolve(): plan for plan in plans}
    typed = flight_dates([source.path for source in added], dates) if dates else [""] * len(added)
    for source, when in zip(added, typed, strict=True):
        if source.path.resolve() not in known:
            plans.append(
                _Plan(Flight(image=relative(source.path, folder), bands=list(source.bands)), source)
            )
        plan = known.get(source.path.resolve(), plans[-1])
        plan.flight.date = when or plan.flight.date
    if not plans:
        raise InputError(
            f"{folder / SITE_FILE} lists no flights. Add one: greenup survey {folder} ORTHO.tif"
        )

    paths = [
        plan.source.path if plan.source else located(folder, plan.flight.image) for plan in plans
    ]
    taken = {plan.flight.map.casefold() for plan in plans}
    for plan, path, name in zip(plans, paths, distinct_names(paths), strict=True):
        flight, is_photo = plan.flight, bool(plan.source and plan.source.is_photo)
        if flight.date[:1].isdecimal() and flight.date != name.as_posix() and not is_photo:
            flight.date = typed_date(flight.date, folder / SITE_FILE)
        flight.date = flight.date or (None if is_photo else date_in_path(path)) or name.as_posix()
        if not flight.map and plan.source:
            stem, suffix = f"{MAPS}/{name.as_posix()}", map_suffix(plan.source.grid)
            flight.map = next(
                f
                for n in range(1, len(plans) + 2)
                if (f := f"{stem}{f'-{n}' * (n > 1)}{suffix}").casefold() not in taken
            )
            taken.add(flight.map.casefold())
        if flight.map and not (folder / flight.map).resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{folder / SITE_FILE} puts the map {flight.map} outside its folder. Remove that line."
            )
        if (folder / flight.map).is_file():
            plan.made = ClassMap.open(folder / flight.map)
        if not (plan.source or plan.made):
            raise InputError(
                f"{path} is missing, and so is its map. Correct its path in {folder / SITE_FILE}."
            )
    return [plans[index] for index in in_date_order([plan.flight.date for plan in plans], paths)]


def _to_map(
    plans: Sequence[_Plan],
    site: Site,
    folder: Path,
    model: Path | str,
    restate: bool,
    is_update: bool,
) -> tuple[list[_Plan], Legend]:
    """The flights that need mapping, and the legend. Settles the site's model and resolution."""
    made = [plan.made for plan in plans if plan.made]
    if (
        not is_greenness(model)
        and not Path(model).exists()
        and len(made) == len(plans)
        and not restate
    ):
        return [], made[0].legend  # the maps outlive their model
    name, legend = describe_model(model)
    checksum, sizes = name.rpartition(" ")[2], [plan.grid.resolution_m() or 0 for plan in plans]
    if restate and checksum != site.model_checksum:
        site.resolution_m = own_resolution_m(model) or site.resolution_m
    site.resolution_m = site.resolution_m or own_resolution_m(model) or max(sizes) or None

    def by_other_means(one: ClassMap) -> bool:
        ratio = (one.grid.resolution_m() or 0) / (site.resolution_m or 1)
        return one.model.rpartition(" ")[2] != checksum or (
            one.grid.crs is not None and abs(ratio - 1) > 0.03
        )

    for plan in plans:
        if plan.made and by_other_means(plan.made):
            if not restate:
                raise InputError(
                    f"{plan.made.path} was made with another model or resolution, "
                    "and mixing them would "
                    "show change where there is none. Add --restate to map every date anew."
                )
            if plan.source is None:
                raise InputError(
                    f"{located(folder, plan.flight.image)} is missing, so it cannot be restated. "
                    "Correct its path."
                )
            site.restated = date.today().isoformat() if is_update else ""
    site.model_checksum = checksum
    return [
        plan for plan in plans if not plan.made or by_other_means(plan.made) or _image_changed(plan)
    ], legend


def _image_changed(plan: _Plan) -> bool:
    if plan.source is None or plan.made is None:
        return False
    photo = Photo.from_tags(plan.made.tags)
    if photo and plan.source.height_m and photo.camera != plan.source.camera:
        return True
    then, now = plan.made.tags.get(SOURCE_STAMP_TAG, "").split(), plan.source.stamp().split()
    # Copying a file changes its time, so only its content can say that it is another.
    return then != now and (
        then[2:] != now[2:] or plan.made.tags.get(SOURCE_SUM_TAG) != plan.source.checksum
    )


def _job(plan: _Plan, folder: Path) -> MapJob:
    assert plan.source is not None
    out = folder / plan.flight.map
    return MapJob(plan.source, out, {DATE_TAG: plan.flight.date}, preview_path(out))


def _keep_earlier(folder: Path, maps: Sequence[Path]) -> None:
    """Copy the last results, and any map about to be replaced, under the time they were made."""
    if not (folder / REPORT).is_file():
        return
    made = datetime.fromtimestamp((folder / REPORT).stat().st_mtime)
    kept = folder / EARLIER / made.strftime("%Y-%m-%d_%H%M%S.%f")[:-3]
    files = [*(folder / name for name in (SITE_FILE, *RESULTS)), *maps]
    with staged(kept) as scratch:
        for file in files:
            name = file.relative_to(folder)
            if file.is_file() and not (kept / name).exists():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, scratch / name)


def _drop_old_change_maps(folder: Path, measured: Measured) -> None:
    """Such as the first-to-last map from before the newest flight, which no report now describes."""
    comparison = measured.findings.comparison
    current = {folder / change.file for change in (comparison.changes if comparison else ())}
    with writing(folder):
        for old in set(folder.glob("change/*_to_*.tif")) - current:
            if " to " in read_tags(old).get(DATE_TAG, ""):
                old.unlink()
                Path(f"{old}.aux.xml").unlink(missing_ok=True)
