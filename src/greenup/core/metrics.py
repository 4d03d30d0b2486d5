"""Both papers' scores, from one confusion matrix."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Classes = NDArray[np.uint8]  # (H, W) class ids, with NODATA where there is none
FEW_CLASSES = 12  # up to here, a comparison per class is quicker than one histogram


def count_values(values: NDArray[Any], size: int, where: NDArray[np.bool_] | None = None) -> Counts:
    """How often each whole number below `size` occurs in an 8- or 16-bit array."""
    total, values = np.zeros(size, np.int64), np.atleast_2d(values)
    rows = max(2**19 // max(values.shape[1], 1), 1)  # few enough to stay in the cache
    for top in range(0, len(values) if values.size else 0, rows):
        part = values[top : top + rows]
        mask = None if where is None else where[top : top + rows].view(np.uint8)
        if size <= FEW_CLASSES and part.dtype == np.uint8:
            part = part if mask is None else part | (mask - np.uint8(1))
            total += [np.count_nonzero(part == value) for value in range(size)]
        else:
            total += cv2.calcHist([part], [0], mask, [size], [0, size]).ravel().astype(np.int64)
    return total


def confusion(truth: Classes, predicted: Classes, classes: int) -> Counts:
    """Pixels by true class (rows) and predicted class (columns). Ignored pixels are left out.

    An extra, last column holds labelled pixels that were given no class: they are misses.
    """
    pairs = truth.astype(np.uint16) * np.uint16(classes + 1) + np.minimum(predicted, classes)
    return count_values(pairs, classes * (classes + 1)).reshape(classes, classes + 1)


@dataclass(frozen=True)
class ClassScores:
    iou: float
    precision: float
    recall: float
    f1: float
    fnr: float
    pixels: int


@dataclass(frozen=True)
class Scores:
    """Means run over the classes that occur in the labels or the predictions.

    The improved SegFormer's "mPA" is `mean_precision`; MFSNet's "MAcc" is `mean_recall`.
    A class that occurs in neither has no scores, and any other 0/0 counts as 0.
    """

    miou: float
    mean_precision: float
    mean_recall: float
    mean_f1: float
    fnr: float
    pixel_accuracy: float
    classes: dict[str, ClassScores | None]
    confusion: list[list[int]]
    unpredicted_pixels: int

    @classmethod
    def from_confusion(cls, counts: Counts, names: Sequence[str]) -> Self:
        hits = counts.diagonal()
        labelled, predicted = counts.sum(axis=1), counts[:, :-1].sum(axis=0)
        occurs = labelled + predicted > 0
        iou = hits / np.maximum(labelled + predicted - hits, 1)
        precision = hits / np.maximum(predicted, 1)
        recall = hits / np.maximum(labelled, 1)
        f1 = 2 * hits / np.maximum(labelled + predicted, 1)
        table = np.stack([iou, precision, recall, f1, 1 - recall], axis=1)
        means = (table[occurs].sum(axis=0) / max(occurs.sum(), 1)).tolist()
        by_class = {
            name: ClassScores(*(*table[i].tolist(), int(labelled[i]))) if occurs[i] else None
            for i, name in enumerate(names)
        }
        return cls(
            miou=means[0],
            mean_precision=means[1],
            mean_recall=means[2],
            mean_f1=means[3],
            fnr=means[4],
            pixel_accuracy=float(hits.sum() / max(labelled.sum(), 1)),
            classes=by_class,
            confusion=counts[:, :-1].tolist(),
            unpredicted_pixels=int(counts[:, -1].sum()),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
