"""Ridge regression from features to classes: solved exactly, in milliseconds, after every stroke."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from greenup.core.classes import Classes
from greenup.core.legend import NODATA
from greenup.mapping.mapper import blank_out
from greenup.studio.painting.features import MARGIN_PX, SIDE_PX, STRIDE_PX, Floats, TileFeatures

PENALTY = 3
LEVEL_WEIGHTS = (0.5, 0.9, 1)  # appearance, its waves, the encoder
EXAMPLES_PER_CLASS = 96  # at most, from one tile; and as many of its unpainted pixels
MAX_GUESSES = 2000
GUESSES_WEIGHT = 250  # in examples, so that guesses matter less as the strokes grow
WAVES, WAVE_SCALE = 64, 3.5


@dataclass(frozen=True)
class Examples:
    levels: list[Floats]  # each (examples, channels)
    classes: Classes  # (examples,), NODATA for unpainted ground

    @classmethod
    def of(cls, features: TileFeatures, painted: Classes) -> Self:
        """A spread of each class's painted pixels, about one to a cell, and of the unpainted ones."""
        flat, valid = painted.ravel(), features.valid.ravel()
        random, chosen = np.random.default_rng(0), [np.empty(0, np.intp)]
        present = np.unique(flat[valid])
        for index in present if (present != NODATA).any() else ():
            where = np.flatnonzero((flat == index) & valid)
            count = min(ceil(len(where) / STRIDE_PX**2), EXAMPLES_PER_CLASS)
            chosen.append(random.choice(where, count, replace=False))
        places = np.concatenate(chosen)
        return cls(features.at(*np.divmod(places, painted.shape[1])), flat[places])


def with_waves(levels: Sequence[Floats]) -> list[Floats]:
    """Adds random Fourier features of the appearance, with which a linear model can tell a colour
    from those on both sides of it. They are quicker to make again than to keep."""
    appearance, *others = levels
    directions = np.random.default_rng(0).normal(size=(appearance.shape[-1], WAVES)) / WAVE_SCALE
    phases = appearance @ directions.astype(np.float32)
    return [appearance, np.concatenate([np.cos(phases), np.sin(phases)], axis=-1), *others]


def ridge(inputs: Floats, targets: Floats, importance: Floats) -> tuple[Floats, Floats]:
    """Weights and bias."""
    centre, mean = (importance @ values / importance.sum() for values in (inputs, targets))
    root = np.sqrt(importance)[:, None]
    inputs, targets = (inputs - centre) * root, (targets - mean) * root
    gram = inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1])
    weights = np.linalg.solve(gram, inputs.T @ targets).astype(np.float32)
    return weights, mean - centre @ weights


def _gain(level: Floats, weight: float) -> Floats:
    """The floor keeps a channel that happens not to vary in a few strokes from taking over."""
    variance = level.var(axis=0)
    return weight / np.sqrt((variance + 0.05 * (variance.mean() + 1)) * len(variance))


def _surer_half(scores: Floats) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Which rows are among the surer half of their class, and every row's class."""
    guessed, ranked = scores.argmax(axis=1), np.sort(scores, axis=1)
    lead, sure = ranked[:, -1] - ranked[:, -2], np.zeros(len(scores), bool)
    for index in np.unique(guessed):
        own = guessed == index
        sure[own] = lead[own] >= np.median(lead[own])
    return sure, guessed


@dataclass(frozen=True)
class Classifier:
    ids: Classes  # the classes that it has examples of
    weights: list[Floats]  # for each level of `with_waves`, (channels, ids)
    bias: Floats

    @classmethod
    def fit(cls, examples: Sequence[Examples]) -> Self | None:
        """None without two classes.

        A first fit counts every class the same, however much of it is painted. A second adds the
        first's surer guesses at unpainted ground, which say how common and how varied each class is.
        """
        examples = [one for one in examples if len(one.classes)]
        labels = np.concatenate([np.empty(0, np.uint8), *(one.classes for one in examples)])
        painted = labels != NODATA
        ids, own, counts = np.unique(labels[painted], return_inverse=True, return_counts=True)
        if len(ids) < 2:
            return None
        parts = zip(*(one.levels for one in examples), strict=True)
        levels = with_waves([np.concatenate(level) for level in parts])
        gains = np.concatenate([*map(_gain, (level[painted] for level in levels), LEVEL_WEIGHTS)])
        everything, one_hot = np.hstack(levels) * gains, np.eye(len(ids), dtype=np.float32)
        inputs, importance = everything[painted], (len(own) / len(ids) / counts[own]).astype("f4")
        weights, bias = ridge(inputs, one_hot[own], importance)
        if len(others := everything[~painted]):
            others = others[:: ceil(len(others) / MAX_GUESSES)]
            sure, guessed = _surer_half(others @ weights + bias)
            each = min(len(own), GUESSES_WEIGHT) / sure.sum()
            weights, bias = ridge(
                np.vstack([inputs, others[sure]]),
                one_hot[np.concatenate([own, guessed[sure]])],
                np.concatenate([importance, np.full(sure.sum(), each, np.float32)]),
            )
        ends = np.cumsum([level.shape[1] for level in levels])[:-1]
        return cls(ids, np.split(weights * gains[:, None], ends), bias)

    def scores(self, features: TileFeatures) -> Floats:
        """(H, W, ids). Being linear, it scores each level at that level's own size."""
        size = features.levels[0].shape[:2]
        cells = self.bias + sum(
            cv2.resize(level @ weights, size)
            for level, weights in zip(with_waves(features.levels), self.weights, strict=True)
        )
        height, width = features.valid.shape
        return cv2.resize(cells, (SIDE_PX, SIDE_PX))[MARGIN_PX:, MARGIN_PX:][:height, :width]

    def classify(self, features: TileFeatures) -> tuple[Classes, Floats]:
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
