"""Random points on the sites that the model does not train on, labelled before any map was seen."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cover_model.sites import POINTS, Site
from greenup.core.classes import Classes, Counts, count_values
from greenup.core.legend import NODATA
from greenup.imagery.sources import Source
from greenup.mapping.mapper import Mapper

TRUTHS = {"vegetation": 0, "dry": 1, "bare": 2, "water": 3, "built": 4, "unknown": NODATA}


@dataclass(frozen=True)
class Mapped:
    at_points: Classes
    pixels: Counts  # of each class, over the whole site


@dataclass(frozen=True)
class Points:
    """Points that could not be told are left out. Only red, green and blue are read."""

    site: Site
    sources: list[Source]
    where: NDArray[np.int64]  # (points, 3): picture, row and column
    truth: Classes

    @classmethod
    def read(cls, imagery: Path, site: Site) -> "Points":
        with (POINTS / f"{site.name}.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        names = list(dict.fromkeys(row["picture"] for row in rows))
        where = np.array([(names.index(r["picture"]), int(r["y"]), int(r["x"])) for r in rows])
        truth = np.array([TRUTHS[row["truth"]] for row in rows], np.uint8)
        sources = [Source(imagery / name, (1, 2, 3)) for name in names]
        return cls(site, sources, where[truth != NODATA], truth[truth != NODATA])

    @property
    def pixels(self) -> int:
        return sum(source.grid.height * source.grid.width for source in self.sources)

    def mapped(self, mapper: Mapper) -> Mapped:
        at_points, pixels = np.empty_like(self.truth), np.zeros(len(mapper.legend), np.int64)
        for number, source in enumerate(self.sources):
            with source.open() as scene:
                classes = mapper.classes(scene)
            own = self.where[:, 0] == number
            zoom = np.divide(classes.shape, source.grid.shape)
            rows, cols = ((self.where[own, 1:] + 0.5) * zoom).astype(int).T
            at_points[own] = classes[rows, cols]
            pixels += count_values(classes, len(mapper.legend))
        return Mapped(at_points, pixels)
