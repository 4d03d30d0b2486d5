"""Ridge regression from features to classes: solved exactly, in milliseconds, after every stroke."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from greenup.core.legend import NODATA
from greenup.core.metrics import Classes
from greenup.mapping.mapper import blank_out
from greenup.painting.features import MARGIN_PX, SIDE_PX, STRIDE_PX, Features, Floats

PENALTY = 5
LEVEL_WEIGHTS = (0.7, 1)  # appearance, encoder
EXAMPLES_PER_CLASS = 96  # at most, from one tile


@dataclass(frozen=True)
class Examples:
    levels: list[Floats]  # each (examples, channels)
    classes: Classes  # (examples,)

    @classmethod
    def of(cls, features: Features, painted: Classes) -> Self:
        """An even spread of each class's painted pixels, about one to a cell."""
        flat = np.where(features.valid, painted, NODATA).ravel()
        random, chosen = np.random.default_rng(0), [np.empty(0, np.intp)]
        for index in np.unique(flat[flat != NODATA]):
            where = np.flatnonzero(flat == index)
            count = min(-(-len(where) // STRIDE_PX**2), EXAMPLES_PER_CLASS)
            chosen.append(random.choice(where, count, replace=False))
        places = np.concatenate(chosen)
        return cls(features.at(*np.divmod(places, painted.shape[1])), flat[places])


@dataclass(frozen=True)
class Classifier:
    ids: Classes  # the classes that it has examples of
    weights: list[Floats]  # for each level, (channels, ids)
    bias: Floats

    @classmethod
    def fit(cls, examples: Sequence[Examples]) -> Self | None:
        """Every class counts the same, however much of it is painted. None without two classes."""
        examples = [one for one in examples if len(one.classes)]
        labels = np.concatenate([np.empty(0, np.uint8), *(one.classes for one in examples)])
        ids, own, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(ids) < 2:
            return None
        levels = [
            np.concatenate(parts) for parts in zip(*(e.levels for e in examples), strict=True)
        ]
        # The floor keeps a channel that happens not to vary in a few strokes from taking over.
        gains = np.concatenate(
            [
                weight
                / np.sqrt(
                    (level.var(axis=0) + 0.05 * (level.var(axis=0).mean() + 1)) * level.shape[1]
                )
                for level, weight in zip(levels, LEVEL_WEIGHTS, strict=False)
            ]
        )
        importance = (len(own) / len(ids) / counts[own]).astype(np.float32)
        inputs = np.hstack(levels) * gains
        centre = importance @ inputs / len(own)
        root = np.sqrt(importance)[:, None]
        inputs, targets = (inputs - centre) * root, (np.eye(len(ids))[own] - 1 / len(ids)) * root
        gram = inputs.T @ inputs + PENALTY * np.eye(len(gains))
        solved = np.linalg.solve(gram, inputs.T @ targets.astype(np.float32)).astype(np.float32)
        ends = np.cumsum([level.shape[1] for level in levels])[:-1]
        return cls(ids, np.split(solved * gains[:, None], ends), -centre @ solved)

    def scores(self, features: Features) -> Floats:
        """(H, W, ids). Being linear, it scores each level at that level's own size."""
        size = features.levels[0].shape[:2]
        cells = self.bias + sum(
            cv2.resize(level @ weights, size)
            for level, weights in zip(features.levels, self.weights, strict=True)
        )
        height, width = features.valid.shape
        return cv2.resize(cells, (SIDE_PX, SIDE_PX))[MARGIN_PX:, MARGIN_PX:][:height, :width]

    def classify(self, features: Features) -> tuple[Classes, Floats]:
        """Each pixel's class, and that class's lead over the next: 0 is a toss-up."""
        shape = features.valid.shape
        if not features.levels:
            return np.full(shape, NODATA, np.uint8), np.ones(shape, np.float32)
        best, *others = cv2.split(self.scores(features))
        classes, second = np.full(shape, self.ids[0]), np.full(shape, -np.inf, np.float32)
        for index, score in zip(self.ids[1:], others, strict=True):
            np.putmask(classes, score > best, index)
            second, best = np.maximum(second, np.minimum(best, score)), np.maximum(best, score)
        return blank_out(classes, features.valid), best - second
