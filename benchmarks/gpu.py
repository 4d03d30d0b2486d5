"""The CUDA path. These need a GPU."""

import time

import numpy as np

from benchmarks import training
from benchmarks.harness import row

TILES, BATCH = 1024, 32  # the batch that greenup uses


def gpu_tiles(inputs):
    """From uint8 tiles in the host's memory to float32 logits there."""
    import torch
    import transformers

    from greenup.core.architecture import Architecture
    from greenup.networks.build import build
    from greenup.networks.segmenter import Segmenter
    from greenup.runtime.pytorch import TorchRuntime

    tiles = list(np.random.default_rng(0).integers(0, 256, (128, 512, 512, 3), np.uint8))
    runtime = TorchRuntime(build(Architecture(), 6).eval().cuda())
    config = transformers.SegformerConfig(num_labels=6)
    theirs = Segmenter(transformers.SegformerForSemanticSegmentation(config)).eval().cuda()

    def peer():
        for start in range(0, len(tiles), BATCH):
            batch = torch.from_numpy(np.stack(tiles[start : start + BATCH])).cuda()
            with torch.inference_mode(), torch.autocast("cuda", torch.bfloat16):
                theirs(batch).logits.float().cpu()

    def rate(call):
        call()
        started = time.perf_counter()
        for _ in range(TILES // len(tiles)):
            call()
        return TILES / (time.perf_counter() - started)

    ours, other = rate(lambda: list(runtime.submit(tiles))), rate(peer)
    theirs.to(memory_format=torch.channels_last)
    other = max(other, rate(peer))  # it gets the better of the two layouts
    work = f"Tiles of 512 px, MSFE on MiT-B0, {torch.cuda.get_device_name()}"
    row(
        work,
        f"{ours:.0f} tiles/s",
        "transformers, bf16",
        f"{other:.0f} tiles/s",
        f"{ours / other:.1f}×",
    )


def gpu_steps(inputs):
    training.steps(inputs, "cuda", 200)
