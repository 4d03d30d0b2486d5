"""Random crops of labelled images, with random scale, orientation and colour.

Only the part of an image that the crop shows is ever resized, so a crop costs the same
whatever the size of its image.
"""

import cv2
import numpy as np
from numpy.random import Generator

from greenup.core.classes import Classes
from greenup.core.legend import NODATA
from greenup.imagery.scene import FILL, Rgb
from greenup.training.recipe import Data


def random_crop(
    rgb: Rgb, truth: Classes, anchor: tuple[int, int] | None, settings: Data, random: Generator
) -> tuple[Rgb, Classes]:
    """A crop that holds the pixel `anchor`, or else one from anywhere."""
    size = settings.crop_px
    zoom = random.uniform(min(settings.zoom), max(settings.zoom))
    spans, shape = [], []
    for axis, length in enumerate(truth.shape):
        span = min(round(size / zoom), length)
        if anchor is None:
            start = int(random.integers(length - span + 1))
        else:
            start = min(max(anchor[axis] - int(random.integers(span)), 0), length - span)
        spans.append(slice(start, start + span))
        shape.append(size if span < length else min(max(round(length * zoom), 1), size))
    rgb, truth = rgb[tuple(spans)], truth[tuple(spans)]
    if truth.shape != tuple(shape):
        rgb = cv2.resize(rgb, shape[::-1], interpolation=cv2.INTER_LINEAR)
        truth = cv2.resize(truth, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if settings.distortion:
        rgb = distort(rgb, settings.distortion, random)
    if truth.shape != (size, size):
        margins = 0, size - shape[0], 0, size - shape[1]
        rgb = cv2.copyMakeBorder(rgb, *margins, cv2.BORDER_CONSTANT, value=FILL)
        truth = cv2.copyMakeBorder(truth, *margins, cv2.BORDER_CONSTANT, value=NODATA)
    if settings.flip and random.random() < 0.5:
        rgb, truth = cv2.flip(rgb, 1), cv2.flip(truth, 1)
    if settings.turn and (turns := int(random.integers(4))):
        rgb, truth = cv2.rotate(rgb, turns - 1), cv2.rotate(truth, turns - 1)
    return rgb, truth


def distort(rgb: Rgb, strength: float, random: Generator) -> Rgb:
    """At strength 1: brightness ±32, contrast and saturation ×0.5–1.5, hue ±36°, each at p = 0.5."""
    brightness, contrast, saturation, hue = (
        strength * random.uniform(-1, 1, 4) * (random.random(4) < 0.5)
    )
    levels = np.arange(256)
    if brightness or contrast:
        curve = (levels + 32 * brightness).clip(0, 255) * (1 + contrast / 2)
        rgb = cv2.LUT(rgb, curve.clip(0, 255).round().astype(np.uint8))
    if saturation or hue:
        # OpenCV stores half the hue angle.
        curves = [(levels + round(18 * hue)) % 180, levels * (1 + saturation / 2), levels]
        table = np.stack(curves, axis=1).clip(0, 255).round().astype(np.uint8)[None]
        rgb = cv2.cvtColor(cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)
    return rgb
