"""The built-in model's training task, for greenup's loop."""

from collections.abc import Generator, Sequence
from itertools import count

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cover_model.composites import CROP_PX, Compositor
from cover_model.light import relight
from cover_model.outlines import Label
from cover_model.points import Points
from greenup.core.classes import Counts
from greenup.core.threads import CORES, in_threads
from greenup.evaluation.metrics import confusion
from greenup.imagery.scene import FILL
from greenup.mapping.cover import CoverMapper
from greenup.models.card import Doubt
from greenup.networks.segmenter import Segmenter
from greenup.runtime.base import Runtime
from greenup.runtime.cover import LEGEND
from greenup.training.sampler import Batch

# Crops go four to a sheet: a batch then holds many scenes, and few pixels near a sheet's border.
SHEETS, SHEET_PX = 8, 2 * CROP_PX  # the last sheet is the first again, in another light
STEADINESS = 0.3  # the weight of a twin's disagreement
# Tufts and gaps are few pixels, and would be rounded away. Their labels are raised by SMALL.
SMALL, SMALL_WEIGHT = 16, 3.0
CELLS_APART = 5  # the loss is taken on one cell in so many, since its neighbours teach little more

# The classes that each label allows.
ALLOWED = torch.tensor(
    [
        *torch.eye(len(LEGEND)).tolist(),
        [1, 1, 0, 0, 0, 0],  # PLANTS
        [0, 0, 1, 1, 1, 1],  # NOT_PLANTS
        [0, 1, 1, 1, 1, 1],  # NOT_LIVING
        [1, 1, 1, 1, 1, 1],  # NONE
    ]
)
# The same, asking only whether there are plants.
ALLOWED_COVER = ALLOWED[[6, 6, 7, 7, 7, 7, 6, 7, 9, 9]]
SIDES = np.zeros(256, np.float32)  # 1 for plants, -1 for none, 0 for either
SIDES[: len(Label)] = ALLOWED_COVER[:, Label.VEGETATION] - ALLOWED_COVER[:, Label.BARE]


def _in_small_shapes(truth: np.ndarray) -> np.ndarray:
    """Tufts that bare ground surrounds, and gaps that plants do."""
    sides = cv2.LUT(truth.reshape(-1, CROP_PX), SIDES)
    return (sides * cv2.blur(sides, (7, 7)) < -0.1).reshape(truth.shape).view(np.uint8)


def _as_sheets(crops: np.ndarray, shift: list[int]) -> np.ndarray:
    """Shifted, or the model would learn where the crops meet."""
    fours = crops.reshape(SHEETS, 2, 2, *crops.shape[1:])
    sheets = fours.swapaxes(2, 3).reshape(SHEETS, SHEET_PX, SHEET_PX, *crops.shape[3:])
    return np.roll(sheets, shift, axis=(1, 2))


class CoverTask:
    steps_per_epoch = 1000.0

    def __init__(self, compositor: Compositor, calibration: Sequence[Points], seed: int) -> None:
        self.compositor, self.calibration, self.seed = compositor, calibration, seed
        self.validation_px = sum(site.pixels for site in calibration)
        noise = np.random.default_rng(seed).normal(128, 32, (4 * CROP_PX, CROP_PX, 3))
        self.grain = noise.clip(0, 255).astype(np.uint8)

    def batches(self, first_step: int, rank: int, ranks: int) -> Generator[Batch, None, None]:
        return in_threads(self.batch, count(first_step * ranks + rank, ranks), max(CORES // 2, 1))

    def batch(self, number: int) -> Batch:
        random = np.random.default_rng([self.seed, number])
        crops = [self.compositor.crop(random) for _ in range(4 * (SHEETS - 1))]
        crops += crops[:4]
        truth = np.stack([crop.labels for crop in crops])
        pixels = np.empty((*truth.shape, 3), np.uint8)
        for index, crop in enumerate(crops):
            top = random.integers(3 * CROP_PX)
            pixels[index] = relight(crop.rgb, random, self.grain[top : top + CROP_PX])
        if random.random() < 0.5:  # the edge of a flight, in a crop that has no twin
            absent = self.compositor.stencil(random, self.compositor.regions) > 0.5
            pixels[4][absent], truth[4][absent] = FILL, Label.NONE
        truth += SMALL * _in_small_shapes(truth)
        shift = random.integers(CROP_PX, size=2).tolist()
        return _as_sheets(pixels, shift), _as_sheets(truth, shift)

    def loss(self, logits: Tensor, truth: Tensor) -> Tensor:
        """Cross-entropy of the allowed classes and of cover, and the twin sheets' disagreement.

        `logits` are (B, classes * 4, H / 2, W / 2): the four pixels of each cell, not yet spread.
        """
        cells = torch.arange(0, logits[0, 0].numel(), CELLS_APART)
        chosen = logits.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, cells)
        shares = chosen.unflatten(2, (-1, 4)).transpose(1, 2).flatten(2).softmax(dim=1)
        labels = F.pixel_unshuffle(truth[:, None], 2).flatten(2).transpose(1, 2)[:, cells]
        is_small, labels = labels.flatten(1) >= SMALL, labels.flatten(1).long() % SMALL
        weights = (labels != Label.NONE) * torch.where(is_small, SMALL_WEIGHT, 1)  # (B, pixels)
        entropy = shares.new_zeros(())
        for allowed, weight in ((ALLOWED, 0.6), (ALLOWED_COVER, 0.4)):
            mask = allowed[labels].transpose(1, 2)
            right = (shares * mask).sum(dim=1)
            # The floor caps what a wrong label can cost.
            entropy = entropy - weight * (weights * (right + 0.003).log()).sum()
        unsteadiness = (shares[0] - shares[-1]).square().sum(dim=0).mean()
        return entropy / weights.sum().clamp(min=1) + STEADINESS * unsteadiness

    def calibrate(self, segmenter: Segmenter, trained_px: int) -> None:
        """Doubt is calibrated on the exported model, and moves no weights."""

    def confusion(self, runtime: Runtime, rank: int, ranks: int) -> Counts:
        mapper = CoverMapper(runtime, Doubt(least=0.5, most=0.5))
        counts = np.zeros((len(LEGEND), len(LEGEND) + 1), np.int64)
        for site in self.calibration[rank::ranks]:
            counts += confusion(site.truth, site.mapped(mapper).at_points, len(LEGEND))
        return counts
