"""One pass over a map, which gathers all that is wanted of it."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from shapely import Geometry

from greenup.core.classes import Classes
from greenup.core.legend import NODATA
from greenup.core.progress import Update
from greenup.core.threads import in_threads
from greenup.geo.coverage import Areas, Coverage, covered_blocks
from greenup.geo.grid import Window
from greenup.geo.ground import Ground
from greenup.imagery.preview import Lattice
from greenup.mapping.classmap import ClassMap
from greenup.measures.cells import CellRule, Cells


@dataclass(frozen=True)
class Scan:
    areas: dict[Any, Areas]  # per region: m² of each class, and last of unmapped ground
    cells: dict[tuple[Any, CellRule], Cells]
    preview: Classes


def scan(
    source: ClassMap,
    regions: Mapping[Any, Geometry | None],
    rules: Iterable[tuple[Hashable, CellRule]],
    whole: Container[Hashable],
    update: Update,
) -> Scan:
    """Regions are in the map's CRS; None is the whole map. Each rule names its region.

    The `whole` regions are of the whole site, and have no unmapped ground.
    """
    grid, classes, keys = source.grid, len(source.legend), list(regions)
    ground, lattice = Ground(grid), Lattice(grid)
    coverages = list(in_threads(lambda shape: Coverage(shape, grid), regions.values()))
    cells, cells_of, numbers = {}, defaultdict(list), {key: n for n, key in enumerate(keys)}
    for key, rule in dict.fromkeys(rules):
        number = numbers[key]
        cells[key, rule] = Cells(rule, source, coverages[number], key in whole)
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
    return Scan(dict(zip(keys, totals, strict=True)), cells, preview)
