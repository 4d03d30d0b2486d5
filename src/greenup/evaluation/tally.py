"""Gathering the scores of a group of images."""

from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from greenup.core.classes import Classes, Counts
from greenup.core.legend import Legend
from greenup.evaluation.metrics import Scores, confusion
from greenup.evaluation.shape_scores import ShapeTally, SizeScores


@dataclass(frozen=True)
class Result:
    """The scores of one group of images."""

    images: int
    scores: Scores
    boundary_iou: float
    boundary_ious: dict[str, float | None]
    by_size: dict[str, SizeScores | None]

    def to_dict(self) -> dict[str, Any]:
        result = self.scores.to_dict()
        for name, scores in result["classes"].items():
            if scores:
                scores["boundary_iou"] = self.boundary_ious[name]
        by_size = {name: scores and asdict(scores) for name, scores in self.by_size.items()}
        return {
            "images": self.images,
            **result,
            "boundary_iou": self.boundary_iou,
            "by_size": by_size,
        }


class Tally:
    def __init__(self, legend: Legend) -> None:
        self.legend, self.shapes = legend, ShapeTally(len(legend))
        self.counts: Counts = np.zeros((len(legend), len(legend) + 1), np.int64)
        self.images: set[Path] = set()

    def add(self, image: Path, truth: Classes, predicted: Classes) -> None:
        counts = confusion(truth, predicted, len(self.legend))
        if counts.any():
            self.images.add(image)
            self.counts += counts
            self.shapes.add(truth, predicted)

    def result(self) -> Result | None:
        if not self.images:
            return None
        ious = self.shapes.boundary_ious()
        return Result(
            len(self.images),
            Scores.from_confusion(self.counts, self.legend.names),
            mean(iou for iou in ious if iou is not None),
            dict(zip(self.legend.names, ious, strict=True)),
            self.shapes.size_scores(),
        )
