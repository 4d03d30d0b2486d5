"""Train a segmentation-models-pytorch network for a set time, and write its masks of a test set.

smp_training.py Unet|DeepLabV3Plus MINUTES SEED TRAIN TEST LEGEND OUT
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn import functional as F

from greenup.core.legend import read_legend
from greenup.labels.labelset import find_labelled
from greenup.networks.segmenter import Segmenter
from greenup.training.processes import memory_reused

BATCH, CROP = 8, 256
name, minutes, seed, train, test, legend, out = sys.argv[1:]
legend, random = read_legend(legend), np.random.default_rng(int(seed))
torch.manual_seed(int(seed))
# bf16 is many times slower than float32 on a CPU that lacks it, so the peer gets the faster one.
bf16 = torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def rgb_of(sample):
    return np.array(Image.open(sample.source.path).convert("RGB"))


images = [np.dstack([rgb_of(s), s.truth(legend)]) for s in find_labelled(train).images]
areas = np.array([image.size for image in images])


def crop():
    image = images[random.choice(len(images), p=areas / areas.sum())]
    top, left = (random.integers(side - CROP + 1) for side in image.shape[:2])
    turned = np.rot90(image[top : top + CROP, left : left + CROP], random.integers(4))
    return turned[:, :: random.choice([1, -1])]


network = getattr(smp, name)("tu-resnet18.a1_in1k", classes=len(legend))
network = Segmenter(network).to(memory_format=torch.channels_last)
optimiser = torch.optim.AdamW(network.parameters(), fused=True)
with memory_reused():  # the allocator setting that greenup trains with
    started = time.perf_counter()
    while (done := (time.perf_counter() - started) / 60 / float(minutes)) < 1:
        optimiser.param_groups[0]["lr"] = 1e-3 * (1 + math.cos(math.pi * done)) / 2
        batch = torch.from_numpy(np.stack([crop() for _ in range(BATCH)]))
        with bf16:
            logits = network(batch[..., :3].contiguous())
        F.cross_entropy(logits.float(), batch[..., 3].long(), ignore_index=255).backward()
        optimiser.step()
        optimiser.zero_grad()

    for sample in find_labelled(test).images:
        rgb = rgb_of(sample)
        height, width = rgb.shape[:2]
        padded = np.pad(rgb, ((0, -height % 32), (0, -width % 32), (0, 0)), mode="symmetric")
        with torch.inference_mode():
            logits = network.eval()(torch.from_numpy(padded)[None])[0, :, :height, :width]
        path = Path(out, sample.source.path.relative_to(test)).with_suffix(".png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(logits.max(dim=0).indices.byte().numpy()).save(path)
