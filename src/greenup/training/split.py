"""Choosing what to keep out of training, so that validation is of ground the model never saw."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import shapely

from greenup.core.errors import InputError
from greenup.core.metrics import Counts
from greenup.imagery.grid import Grid
from greenup.labels.shapes import footprint
from greenup.training.pieces import Piece
from greenup.training.recipe import Validation

DRAWS = 64
SAME_GROUND = 0.05  # footprints that share more than this much of the smaller are not independent


def split(counts: Mapping[Piece, Counts], settings: Validation) -> tuple[list[Piece], list[Piece]]:
    """Training and validation pieces. `counts` holds each piece's pixels per class."""
    pieces = list(counts)
    groups = _groups(pieces, settings.split)
    if len(groups) < 2:
        unit = "folder" if settings.split == "folder" else "image or patch of ground"
        raise InputError(
            f"{pieces[0].sample.labels.path} and the rest label only one {unit}, which leaves "
            "nothing to validate on. Label another, or give validation data with --val."
        )
    pixels = np.array([sum(counts[piece] for piece in group) for group in groups], float)
    shares = pixels[:, pixels.any(axis=0)] / pixels.sum(axis=0)[pixels.any(axis=0)]
    size = max(round(settings.share * len(groups)), 1)
    random = np.random.default_rng(settings.split_seed)
    draws = [random.permutation(len(groups))[:size] for _ in range(DRAWS)]

    def fault(draw: Counts) -> tuple[int, float]:
        """Above all leave most of every class to train on; then keep out a fair share of each."""
        kept_out = shares[draw].sum(axis=0)
        return int((kept_out > 0.5).sum()), float(np.abs(kept_out - settings.share).sum())

    chosen = draws[0] if settings.split == "random" else min(draws, key=fault)
    kept_out = {piece for index in chosen for piece in groups[index]}
    return [p for p in pieces if p not in kept_out], [p for p in pieces if p in kept_out]


def _groups(pieces: Sequence[Piece], by: str) -> list[list[Piece]]:
    """Pieces that must stay on one side: a folder, or copies of one image."""
    groups: dict[Hashable, list[Piece]] = defaultdict(list)
    for piece in pieces:
        source = piece.sample.source
        key = source.path.parent if by == "folder" else (source.checksum, piece.window)
        groups[key].append(piece)
    return list(groups.values())


def on_same_ground(grids: Sequence[Grid], others: Sequence[Grid]) -> list[bool]:
    """For each of `grids`, whether one of `others` shows the same ground."""
    located = [index for index, grid in enumerate(grids) if grid.crs]
    others = [grid for grid in others if grid.crs]
    shared = np.zeros(len(grids), bool)
    if located and others:
        crs = others[0].crs
        own = np.array([footprint(grids[index], crs) for index in located])
        theirs = np.array([footprint(grid, crs) for grid in others])
        one, other = shapely.STRtree(theirs).query(own, predicate="intersects")
        overlap = shapely.area(shapely.intersection(own[one], theirs[other]))
        smaller = np.minimum(shapely.area(own[one]), shapely.area(theirs[other]))
        shared[np.array(located)[one[overlap > SAME_GROUND * smaller]]] = True
    return shared.tolist()
