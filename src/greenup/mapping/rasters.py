"""Mapping rasters of any size into COGs, here or on a cluster, going on from earlier work."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from greenup.core.progress import Progress
from greenup.imagery.gdal import gdal_settings
from greenup.imagery.grid import Window
from greenup.imagery.sources import Source
from greenup.mapping.mapfile import FORMAT_VERSION, JOB_TAG, METHOD_TAG, MODEL_TAG, NOTES_TAG, Tags
from greenup.mapping.mapper import Mapper
from greenup.mapping.parts import Parts


@dataclass(frozen=True)
class MapJob:
    source: Source
    out: Path
    tags: Tags = field(default_factory=dict)

    def identity(self, mapper: Mapper) -> str:
        """The same for two jobs only if they give the same map."""
        facts = (
            self.source.stamp(),
            mapper.model,
            mapper.method,
            mapper.resolution_m,
            FORMAT_VERSION,
        )
        return hashlib.sha256(repr((facts, mapper.legend)).encode()).hexdigest()[:16]

    def all_tags(self, mapper: Mapper, notes: Sequence[str]) -> Tags:
        tags = {MODEL_TAG: mapper.model, METHOD_TAG: mapper.method, JOB_TAG: self.identity(mapper)}
        return {**self.tags, **tags, NOTES_TAG: "; ".join(notes)}

    def parts(self, mapper: Mapper) -> Parts:
        grid = mapper.grid(self.source.grid, self.source.path)
        return Parts(self.out, grid, self.identity(mapper))

    def notes(self, progress: Progress) -> Sequence[str]:
        with self.source.open() as scene:
            for note in scene.notes:
                progress.say(f"{self.source.path}: {note}.")
            return scene.notes


def map_stretch(source: Source, parts: Parts, stretch: Window, mapper: Mapper) -> Iterator[int]:
    """The one unit of work, local or remote. Yields counts of rows as they are stored."""
    with source.open() as scene, closing(mapper.strips(scene, stretch)) as strips:
        yield from parts.save(stretch, strips)


def map_raster(job: MapJob, mapper: Mapper, progress: Progress) -> None:
    parts = job.parts(mapper)
    with (
        gdal_settings(),
        parts.claimed(),
        progress.task(f"Mapping {job.source.path.name}") as update,
    ):
        notes, stretches = job.notes(progress), parts.missing()
        done = parts.grid.height - sum(stretch.shape[0] for stretch in stretches)
        if done:
            progress.say(f"{job.out}: going on from {done / parts.grid.height:.0%}.")
        for stretch in stretches:
            for rows in map_stretch(job.source, parts, stretch, mapper):
                done += rows
                update(done / parts.grid.height)
        parts.join(mapper.legend, job.all_tags(mapper, notes))
