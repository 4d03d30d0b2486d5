"""One pass over a map, which gathers all that is wanted of it."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from shapely import Geometry

from greenup.core.classes import Classes
from greenup.core.legend import NODATA
from greenup.core.progress import Update
from greenup.core.threads import in_threads
from greenup.geo.coverage import Areas, Coverage, covered_blocks
from greenup.geo.grid import Grid, Window
from greenup.geo.ground import Ground
from greenup.imagery.preview import Lattice
from greenup.mapping.classmap import ClassMap
from greenup.measures.patches import CellRule, Cells


@dataclass(frozen=True)
class Scan:
    areas: dict[Any, Areas]  # per region: m² of each class, and last of unmapped ground
    off_map_m2: dict[Any, float]
    cells: dict[tuple[Any, CellRule], Cells]
    preview: Classes
    preview_grid: Grid


def scan(
    source: ClassMap,
    regions: Mapping[Any, Geometry | None],
    rules: Sequence[tuple[Hashable, CellRule]],
    update: Update,
) -> Scan:
    """Regions are in the map's CRS; None is the whole map. Each rule names its region."""
    grid, classes, keys = source.grid, len(source.legend), list(regions)
    ground, lattice = Ground(grid), Lattice(grid)
    coverages = list(in_threads(lambda shape: Coverage(shape, grid), regions.values()))
    cells, cells_of = {}, defaultdict(list)
    for key, rule in dict.fromkeys(rules):
        number = keys.index(key)
        cells[key, rule] = Cells(rule, grid, coverages[number].window, source.path)
        cells_of[number].append(cells[key, rule])
    preview = np.full(lattice.grid.shape, NODATA, np.uint8)
    totals = np.zeros((len(keys), classes + 1))

    with source.reader() as read:

        def work(strip: Window) -> tuple[Areas, list[Any]]:
            values, areas, additions = read(strip), np.zeros_like(totals), []
            lattice.gather(values, strip, preview)
            for number, covered, pixel_m2 in covered_blocks(coverages, ground, strip):
                block = values[covered.window.within(strip)]
                areas[number] += pixel_m2 * covered.count(block, classes)
                additions += [
                    (one, *one.count(block, covered, pixel_m2)) for one in cells_of.get(number, ())
                ]
            return areas, additions

        strips = ground.strips()
        for done, (areas, additions) in enumerate(in_threads(work, strips), 1):
            totals += areas
            for one, where, added in additions:
                one.areas[where] += added
            update(done / len(strips))

    totals[totals < 1e-6 * ground.pixel_m2(grid.window)] = 0  # rounding along outlines
    totals[:, -1] += [coverage.off_map_m2 for coverage in coverages]
    off_map = {key: coverage.off_map_m2 for key, coverage in zip(keys, coverages, strict=True)}
    return Scan(dict(zip(keys, totals, strict=True)), off_map, cells, preview, lattice.grid)


def signature(site_areas: Areas) -> str:
    """Tells one map from another by its class shares, whatever its file's name or format."""
    shares = site_areas[:-1] / max(site_areas[:-1].sum(), 1e-12)
    return (
        "m" + hashlib.sha256(" ".join(f"{share:.5f}" for share in shares).encode()).hexdigest()[:9]
    )
