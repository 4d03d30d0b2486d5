"""Running a model's ONNX file on the CPU."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import local
from typing import Any

import numpy as np

from greenup.core.card import INT8
from greenup.core.errors import InputError, cause
from greenup.runtime.base import Logits, Tile

CONVERTER = "openvino.tools.ovc"


@cache
def _core() -> Any:
    """The one Core of this process. Each swaps the signal stack while it lives, and two that
    end in the wrong order leave a freed one behind, so that the next Ctrl-C crashes."""
    if "openvino" not in sys.modules:
        # Its converter reports every import to a web service. This makes that import fail.
        sys.modules[CONVERTER] = None  # type: ignore[assignment]
        try:
            import openvino  # noqa: F401
        finally:
            del sys.modules[CONVERTER]
    return sys.modules["openvino"].Core()


def value_ranges(onnx: bytes, names: list[str], tiles: Sequence[Tile]) -> dict[str, list[float]]:
    """The least and greatest value that each named tensor takes on these tiles."""
    model = _core().read_model(onnx)
    model.add_outputs(names)
    model.reshape([1, *tiles[0].shape])
    compiled = _core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seen: dict[str, list[float]] = {name: [] for name in names}
    for tile in tiles:
        results = compiled([tile[None]], share_outputs=True)
        for name in names:
            seen[name] += [float(results[name].min()), float(results[name].max())]
    return {name: [min(values), max(values)] for name, values in seen.items()}


class OpenVinoRuntime:
    """One tile per core at a time. Without a tile `shape` it takes any size, a little more slowly."""

    def __init__(self, onnx: Path, shape: tuple[int, int] | None, exact: bool = False) -> None:
        core = _core()
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = "bf16" if has_bf16 and not exact else "f32"
        settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": "THROUGHPUT" if shape else "LATENCY",
            "ENABLE_CPU_PINNING": False,  # reading and writing share these cores
        }
        try:
            model = core.read_model(onnx.read_bytes())
            model.reshape([1, *(shape or (-1, -1)), 3])
            self._compiled = core.compile_model(model, "CPU", settings)
        except RuntimeError as error:
            raise InputError(
                f"{onnx} is damaged or is not a greenup model ({cause(error)[-120:]}). "
                "Copy the model folder again, or train it again."
            ) from None
        self.description = f"OpenVINO, {'int8 and ' * (onnx.name == INT8)}{precision}"
        self._thread = local()
        streams = self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._pool = ThreadPoolExecutor(streams + 1)  # the spare keeps every stream fed

    def submit(self, tiles: Sequence[Tile]) -> Iterator[Logits]:
        return self._pool.map(self._infer, tiles)

    def _infer(self, tile: Tile) -> Logits:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        request = self._thread.request
        request.start_async([np.ascontiguousarray(tile)[None]])
        request.wait()
        return request.get_output_tensor().data[0].copy()
