"""Running a network through torch: on CUDA, and for validation while it trains."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from greenup.core.architecture import Architecture
from greenup.core.errors import InputError, cause
from greenup.networks.build import build
from greenup.networks.segmenter import Segmenter
from greenup.runtime.base import Logits, Tile

BATCH_PIXELS_ON_CUDA = 32 * 512 * 512
BYTES_PER_PIXEL = 4096  # of a GPU's memory: generous, so that small cards get small batches
# One for all runtimes: torch keeps cuDNN's plans per thread, and they take seconds to make.
_GPU_THREAD = ThreadPoolExecutor(1)


def load_segmenter(design: Architecture, classes: int, weights: Path) -> Segmenter:
    segmenter = build(design, classes)
    try:
        segmenter.load_state_dict(load_file(weights))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{weights} is damaged or does not fit its card ({cause(error)[:120]}). "
            "Copy the model folder again, or train it again."
        ) from None
    return segmenter.eval()


def half_precision(device: torch.device) -> torch.dtype:
    """bf16 on the GPUs that have it, from Ampere on; float16 on older ones."""
    has_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
    return torch.bfloat16 if has_bf16 else torch.float16


class TorchRuntime:
    """`segmenter` must be in evaluation mode, on the device that it should run on."""

    def __init__(self, segmenter: Segmenter, exact: bool = False) -> None:
        self._segmenter, self._device = segmenter, segmenter.mean.device
        self._cuda = self._device.type == "cuda"
        self._half = half_precision(self._device) if self._cuda and not exact else None
        kernels = [weight for weight in segmenter.parameters() if weight.ndim == 4]
        laid_out = all(k.is_contiguous(memory_format=torch.channels_last) for k in kernels)
        if self._cuda and not laid_out:  # weights in training must not move: a graph holds them
            segmenter.to(memory_format=torch.channels_last)
        memory = torch.cuda.get_device_properties(self._device).total_memory if self._cuda else 0
        self._batch_pixels = min(BATCH_PIXELS_ON_CUDA, memory // BYTES_PER_PIXEL)
        precision = str(self._half or torch.float32).removeprefix("torch.")
        self.description = f"torch on {self._device.type}, {precision}"

    def submit(self, tiles: Sequence[Tile]) -> Iterator[Logits]:
        size = max(3 * self._batch_pixels // tiles[0].size, 1) if self._cuda and tiles else 1
        batches = [tiles[start : start + size] for start in range(0, len(tiles), size)]
        if not self._cuda:  # a second calling thread would start a second team of torch's workers
            return chain.from_iterable(self._infer(batch).numpy() for batch in batches)
        return chain.from_iterable(map(_arrived, _GPU_THREAD.map(self._launch, batches)))

    def _launch(self, tiles: Sequence[Tile]) -> tuple[Tensor, torch.cuda.Event]:
        """Does not wait for the GPU, so that the next batch is made ready while it works."""
        logits, copied = self._infer(tiles).to("cpu", non_blocking=True), torch.cuda.Event()
        copied.record(torch.cuda.current_stream(self._device))
        return logits, copied

    @torch.inference_mode()
    def _infer(self, tiles: Sequence[Tile]) -> Tensor:
        batch = torch.empty((len(tiles), *tiles[0].shape), dtype=torch.uint8, pin_memory=self._cuda)
        np.stack(tiles, out=batch.numpy())
        with (
            torch.autocast(self._device.type, self._half, enabled=self._half is not None),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=self._half is not None),
        ):
            logits = self._segmenter(batch.to(self._device, non_blocking=True))
        return logits.float()


def _arrived(launched: tuple[Tensor, torch.cuda.Event]) -> Logits:
    logits, copied = launched
    copied.synchronize()
    return logits.numpy()
