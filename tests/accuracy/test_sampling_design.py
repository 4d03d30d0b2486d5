"""Simulations on maps whose errors gather at edges. Run with -s to see their figures."""

import cv2
import numpy as np
import pytest
from making import REAL_DATA, blobs, needs_real_data
from PIL import Image

from greenup.accuracy.edges import EDGE_SHARE, WIDTHS_PX, near_edge
from greenup.accuracy.estimates import Strata
from greenup.accuracy.sampling import allocate
from greenup.core.legend import read_legend

CLASSES = 5


def made_up_masks():
    return [blobs((400, 500), seed, CLASSES, size=90) for seed in range(3)]


def dubai_masks():
    colours = read_legend(REAL_DATA / "dubai/legend.toml").palette()[:CLASSES].astype(np.int16)
    masks = []
    for path in sorted(REAL_DATA.glob("dubai/*/masks/*001.png")):
        picture = np.array(Image.open(path).convert("RGB"))[:600, :600, None]
        masks.append(np.abs(picture - colours).sum(axis=-1).argmin(axis=-1).astype(np.uint8))
    return masks


def flawed_map(truth, random):
    """Outlines off by about 3 px and smoothed, and a few whole patches wrong."""

    def noise(size):
        coarse = random.standard_normal([side // size + 2 for side in truth.shape], np.float32)
        return cv2.resize(coarse, truth.shape[::-1], interpolation=cv2.INTER_CUBIC)

    rows, cols = np.indices(truth.shape, np.float32)
    places = cols + 3 * noise(24), rows + 3 * noise(24)
    moved = cv2.remap(truth, *places, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    scores = [
        cv2.GaussianBlur(np.float32(moved == index), (0, 0), 2) + 0.25 * noise(40)
        for index in range(CLASSES)
    ]
    return np.argmax(scores, axis=0).astype(np.uint8)


def true_pixels(truth, random):
    """(stratum codes, true classes)."""
    mapped = flawed_map(truth, random)
    bands = [near_edge(mapped, width) for width in WIDTHS_PX]
    near = min(bands, key=lambda band: abs(band.mean() - EDGE_SHARE))
    pairs = (2 * mapped + near) * CLASSES + truth
    return np.bincount(pairs.ravel(), minlength=2 * CLASSES**2).reshape(-1, CLASSES)


def sampled(pixels, points, random):
    shares = pixels / np.maximum(pixels.sum(axis=1, keepdims=True), 1)
    return np.pad(random.multinomial(points, shares), ((0, 0), (0, 1))).astype(float)


def strata_of(pixels, counts, number):
    areas, mapped = pixels.sum(axis=1), np.arange(len(pixels)) * CLASSES // len(pixels)
    return Strata(
        areas[areas > 0] / areas.sum(), mapped[areas > 0], counts[areas > 0], round=number
    )


def mean_width(pixels, points, number, random):
    """Of the commonest class's range, at 90%."""
    ids = [pixels.sum(axis=0).argmax()]
    found = [
        strata_of(pixels, sampled(pixels, points, random), number).area(ids, 0.9) for _ in range(20)
    ]
    return np.mean([one.high - one.low for one in found])


def by_class_alone(pixels, points):
    """Olofsson's allocation: about 50 points for each class, and the rest by area."""
    shares = pixels.sum(axis=1) / pixels.sum()
    floors = min(50, points / 1.5 / (shares > 0.001).sum()) * (shares > 0.001) + 2 * (shares > 0)
    return np.round(floors + (points - floors.sum()) * shares).astype(int)


MASKS = [made_up_masks, pytest.param(dubai_masks, marks=needs_real_data)]


@pytest.mark.parametrize("masks", MASKS)
def test_edge_strata_need_a_quarter_fewer_points(masks):
    random, ratios = np.random.default_rng(0), []
    for truth in masks():
        pixels = true_pixels(truth, random)
        by_class = pixels.reshape(CLASSES, 2, CLASSES).sum(axis=1)
        width = mean_width(pixels, allocate(pixels.sum(axis=1)[None], 225)[0], 1, random)
        plain = by_class_alone(by_class, 300)
        ratios.append([width / mean_width(by_class, plain, number, random) for number in (1, None)])
    alike, unspent = np.mean(ratios, axis=0)
    print(f"width from 225 points over that from 300 by class: {alike:.2f}; unspent, {unspent:.2f}")
    assert alike <= 1


@pytest.mark.parametrize("masks", MASKS)
def test_topping_up_edge_strata_keeps_false_passes_to_the_stated_rate(masks):
    random, passes = np.random.default_rng(0), []
    for truth in masks():
        pixels = true_pixels(truth, random)
        ids, threshold = [pixels.sum(axis=0).argmax()], pixels.sum(axis=0).max() / pixels.sum()
        points = allocate(pixels.sum(axis=1)[None], 100)[0]
        for _ in range(100):
            rounds = np.cumsum([sampled(pixels, points * k, random) for k in (1, 1, 2, 4)], axis=0)
            found = (strata_of(pixels, counts, k) for k, counts in enumerate(rounds, 1))
            passes.append(any(one.area(ids, 0.9).low >= threshold for one in found))
    print(f"{np.mean(passes):.1%} false passes in four rounds")
    assert np.mean(passes) <= 0.1
