"""Saying which optional part of greenup a command needs."""

from importlib.util import find_spec

from greenup.core.errors import InputError

MODULES = {
    "train": ("torch", "timm", "accelerate", "safetensors", "onnx"),
    "studio": ("flask", "waitress", "xstatic"),
    "video": ("av",),
    "cluster": ("distributed",),
}


def require_extra(extra: str, purpose: str) -> None:
    if not all(find_spec(module) for module in MODULES[extra]):
        raise InputError(
            f"{purpose} needs greenup's '{extra}' extra. "
            f'Install it with: pip install "greenup[{extra}]"'
        )
