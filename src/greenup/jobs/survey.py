"""`greenup survey`."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from greenup.accuracy.checks import map_for
from greenup.accuracy.points import CheckPoints
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.core.outputs import check_outputs, exclusive, relative, staged
from greenup.core.progress import SILENT, Progress
from greenup.core.text import validate
from greenup.imagery.finding import Paths, existing, find_imagery, split_layer
from greenup.jobs.flights import Plan, plan_flights, still_to_map
from greenup.jobs.measure import RESULTS, Measured, measure_series
from greenup.jobs.predict import make_maps, with_height
from greenup.mapping.classmap import ClassMap, require_one_legend
from greenup.mapping.models import GREENNESS, MapSettings, is_greenness, open_mapper
from greenup.models.card import COVER, names_built_in
from greenup.report.page import REPORT
from greenup.survey.findings import Terms
from greenup.survey.site import SITE_FILE, Site, located, read_site, survey_among, write_site

EARLIER = "earlier"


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
    folder, images = survey_among(existing(inputs), out)
    is_update = folder is not None
    folder = folder or _new_folder(images[0], out, overwrite)
    with exclusive(folder):
        files = {"zones": zones, "exempt": exempt, "criteria": criteria}
        values = {"name": name, "permit": permit, "language": language}
        values["model"] = _stored_model(model, folder) if model else None
        values |= {key: _stored(file, folder) for key, file in files.items() if file}
        site = read_site(folder) if is_update else Site()
        site = _changed(site, {**values, "zones_crs": zones_crs, "resolution_m": resolution})

        added = with_height(find_imagery(images, bands, progress, folder), height) if images else []
        plans = plan_flights(site, folder, added, dates)
        restate |= overwrite and not is_update
        todo, legend = still_to_map(plans, site, site.model_at(folder), restate)
        terms, new_points = _read_terms(site, folder, plans, legend, checked)

        used = [*terms.files, *(file for p in plans if p.source for file in p.source.files())]
        results = [folder / file for file in (SITE_FILE, *RESULTS)]
        check_outputs(results, used, overwrite or is_update)
        unlisted = [folder / plan.flight.map for plan in todo if plan.is_new or not plan.made]
        check_outputs(unlisted, used, overwrite)

        _keep_earlier(folder, [plan.made.path for plan in todo if plan.made])
        if todo:
            settings = MapSettings(
                site.model_at(folder), None, None, site.resolution_m, device, exact
            )
            jobs = [plan.job(folder) for plan in todo]
            make_maps(jobs, settings, open_mapper(settings), scheduler, progress)
        series = [replace(ClassMap.open(folder / one.map), date=one.date) for one in site.flight]
        require_one_legend(series)
        measured = measure_series(series, terms, site, folder, progress)
        for path, points in new_points.items():
            if (index := map_for(points, series, measured.findings.signatures)) is not None:
                site.flight[index].checked.append(_stored(path, folder))
        write_site(folder, site)
    if is_greenness(site.model_at(folder)):
        progress.say(
            f"To map every date with the model that sees those plants: "
            f'greenup survey "{folder}" --model {COVER} --restate'
        )
    return measured


def _new_folder(first: Path, out: Path | str | None, overwrite: bool) -> Path:
    if out is None:
        raise InputError(
            f"{first} holds no {SITE_FILE}, so this is a new survey. Add --out with a folder for it."
        )
    if Path(out, SITE_FILE).exists() and not overwrite:
        raise InputError(
            f"{out} already holds a survey. Add to it with `greenup survey {out} NEW.tif`, "
            "or start over with --overwrite."
        )
    return Path(out)


def _changed(site: Site, options: dict[str, object]) -> Site:
    given = {key: value for key, value in options.items() if value is not None}
    return validate(Site, site.model_dump() | given, "The command")


def _read_terms(
    site: Site, folder: Path, plans: Sequence[Plan], legend: Legend, checked: Paths
) -> tuple[Terms, dict[Path, CheckPoints]]:
    """Also the check points that the site file does not list yet."""
    listed = [(located(folder, file), one.date) for one in site.flight for file in one.checked]
    known = {path.resolve() for path, _ in listed}
    given = existing(checked, layers=True) if checked else []
    new = [path for path in given if path.resolve() not in known]
    terms = Terms.read(
        {plan.image: plan.grid for plan in plans},
        legend,
        site.zones and located(folder, site.zones),
        site.zones_crs or None,
        site.exempt and located(folder, site.exempt),
        site.criteria and located(folder, site.criteria),
        [*(path for path, _ in listed), *new],
    )
    for number, (_, date) in enumerate(listed):
        terms.points[number] = replace(terms.points[number], date=date)
    return terms, dict(zip(new, terms.points[len(listed) :], strict=True))


def _stored_model(given: Path | str, folder: Path) -> str:
    for name in (COVER, GREENNESS):
        if names_built_in(given, name):
            return name
    return _stored(given, folder)


def _stored(given: Path | str, folder: Path) -> str:
    """A path as the site file keeps it."""
    path, layer = split_layer(given)
    if not path.exists():
        raise InputError(f"{given} does not exist. Check the path.")
    return relative(path, folder) + (f":{layer}" if layer else "")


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
