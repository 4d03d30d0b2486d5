"""Made-up bare ground: rubble, rills, benches, heaps and tracks, shaded from a rough surface.

The training imagery has no hard-rock mine, tailings dam or black spoil. Without these pictures
the model takes whatever is rough and dark for plants.
"""

import cv2
import numpy as np
from numpy.random import Generator

from cover_model.colours import SPOIL, pick_colour
from cover_model.noise import Field, blur, fractal_noise, log_uniform, shifted, smooth_noise, warped
from cover_model.outlines import Rgb

SIDE = 256
ROWS, COLS = np.indices((SIDE, SIDE), np.float32)

Relief = tuple[Field, Field]  # heights in pixels, and how much lighter the ground is, around 0


def _cells(random: Generator, size_px: float) -> tuple[np.ndarray, Field]:
    """A mosaic of angular cells: each pixel's cell, and its distance from the cell's edge."""
    seeds = np.ones((SIDE, SIDE), np.uint8)
    seeds[tuple(random.integers(SIDE, size=(2, int((SIDE / size_px) ** 2) + 3)))] = 0
    _, cell = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    inner = (cell == np.roll(cell, 1, 0)) & (cell == np.roll(cell, 1, 1))
    return cell, cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3)


def _stones(random: Generator) -> Relief:
    height, tone = np.zeros((2, SIDE, SIDE), np.float32)
    size_px, packed = log_uniform(random, 3, 9), random.random() < 0.6
    spread, lighter = random.uniform(0.03, 0.2), random.normal(0.05, 0.15)
    drifts = fractal_noise(random, SIDE, 90, 0.4)
    for layer in range(random.integers(1, 4)):
        cell, depth = _cells(random, size_px)
        own = random.standard_normal((cell.max() + 1, 5), np.float32)
        own[cell, 0] += 0.7 * drifts
        own = own[cell]
        facets = smooth_noise(random, SIDE, size_px * 0.7)
        top = size_px * (0.35 + 0.08 * own[..., 1] + 0.07 * np.abs(facets))
        stone = np.minimum(top, depth * (1.6 + 0.4 * own[..., 2]).clip(0.7))
        stone *= own[..., 0] > (-1 + 1.1 * layer if packed else random.uniform(1.2, 2.4))
        tone = np.where(stone > height, lighter + spread * own[..., 3], tone)
        height = np.maximum(height, stone)
        size_px *= random.uniform(1.6, 2.6)
    return height, tone


def _rills(random: Generator) -> Relief:
    size_px = log_uniform(random, 4, 30)
    streaks = fractal_noise(random, SIDE, size_px, 0.5, stretch=random.uniform(2, 10))
    channels = warped(random, np.abs(streaks).clip(0, 0.8), 40, size_px / 4)
    return channels * size_px * random.uniform(0.1, 0.5), channels * random.normal(0, 0.15)


def _benches(random: Generator) -> Relief:
    width_px = log_uniform(random, 25, 130)
    level = (ROWS + random.uniform(4, 30) * fractal_noise(random, SIDE, 150, 0.45)) / width_px
    face = (level % 1 / random.uniform(0.15, 0.5)).clip(0, 1)
    rough = (face < 1) * fractal_noise(random, SIDE, 8, 0.7) * random.uniform(0.3, 1.5)
    strata = np.sin(level * random.uniform(10, 60)) * (face < 1) * random.uniform(0, 0.12)
    return (np.floor(level) + face) * width_px * random.uniform(0.1, 0.4) + rough, strata


def _heaps(random: Generator) -> Relief:
    size_px = log_uniform(random, 8, 60)
    peaks = np.ones((SIDE, SIDE), np.uint8)
    count = int((SIDE / size_px) ** 2 * random.uniform(0.1, 1)) + 1
    peaks[tuple(random.integers(SIDE, size=(2, count)))] = 0
    cones = (size_px * 0.7 - cv2.distanceTransform(peaks, cv2.DIST_L2, 5)).clip(0)
    cones = warped(random, cones, size_px, size_px / 10)
    return 0.7 * cones, (cones > 0.5) * np.float32(random.normal(0, 0.2))


def _tracks(random: Generator) -> Relief:
    ruts, gauge_px = np.zeros((SIDE, SIDE), np.float32), log_uniform(random, 4, 40)
    for _ in range(random.integers(2, 25)):
        radius, bearing = log_uniform(random, 60, 1500), random.normal(0, 0.6)
        row, col = random.uniform(0, SIDE, 2) + radius * np.array(
            [np.cos(bearing), np.sin(bearing)]
        )
        off_rut = np.abs(np.abs(np.hypot(ROWS - row, COLS - col) - radius) - gauge_px / 2)
        ruts += (0.5 + gauge_px / 10 - off_rut).clip(0, 1) * random.uniform(0.2, 1)
    ruts = ruts.clip(0, 1.5) * (1 + 0.4 * fractal_noise(random, SIDE, 30, 0.8))
    return -ruts * gauge_px * random.uniform(0, 0.04), ruts * random.normal(0, 0.15)


