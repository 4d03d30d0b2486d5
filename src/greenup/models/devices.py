"""Choosing where a model runs, without importing torch on a machine that has no GPU."""

import ctypes
import re
import sys
from importlib.util import find_spec

from greenup.core.errors import InputError
from greenup.models.card import ONNX, WEIGHTS, Model
from greenup.runtime.base import Runtime
from greenup.runtime.openvino import OpenVinoRuntime


def choose_device(wanted: str = "auto") -> str:
    """'cpu', 'cuda' or 'cuda:N'."""
    wanted = wanted.lower()
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", wanted)):
        raise InputError(f"There is no device '{wanted}'. Use --device auto, cpu, cuda or cuda:N.")
    if wanted == "cpu":
        return wanted
    if int(match[1] or 0) < _gpu_count():
        return "cuda" if wanted == "auto" else wanted
    if wanted == "auto":
        return "cpu"
    raise InputError(
        f"There is no device '{wanted}' here: it needs an NVIDIA GPU and a CUDA build of torch. "
        "Leave out --device to use the CPU."
    )


def _gpu_count() -> int:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    if not (find_spec("torch") and find_spec("timm")):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def open_runtime(model: Model, shape: tuple[int, int] | None, device: str, exact: bool) -> Runtime:
    card = model.card
    if card.network.is_custom:  # torch would have to run the user's code; the ONNX file does not
        if device.lower().startswith("cuda"):
            raise InputError(
                f"{model.folder} holds a custom network, which runs only from its ONNX file. "
                "Leave out --device."
            )
    elif (device := choose_device(device)) != "cpu":
        from greenup.runtime.pytorch import TorchRuntime, load_segmenter

        segmenter = load_segmenter(card.network, len(card.legend), model.file(WEIGHTS))
        return TorchRuntime(segmenter.to(device), exact)
    return OpenVinoRuntime(model.file(ONNX), shape, exact, keep=True)
