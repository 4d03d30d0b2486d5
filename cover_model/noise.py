"""Random fields, from which made-up ground gets its shapes."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Field = NDArray[np.floating[Any]]


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def blur(field: Field, sigma_px: float) -> Field:
    return cv2.GaussianBlur(field, (0, 0), sigma_px)


def smooth_noise(random: Generator, side: int, scale_px: float, stretch: float = 1) -> Field:
    """Bumps about `scale_px` high and `stretch` times as wide, with a deviation of about 1."""
    shape = int(side / scale_px) + 2, int(side / (scale_px * stretch)) + 2
    coarse = random.standard_normal(shape, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def fractal_noise(
    random: Generator, side: int, scale_px: float, roughness: float, stretch: float = 1
) -> Field:
    """Bumps of every size up to `scale_px`, each half size `roughness` times as strong."""
    field, strength, power = np.zeros((side, side), np.float32), 1.0, 0.0
    while scale_px >= 1:
        field += strength * smooth_noise(random, side, scale_px, stretch)
        power += strength**2
        scale_px, strength = scale_px / 2, strength * roughness
    return field / power**0.5


def warped(random: Generator, field: Field, scale_px: float, reach_px: float) -> Field:
    side = len(field)
    rows, cols = np.indices((side, side), np.float32)
    rows += reach_px * fractal_noise(random, side, scale_px, 0.45)
    cols += reach_px * fractal_noise(random, side, scale_px, 0.45)
    return cv2.remap(field, cols, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def shifted(field: Field, right_px: float, down_px: float = 0) -> Field:
    move = np.array([[1, 0, right_px], [0, 1, down_px]], np.float32)
    return cv2.warpAffine(field, move, field.shape[::-1], borderMode=cv2.BORDER_REFLECT)