def _rip_lines(random: Generator) -> Relief:
    spacing_px = log_uniform(random, 4, 30)
    ridges = np.sin((ROWS + 8 * smooth_noise(random, SIDE, 150)) * 2 * np.pi / spacing_px)
    clods = fractal_noise(random, SIDE, spacing_px, 0.7) * random.uniform(0.2, 1)
    return (ridges + clods) * spacing_px * random.uniform(0.03, 0.13), 0.04 * ridges


def _cracks(random: Generator) -> Relief:
    depth = warped(random, _cells(random, log_uniform(random, 7, 45))[1], 15, 1.5)
    crack = (1.3 - depth).clip(0, 1) * (0.7 + 0.4 * smooth_noise(random, SIDE, 50)).clip(0)
    return -crack, -crack * random.uniform(0.15, 0.55)


def _outcrop(random: Generator) -> Relief:
    size_px = log_uniform(random, 10, 70)
    crags = fractal_noise(random, SIDE, size_px, random.uniform(0.45, 0.7), random.uniform(1, 3))
    ledges = crags + 0.25 * np.round(crags * 2)
    return ledges * size_px * random.uniform(0.05, 0.25), 0.05 * np.sin(crags * 5)


FEATURES = (
    *[_stones] * 4,
    _rills,
    _rills,
    _benches,
    _heaps,
    _tracks,
    _tracks,
    _rip_lines,
    _cracks,
    _outcrop,
)


def _sunlight(height: Field, elevation: float) -> Field:
    """The share of full sun on each pixel, with the sun on the left."""
    horizon = height
    for reach_px in (1, 2, 4, 8, 16, 32):
        horizon = np.maximum(horizon, shifted(horizon, reach_px) - reach_px * np.tan(elevation))
    down, across = np.gradient(height)
    facing = (across * np.cos(elevation) + np.sin(elevation)) / np.sqrt(1 + down**2 + across**2)
    return facing.clip(0) / np.sin(elevation) * (1 - 1.5 * (horizon - height)).clip(0, 1)


def _albedo(random: Generator, tone: Field) -> Field:
    """One kind of spoil, with drifts and stains of others."""
    colour = pick_colour(random, SPOIL)
    albedo = np.broadcast_to(colour, (SIDE, SIDE, 3))
    for _ in range(random.integers(3)):
        size_px, stretch = log_uniform(random, 20, 200), log_uniform(random, 1, 5)
        drift = fractal_noise(random, SIDE, size_px, random.uniform(0.4, 0.75), stretch)
        share = ((drift - random.uniform(0, 1)) * log_uniform(random, 0.3, 3)).clip(0, 1)
        other = pick_colour(random, SPOIL) if random.random() < 0.6 else colour * 0.65
        albedo = albedo + (share * random.uniform(0.3, 1))[..., None] * (other - albedo)
    grain = fractal_noise(random, SIDE, 32, random.uniform(0.7, 1.3)) * log_uniform(
        random, 0.015, 0.1
    )
    return albedo * (1 + tone + grain).clip(0.2)[..., None]


def render_spoil(random: Generator) -> Rgb:
    height = fractal_noise(random, SIDE, 32, random.uniform(0.45, 0.75))
    height *= log_uniform(random, 0.1, 2.5)
    tone = np.zeros_like(height)
    for _ in range(random.choice(4, p=(0.08, 0.35, 0.37, 0.2))):
        feature = FEATURES[random.integers(len(FEATURES))]
        turns = int(random.integers(4))
        own_height, own_tone = (np.rot90(part, turns) for part in feature(random))
        height, tone = height + own_height, tone + own_tone
    height = height.astype(np.float32)
    sun = _sunlight(height, np.radians(random.uniform(22, 70)))
    open_sky = (1 + random.uniform(0.1, 0.35) * (height - blur(height, 3))).clip(0.15, 1.15)
    from_sky = log_uniform(random, 0.06, 0.9)
    blueness = random.uniform(0, 0.35) * (1 - from_sky)
    sky = from_sky * np.array([1 - blueness, 1 - blueness / 3, 1 + blueness])
    light = sun[..., None] * (1 - sky).clip(0) + open_sky[..., None] * sky
    return (_albedo(random, tone) * light ** (1 / 1.8)).clip(0, 255).astype(np.uint8)
