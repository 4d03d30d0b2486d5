"""Drawing check points: a random sample, stratified by map class and by part of the site."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from shapely import Geometry

from greenup.core.classes import Classes, Counts, count_values
from greenup.core.legend import NODATA
from greenup.core.progress import Update
from greenup.core.threads import in_threads
from greenup.geo.coverage import Areas, Coverage, Covered, covered_blocks
from greenup.geo.grid import Window
from greenup.geo.ground import Ground
from greenup.mapping.classmap import ClassMap

RARE_CLASS_POINTS = 50
NEGLIGIBLE = 0.001  # a class with less of its part than this gets a token two points


def allocate(areas: Areas, pixels: Counts, points: int) -> Counts:
    """Points per (part, class). Parts share them equally, slivers aside, since each zone needs
    its own verdict. Within a part, rare classes get a floor and the rest goes by area."""
    sizes = areas.sum(axis=1, keepdims=True)
    weights = np.minimum(sizes / (0.05 * np.median(sizes[sizes > 0]) + 0.002 * sizes.sum()), 1)
    quotas, shares = points * weights / weights.sum(), areas / np.maximum(sizes, 1e-12)
    present = np.maximum((shares >= NEGLIGIBLE).sum(axis=1, keepdims=True), 1)
    floors = np.minimum(quotas / (1.5 * present), RARE_CLASS_POINTS) * (shares > 0)
    floors = np.where(shares >= NEGLIGIBLE, floors, np.minimum(floors, 2))
    wanted = floors + (quotas - floors.sum(axis=1, keepdims=True)).clip(0) * shares
    given = np.minimum(np.floor(wanted * points / wanted.sum()), pixels).astype(np.int64)
    for _ in range(min(points, int(pixels.sum())) - int(given.sum())):
        given.flat[np.where(given < pixels, wanted - given, -np.inf).argmax()] += 1
    return given


def draw(
    source: ClassMap, parts: list[Geometry | None], points: int, seed: int, update: Update
) -> NDArray[np.int64]:
    """Rows of (row, col, part), in random order, so that the order hides the strata."""
    random, classes = np.random.default_rng(seed), len(source.legend)
    ground, coverages = Ground(source.grid), [Coverage(part, source.grid) for part in parts]
    with source.reader() as read:

        def census(strip: Window) -> list[tuple[int, Window, float, Counts]]:
            values = read(strip)
            return [
                (
                    part,
                    covered.window,
                    pixel_m2,
                    count_values(values[covered.window.within(strip)], classes, covered.mostly()),
                )
                for part, covered, pixel_m2 in covered_blocks(coverages, ground, strip)
            ]

        blocks, strips = [], ground.strips()
        for done, found in enumerate(in_threads(census, strips), 1):
            blocks += found
            update(done / len(strips))
        owner = np.array([part for part, *_ in blocks])
        pixels = np.array([counts for *_, counts in blocks])
        areas = pixels * np.array([pixel_m2 for _, _, pixel_m2, _ in blocks])[:, None]
        if not pixels.any():
            return np.zeros((0, 3), np.int64)
        by_part = [
            np.array([values[owner == part].sum(axis=0) for part in range(len(parts))])
            for values in (areas, pixels)
        ]
        wanted = defaultdict(list)
        for (part, index), count in np.ndenumerate(allocate(by_part[0], by_part[1], points)):
            if count:
                chances = areas[:, index] * (owner == part)
                for block, share in enumerate(random.multinomial(count, chances / chances.sum())):
                    if share:
                        wanted[block].append((index, share))

        chosen = []
        for block in sorted(wanted):
            part, window, *_ = blocks[block]
            values = _inside(read(window), coverages[part].within(window))
            for index, count in wanted[block]:
                candidates = np.flatnonzero(values == index)
                picks = random.choice(candidates, count, replace=count > len(candidates))
                rows, cols = np.divmod(picks, window.shape[1])
                chosen.append(
                    np.column_stack([rows + window.top, cols + window.left, np.full(count, part)])
                )
    return random.permutation(np.concatenate(chosen))


def _inside(classes: Classes, covered: Covered | None) -> Classes:
    mask = covered.mostly() if covered else None
    return classes if mask is None else np.where(mask, classes, np.uint8(NODATA))
