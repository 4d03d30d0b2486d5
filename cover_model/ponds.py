"""Made-up water, in the colours that mine ponds have."""

import numpy as np
from numpy.random import Generator

from cover_model.colours import WATER, pick_colour
from cover_model.noise import blur, fractal_noise, log_uniform, smooth_noise
from cover_model.outlines import Rgb

SIDE = 224


def render_water(random: Generator) -> Rgb:
    colour = pick_colour(random, WATER)
    plume = fractal_noise(random, SIDE, 200, 0.3, random.uniform(1, 3)) * random.uniform(0, 0.15)
    water = colour + plume.clip(-0.2, 1)[..., None] * (pick_colour(random, WATER) - colour)
    if random.random() < 0.4:  # ripples, which mirror the sky
        ripples = smooth_noise(random, SIDE, log_uniform(random, 1.5, 7), random.uniform(2.5, 6))
        gusts = (0.7 + 0.4 * smooth_noise(random, SIDE, 90)).clip(0)
        water += (ripples * gusts * log_uniform(random, 0.7, 4))[..., None] * [0.9, 1, 1.15]
    if random.random() < 0.45:  # glints and floating leaves
        specks = random.random((SIDE, SIDE)) < log_uniform(random, 1e-4, 2e-2)
        speck_colour = [1, 0.95, random.uniform(0.5, 1)]
        water += blur(specks * np.float32(random.uniform(80, 300)), 0.7)[..., None] * speck_colour
    return (water + random.normal(0, 0.5, water.shape)).clip(0, 255).astype(np.uint8)
