"""Choosing what to keep out of training, so that validation is of ground the model never saw."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from math import ceil

import numpy as np
import shapely
from rasterio.crs import CRS
from shapely import Geometry

from greenup.core.classes import Counts
from greenup.core.errors import InputError
from greenup.evaluation.pieces import Piece
from greenup.geo.grid import Grid
from greenup.geo.shapes import footprint
from greenup.training.recipe import Validation

DRAWS = 64
SAME_GROUND = 0.05  # footprints that share more than this much of the smaller are not independent

Overlaps = list[
    dict[int, float]
]  # for each of some things, the others on its ground, and by how much


def split(counts: Mapping[Piece, Counts], settings: Validation) -> tuple[list[Piece], list[Piece]]:
    """Training and validation pieces. `counts` holds each piece's pixels per class."""
    pieces = list(counts)
    groups = _groups(pieces, settings.split)
    if len(groups) < 2:
        unit = "folder" if settings.split == "folder" else "image or patch of ground"
        raise InputError(
            f"{pieces[0].image.labels.path} and the rest label only one {unit}, which leaves "
            "nothing to validate on. Label another, or give validation data with --val."
        )
    pixels = np.array([sum(counts[piece] for piece in group) for group in groups], float)
    shares = pixels[:, pixels.any(axis=0)] / pixels.sum(axis=0)[pixels.any(axis=0)]
    size = max(round(settings.share * len(groups)), 1)
    random = np.random.default_rng(settings.split_seed)
    orders = [random.permutation(len(groups)) for _ in range(DRAWS)]
    overlaps = _overlaps_among(groups)
    draws = [_gather(order, size, 2 ** (n % 4), overlaps) for n, order in enumerate(orders)]

    def fault(draw: Counts) -> tuple[int, float]:
        """Above all leave most of every class to train on; then keep out a fair share of each,
        and waste little on pieces that show the same ground as those."""
        touched = {other for index in draw.tolist() for other in (index, *overlaps[index])}
        kept_out, lost = shares[draw].sum(axis=0), shares[list(touched)].sum(axis=0)
        unfair = np.abs(kept_out - settings.share) + lost - kept_out
        return int((lost > 0.5).sum()), round(float(unfair.sum()), 9)

    chosen = draws[0] if settings.split == "random" else min(draws, key=fault)
    kept_out = {piece for index in chosen for piece in groups[index]}
    return [p for p in pieces if p not in kept_out], [p for p in pieces if p in kept_out]


def _gather(order: Counts, size: int, patches: int, overlaps: Overlaps) -> Counts:
    """The first `size` groups of `order`. But where groups overlap, as flights do, a few compact
    patches of ground: scattered ones would overlap nearly all the rest between them."""
    if not any(overlaps):
        return order[:size]
    chosen: dict[int, None] = {}
    pull: defaultdict[int, float] = defaultdict(float)  # how much each overlaps the growing patch
    seeds = (index for index in order.tolist() if index not in chosen)
    for number in range(size):
        if number % ceil(size / patches) == 0:
            pull.clear()
        index = max(pull, key=pull.__getitem__) if pull else next(seeds)
        chosen[index] = None
        pull.pop(index, None)
        for other, share in overlaps[index].items():
            if other not in chosen:
                pull[other] += share
    return np.array(list(chosen))


def _groups(pieces: Sequence[Piece], by: str) -> list[list[Piece]]:
    """Pieces that must stay on one side: a folder, or copies of one image."""
    groups: dict[Hashable, list[Piece]] = defaultdict(list)
    for piece in pieces:
        source = piece.image.source
        key = source.path.parent if by == "folder" else (source.checksum, piece.window)
        groups[key].append(piece)
    return list(groups.values())


def _overlaps_among(groups: Sequence[Sequence[Piece]]) -> Overlaps:
    owners = [number for number, group in enumerate(groups) for _ in group]
    grids = [piece.ground for group in groups for piece in group]
    among: Overlaps = [{} for _ in groups]
    for owner, found in zip(owners, shared_ground(grids, grids), strict=True):
        among[owner] |= {owners[n]: share for n, share in found.items() if owners[n] != owner}
    return among


def _corners(grid: Grid, crs: CRS) -> Geometry | None:
    """Four corners are quicker to intersect than a whole outline."""
    return shapely.oriented_envelope(footprint(grid, crs)) if grid.crs else None


def shared_ground(grids: Sequence[Grid], others: Sequence[Grid]) -> Overlaps:
    """For each of `grids`, those of `others` that show the same ground."""
    overlaps: Overlaps = [{} for _ in grids]
    if crs := next((grid.crs for grid in others if grid.crs), None):
        own, theirs = (
            np.array([_corners(grid, crs) for grid in side], object) for side in (grids, others)
        )
        ones, matches = shapely.STRtree(theirs).query(own, predicate="intersects")
        smaller = np.minimum(shapely.area(own[ones]), shapely.area(theirs[matches]))
        shares = shapely.area(shapely.intersection(own[ones], theirs[matches])) / smaller
        for one, match, share in zip(ones.tolist(), matches.tolist(), shares.tolist(), strict=True):
            if share > SAME_GROUND:
                overlaps[one][match] = share
    return overlaps
