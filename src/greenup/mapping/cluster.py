"""Spreading stretches of rasters over Dask workers that see the same files at the same paths."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, as_completed

from greenup.core.errors import InputError, OutputError, cause
from greenup.core.progress import Progress
from greenup.imagery.gdal import gdal_settings
from greenup.imagery.grid import Window
from greenup.imagery.preview import Previewing, save_preview
from greenup.imagery.sources import Source
from greenup.mapping.mapper import Mapper
from greenup.mapping.models import MapSettings, open_mapper
from greenup.mapping.parts import Parts
from greenup.mapping.rasters import MapJob, map_stretch

# A stretch repeats one row of tiles of the one above, so longer ones waste less.
STRETCH_ROWS = 4096
RASTERS_AT_ONCE = 200  # each holds a lock, which is an open file
CONNECT_SECONDS = 10


def map_on_cluster(
    jobs: Sequence[MapJob], settings: MapSettings, mapper: Mapper, address: str, progress: Progress
) -> None:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"There is no Dask scheduler at {address} ({cause(error)[:80]}). "
            "Start one with `dask scheduler`, or leave out --scheduler."
        ) from None
    if Path(settings.model).is_dir():
        settings = replace(settings, model=Path(settings.model).absolute())
    with client, progress.task("Mapping on the cluster") as update:
        if not client.nthreads():
            progress.say(f"Waiting for a worker to join {address}.")
        for first in range(0, len(jobs), RASTERS_AT_ONCE):
            batch = jobs[first : first + RASTERS_AT_ONCE]
            for done in _map_batch(client, batch, settings, mapper):
                update((first + done * len(batch)) / len(jobs))


def _map_batch(
    client: Client, jobs: Sequence[MapJob], settings: MapSettings, mapper: Mapper
) -> Any:
    """Yields the share of the batch that is done."""
    model = mapper.model, mapper.method
    with ExitStack() as claims:
        futures = []
        for job in jobs:
            source = job.source.absolute()
            job = replace(
                job,
                source=source,
                out=job.out.absolute(),
                preview=job.preview and job.preview.absolute(),
            )
            parts = job.parts(mapper)
            claims.enter_context(parts.claimed())
            opened = client.submit(_open, source, pure=False)
            stretches = [
                client.submit(_map, opened, parts, stretch, settings, model, pure=False)
                for stretch in parts.missing(STRETCH_ROWS)
            ]
            futures += stretches
            futures.append(
                client.submit(_join, job, opened, settings, model, stretches, pure=False)
            )
        claims.callback(client.cancel, futures)
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            try:
                future.result()
            except KilledWorker as error:
                raise OutputError(
                    f"Workers keep dying while they map ({cause(error)[:80]}). "
                    "Give each 2 GB of memory and run the command again: it goes on from here."
                ) from None
            yield done / len(futures)


@lru_cache(maxsize=1)
def _mapper(settings: MapSettings, model: tuple[str, str]) -> Mapper:
    """A worker compiles the model once. It keeps to the client's precision, or says it cannot."""
    mapper = open_mapper(settings)
    if mapper.method != model[1]:
        mapper = open_mapper(replace(settings, exact=True, device="cpu"))
    if (mapper.model, mapper.method) != model:
        raise InputError(
            f"A worker maps {settings.model} with {mapper.method}, and this machine with "
            f"{model[1]}, or they see different files. Add --exact --device cpu."
        )
    return mapper


def _open(source: Source) -> Source:
    """Trace the collar once; the source carries it to every stretch."""
    with gdal_settings(), source.open():
        return source


def _map(
    source: Source, parts: Parts, stretch: Window, settings: MapSettings, model: tuple[str, str]
) -> int:
    with gdal_settings(), source.open() as scene:
        return sum(map_stretch(scene, parts, stretch, _mapper(settings, model)))


def _join(
    job: MapJob, source: Source, settings: MapSettings, model: tuple[str, str], _: list[int]
) -> None:
    mapper = _mapper(settings, model)
    with gdal_settings(), source.open() as scene:
        if job.preview:
            save_preview(job.preview, Previewing(scene).finish())
        job.parts(mapper).join(mapper.legend, job.all_tags(mapper, mapper.notes(scene)))
