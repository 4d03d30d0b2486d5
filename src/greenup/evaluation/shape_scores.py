"""Scores for what both papers claim to improve: edges, and small objects."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from greenup.core.classes import Classes, Counts, count_values
from greenup.core.legend import NODATA

BOUNDARY_SHARE = 0.02  # of the image's diagonal, as in Cheng et al. 2021
SIZES = {"small": 0, "medium": 32**2, "large": 96**2}  # COCO's lower bounds, in pixels


@dataclass(frozen=True)
class SizeScores:
    """An object is an 8-connected region of one class. It is found if half its pixels are."""

    objects: int
    found: float
    mean_recall: float
    miou: float  # a false pixel counts under the size of the predicted object that holds it


@dataclass
class ShapeTally:
    classes: int
    boundary: Counts = field(init=False)  # (2, classes): intersection and union
    by_size: Counts = field(init=False)  # (5, sizes, classes): objects, found, hits, pixels, false

    def __post_init__(self) -> None:
        self.boundary = np.zeros((2, self.classes), np.int64)
        self.by_size = np.zeros((5, len(SIZES), self.classes), np.int64)

    def add(self, truth: Classes, predicted: Classes) -> None:
        # Ignored pixels end an object on both sides alike, so that they favour neither.
        predicted = np.where(truth == NODATA, np.uint8(NODATA), predicted)
        true_edge, predicted_edge = _boundary(truth), _boundary(predicted)
        both = count_values(true_edge[true_edge == predicted_edge], self.classes)
        either = count_values(true_edge, self.classes) + count_values(predicted_edge, self.classes)
        self.boundary += [both, either - both]

        right = truth == predicted
        for index in np.flatnonzero(count_values(truth, self.classes)):
            size, pixels, hits = _objects(truth == index, right)
            for row, values in enumerate((np.ones_like(hits), 2 * hits >= pixels, hits, pixels)):
                np.add.at(self.by_size[row, :, index], size, values)
        for index in np.flatnonzero(count_values(predicted, self.classes)):
            size, pixels, hits = _objects(predicted == index, right)
            np.add.at(self.by_size[4, :, index], size, pixels - hits)

    def boundary_ious(self) -> list[float | None]:
        return [float(both / either) if either else None for both, either in self.boundary.T]

    def size_scores(self) -> dict[str, SizeScores | None]:
        scores: dict[str, SizeScores | None] = dict.fromkeys(SIZES)
        for name, counts in zip(SIZES, self.by_size.swapaxes(0, 1), strict=True):
            objects, found, hits, pixels, false = counts[:, counts[0] > 0]
            if objects.size:
                scores[name] = SizeScores(
                    objects=int(objects.sum()),
                    found=float(found.sum() / objects.sum()),
                    mean_recall=float(np.mean(hits / pixels)),
                    miou=float(np.mean(hits / (pixels + false))),
                )
        return scores


def _boundary(classes: Classes) -> Classes:
    """Each pixel's class if it lies near the edge of its region or of the image, else NODATA."""
    reach = max(round(BOUNDARY_SHARE * np.hypot(*classes.shape)), 1)
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    highest = cv2.dilate(classes, square, borderType=cv2.BORDER_CONSTANT, borderValue=NODATA)
    return np.where(highest != cv2.erode(classes, square), classes, np.uint8(NODATA))


def _objects(mask: np.ndarray, right: np.ndarray) -> tuple[Counts, Counts, Counts]:
    """For each object in `mask`: its size class, its pixels, and how many of them are right."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    pixels = stats[1:, cv2.CC_STAT_AREA].astype(np.int64)
    hits = pixels - np.bincount(labels[mask & ~right], minlength=count)[1:]
    return np.searchsorted(list(SIZES.values()), pixels, side="right") - 1, pixels, hits
