"""`greenup predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from greenup.core.errors import InputError
from greenup.core.extras import require_extra
from greenup.core.legend import Legend
from greenup.core.outputs import check_outputs, distinct_names, staged_file
from greenup.core.progress import SILENT, Progress
from greenup.imagery.sources import Paths, Source, find_imagery
from greenup.mapping.mapfile import JOB_TAG, map_suffix, read_tags, write_png
from greenup.mapping.mapper import Mapper
from greenup.mapping.models import MapSettings, open_mapper
from greenup.mapping.rasters import MapJob, map_raster

MAP_SUFFIXES = (".tif", ".tiff", ".png")


@dataclass(frozen=True)
class Mapped:
    source: Path
    path: Path
    legend: Legend


def predict(
    model: Path | str,
    inputs: Paths,
    out: Path | str,
    *,
    tile: int | None = None,
    overlap: int | None = None,
    resolution: float | None = None,
    bands: Sequence[int] = (),
    device: str = "auto",
    exact: bool = False,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[Mapped]:
    """Write one map per input. `out` is a folder, or a file name for a single input."""
    sources = find_imagery(inputs, bands, progress)
    jobs = [MapJob(*pair) for pair in zip(sources, _outputs(sources, Path(out)), strict=True)]
    settings = MapSettings(model, tile, overlap, resolution, device, exact)
    mapper = open_mapper(settings)
    # A run that was cut short goes on with the maps that it had not made.
    todo = [job for job in jobs if overwrite or not is_made(job, mapper)] or jobs
    check_outputs([job.out for job in todo], [source.path for source in sources], overwrite)
    if len(todo) < len(jobs):
        progress.say(f"Keeping {len(jobs) - len(todo)} maps that are already made.")
    make_maps(todo, settings, mapper, scheduler, progress)
    return [Mapped(job.source.path, job.out, mapper.legend) for job in jobs]


def _outputs(sources: Sequence[Source], out: Path) -> list[Path]:
    suffix = out.suffix.lower()
    if out.is_dir() or suffix not in (*MAP_SUFFIXES, ".jpg", ".jpeg"):
        names = distinct_names([source.path for source in sources])
        return [out / f"{n}{map_suffix(s.grid)}" for n, s in zip(names, sources, strict=True)]
    if len(sources) > 1:
        raise InputError(
            f"{out} names one file, but there are {len(sources)} inputs. Give a folder."
        )
    if suffix not in (".tif", ".tiff", map_suffix(sources[0].grid)):
        raise InputError(
            f"{out} could not hold the map of {sources[0].path} without loss. "
            f"End its name with {map_suffix(sources[0].grid)}."
        )
    return [out]


def is_made(job: MapJob, mapper: Mapper) -> bool:
    return read_tags(job.out).get(JOB_TAG) == job.identity(mapper)


def make_maps(
    jobs: Sequence[MapJob],
    settings: MapSettings,
    mapper: Mapper,
    scheduler: str | None,
    progress: Progress,
) -> None:
    for job in jobs:  # refuse an impossible resolution before any slow work
        mapper.grid(job.source.grid, job.source.path)
    rasters = [job for job in jobs if job.out.suffix.lower() != ".png"]
    if scheduler and rasters:
        require_extra("cluster", "--scheduler")
        from greenup.mapping.cluster import map_on_cluster

        map_on_cluster(rasters, settings, mapper, scheduler, progress)
    else:
        for job in rasters:
            map_raster(job, mapper, progress)
    for job in jobs:
        if job.out.suffix.lower() == ".png":
            with job.source.open() as scene, staged_file(job.out) as path:
                write_png(
                    path, mapper.classes(scene), mapper.legend, job.all_tags(mapper, scene.notes)
                )
