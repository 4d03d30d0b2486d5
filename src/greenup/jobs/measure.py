"""`greenup measure`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.core.outputs import check_outputs, exclusive, staged, writing
from greenup.core.progress import SILENT, Progress
from greenup.core.text import validate
from greenup.geo.gdal import gdal_settings
from greenup.imagery.finding import OVERLAY_ENDING, Paths, existing, files_under, is_image
from greenup.mapping import photos
from greenup.mapping.classmap import ClassMap, open_series
from greenup.mapping.mapfile import DATE_TAG, read_tags
from greenup.measures.verdicts import Verdict
from greenup.report import tables
from greenup.report.page import REPORT, write_report
from greenup.survey.change import change_file, pairs_of
from greenup.survey.findings import Findings, Terms, find
from greenup.survey.site import Site

RESULTS = (REPORT, *tables.FILES, photos.TABLE, photos.FOOTPRINTS)


@dataclass(frozen=True)
class Measured:
    folder: Path
    report: Path
    maps: dict[str, Path]  # by date, in order
    areas: list[tables.Area]
    change: list[tables.Transition]
    verdicts: list[Verdict]
    findings: Findings


def measure(
    maps: Paths,
    out: Path | str,
    *,
    legend: Path | str | Legend | None = None,
    dates: Sequence[str] = (),
    zones: Path | str | None = None,
    zones_crs: str | None = None,
    exempt: Path | str | None = None,
    criteria: Path | str | None = None,
    checked: Paths = (),
    name: str = "",
    permit: str = "",
    language: str = "en",
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Measured:
    """Write tables and a report from maps, greenup's or anyone's."""
    out = Path(out)
    site = validate(Site, {"name": name, "permit": permit, "language": language}, "The command")
    paths = [
        file
        for given in existing(maps)
        for file in (files_under(given, out) if given.is_dir() else [given])
        if file == given or (is_image(file) and not file.stem.endswith(OVERLAY_ENDING))
    ]
    if not paths:
        raise InputError(f"{existing(maps)[0]} holds no maps. Make them with `greenup predict`.")
    series = open_series(paths, legend, dates)
    points = existing(checked, layers=True) if checked else []
    terms = Terms.read(
        {one.path: one.grid for one in series},
        series[0].legend,
        zones,
        zones_crs,
        exempt,
        criteria,
        points,
    )
    changes = [change_file(series[i].date, series[j].date) for i, j in pairs_of(len(series))]
    with exclusive(out):
        outputs = [out / file for file in (*RESULTS, *changes)]
        check_outputs(outputs, [*paths, *terms.files], overwrite)
        return measure_series(series, terms, site, out, progress)


def measure_series(
    series: Sequence[ClassMap], terms: Terms, site: Site, out: Path, progress: Progress
) -> Measured:
    with gdal_settings(), staged(out, REPORT) as scratch:
        findings = find(series, terms, scratch, progress, restated=bool(site.restated))
        tables.write_tables(scratch, findings)
        shots = {one.date: photo for one in series if (photo := photos.Photo.from_tags(one.tags))}
        if shots:
            photos.write_photo_table(scratch, shots)
        for caution in write_report(scratch / REPORT, findings, site):
            progress.say(caution)
        earlier = _change_maps(out, series)
        outdated = [path for path in earlier if not (scratch / path.relative_to(out)).exists()]
    with writing(out):
        for path in outdated:  # such as the first-to-last map from before the newest flight
            path.unlink(missing_ok=True)
            Path(f"{path}.aux.xml").unlink(missing_ok=True)
    maps = {one.date: one.path for one in series}
    areas, change = tables.area_rows(findings), tables.change_rows(findings)
    return Measured(out, out / REPORT, maps, areas, change, findings.verdicts, findings)


def _change_maps(folder: Path, series: Sequence[ClassMap]) -> list[Path]:
    """Those that an earlier run wrote, less any that is now an input."""
    inputs = {one.path.resolve() for one in series}
    return [
        path
        for path in folder.glob("change/*_to_*.tif")
        if " to " in read_tags(path).get(DATE_TAG, "") and path.resolve() not in inputs
    ]
