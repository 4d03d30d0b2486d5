"""Shapes through which one kind of ground is laid over another. Each is a share from 0 to 1."""

import cv2
import numpy as np
from numpy.random import Generator

from cover_model.noise import Field, blur, fractal_noise, log_uniform, smooth_noise

SIDE = 224


def _above(field: Field, share: float, softness_px: float) -> Field:
    """The highest `share` of a field."""
    return blur((field > np.quantile(field[::3, ::3], 1 - share)).astype(np.float32), softness_px)


def shrubs(random: Generator) -> Field:
    """Ragged round plants from 2 px across, scattered, in clumps or planted in rows."""
    side = 2 * SIDE  # drawn at twice the size, so that edges are mixed pixels
    radius = 2 * log_uniform(random, 1.1, 22)
    count = min(int(log_uniform(random, 0.02, 0.7) * side**2 / (np.pi * radius**2)) + 1, 4000)
    centres = random.uniform(0, side, (count, 2))
    if random.random() < 0.15:
        spacing = radius * random.uniform(2.2, 6, 2)
        centres = np.round(centres / spacing) * spacing + random.normal(0, radius / 5, (count, 2))
    elif random.random() < 0.6:
        clumps = smooth_noise(random, side, 130)[tuple(centres.astype(int).T)]
        centres = centres[clumps + random.normal(0, 0.6, count) > -0.3]
    drawn = np.zeros((side, side), np.float32)
    for x, y in centres.astype(int).tolist():
        axes = (radius * random.lognormal(-0.1, 0.35) * random.uniform(0.8, 1.2, 2)).clip(2)
        cv2.ellipse(drawn, (x, y), axes.astype(int).tolist(), random.uniform(0, 180), 0, 360, 1, -1)
    field = blur(drawn, max(radius / 4, 0.7))
    twigs = fractal_noise(random, side, max(radius / 1.5, 2), random.uniform(0.6, 1))
    ragged = field * (1 + random.uniform(0.1, 0.55) * twigs) > 0.5
    return cv2.resize(ragged.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def mats(random: Generator) -> Field:
    """Patches that run into each other, at any cover."""
    stretch = log_uniform(random, 1, 6) if random.random() < 0.2 else 1
    field = fractal_noise(
        random, SIDE, log_uniform(random, 4, 90), random.uniform(0.4, 0.85), stretch
    )
    field += random.uniform(0, 1) * smooth_noise(random, SIDE, 120)
    return _above(field, random.uniform(0.05, 0.9), random.uniform(0.4, 0.8))


def region(random: Generator) -> Field:
    """One side of a bank, a shore or the edge of a wood."""
    field = fractal_noise(random, SIDE, log_uniform(random, 70, 300), random.uniform(0.25, 0.55))
    return _above(field, random.uniform(0.2, 0.8), log_uniform(random, 0.5, 1.5))


def paths(random: Generator) -> Field:
    """Tracks, rills and the long shadows of trunks, from 1 px wide."""
    drawn, width_px = np.zeros((SIDE, SIDE), np.uint8), log_uniform(random, 1, 30)
    bend, along = random.uniform(0, 25), np.linspace(0, SIDE, 33)
    for _ in range(random.integers(1, 2 + int(12 / width_px**0.7))):
        across = random.uniform(0, SIDE) + along * random.normal(0, 0.15)
        across += bend * np.sin(along / random.uniform(25, 90) + random.uniform(0, 6))
        line = np.stack([along, across], axis=1).astype(np.int32)
        thickness = max(round(width_px * random.uniform(0.7, 1.3)), 1)
        cv2.polylines(drawn, [line], False, 255, thickness, cv2.LINE_AA)
    return blur(drawn / np.float32(255), 0.5)


def twigs(random: Generator) -> Field:
    """Dead branches and reeds."""
    drawn = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(random.integers(2, 9)):
        root, bearing = random.uniform(0, SIDE, 2), random.uniform(0, 2 * np.pi)
        for _ in range(random.integers(2, 14)):
            bearings = bearing + random.normal(0, 0.6) + np.cumsum(random.normal(0, 0.2, 6))
            steps = np.column_stack([np.cos(bearings), np.sin(bearings)]) * random.uniform(3, 14)
            line = (root + np.cumsum(steps, axis=0)).astype(np.int32)
            cv2.polylines(drawn, [line], False, 255, int(random.integers(1, 3)), cv2.LINE_AA)
    return drawn / np.float32(255)


def boxes(random: Generator) -> Field:
    """Sheds, vehicles and pipes."""
    drawn, size_px = np.zeros((SIDE, SIDE), np.uint8), log_uniform(random, 6, 60)
    for _ in range(random.integers(1, 6)):
        sides = (size_px * random.uniform(0.5, 1), size_px * random.uniform(1, 2.5))
        if random.random() < 0.15:
            sides = (random.uniform(2, 6), 2 * SIDE)
        corners = cv2.boxPoints((random.uniform(0, SIDE, 2).tolist(), sides, random.normal(0, 20)))
        cv2.fillPoly(drawn, [corners.astype(np.int32)], 255, cv2.LINE_AA)
    return drawn / np.float32(255)
