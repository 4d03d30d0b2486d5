"""What value stands for full brightness, in imagery of more than 8 bits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# Each usual scale, and the brightest value that it holds. Glints take reflectance past 1.
SCALES = {1: 2, 255: 255, 4095: 4095, 10000: 10000, 32768: 32768, 65535: np.inf}
HELD_SHARE = 0.95  # of the ground; the rest may be roofs, glints and surf


@dataclass(frozen=True)
class Brightness:
    """How many of an image's pixels each of the usual scales holds, in all their bands."""

    held_px: tuple[float, ...]

    @classmethod
    def of(cls, brightest: NDArray[Any], weight_px: float) -> Self:
        """From the brightest band of sampled pixels, each of which stands for `weight_px`."""
        counts = [int(np.count_nonzero(brightest <= top)) for top in SCALES.values()]
        return cls(tuple(weight_px * count for count in counts))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        return cls(tuple(np.sum([part.held_px for part in parts], axis=0).tolist()))

    def full_scale(self, dtype: str, has_nir: bool) -> float:
        """The smallest of the usual scales that holds nearly all the ground.

        It is never the data's own maximum: stretching each flight would fake change between them.
        """
        held = dict(zip(SCALES, self.held_px, strict=True))
        if np.dtype(dtype).kind != "f":
            del held[1]
        if not has_nir:
            del held[32768]  # a scale of reflectance only
        return next(scale for scale, px in held.items() if px >= HELD_SHARE * self.held_px[-1])
