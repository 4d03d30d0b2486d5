"""Finding duplicates in a set of labels: two names for one class, and one image on both sides."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from greenup.core.text import name_key
from greenup.core.threads import in_threads
from greenup.imagery.preview import small_copy
from greenup.imagery.scene import Rgb
from greenup.imagery.sources import Source

LOOK_PX = 12


def similar_names(names: set[str]) -> list[tuple[str, str]]:
    def alike(one: str, other: str) -> bool:
        one, other = name_key(one), name_key(other)
        numbered = one.rstrip("0123456789") == other.rstrip("0123456789") and one != other
        return not numbered and SequenceMatcher(None, one, other).ratio() >= 0.85

    return [pair for pair in combinations(sorted(names), 2) if alike(*pair)]


def on_both_sides(sources: Sequence[Source], sides: Sequence[str]) -> list[tuple[Path, Path]]:
    """Images that look the same, even if one was saved again or at another size."""
    by_side = defaultdict(list)
    for index, side in enumerate(sides):
        by_side[side].append(index)
    if len(by_side) < 2:
        return []
    looks = np.array(list(in_threads(_look, sources)), np.float32)
    norms, pairs = (looks**2).sum(axis=1), []
    for one, other in combinations(by_side.values(), 2):
        squared = norms[one, None] + norms[other] - 2 * looks[one] @ looks[other].T
        grey_levels = np.minimum(2.0, 0.1 * looks[one].std(axis=1, keepdims=True))
        alike = squared <= grey_levels**2 * looks.shape[1] + 8
        pairs += [(sources[one[i]].path, sources[other[j]].path) for i, j in np.argwhere(alike)]
    return pairs


def _look(source: Source) -> Rgb:
    return cv2.resize(small_copy(source, 128), (LOOK_PX,) * 2, interpolation=cv2.INTER_AREA).ravel()
