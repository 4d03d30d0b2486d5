"""Running a model's ONNX file on the CPU."""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock, local
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from greenup.core.errors import InputError, OutputError, cause
from greenup.core.outputs import checksum, staged_file
from greenup.runtime.base import Logits, Tile

CONVERTER = "openvino.tools.ovc"
KEPT_MODELS = 4
# OpenVINO's bindings set themselves up on first use, letting go of the interpreter's lock as they
# do. Two threads that get there together wait for each other for ever, so they take turns.
_BINDINGS = Lock()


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


def _kept(
    onnx: Path, shape: object, settings: dict[str, Any], compile_anew: Callable[[], Any]
) -> Any:
    """The compiled model from the user's cache, which holds the few that were used last."""
    core, folder = _core(), user_cache_path("greenup") / "compiled"
    machine = sys.modules["openvino"].__version__, core.get_property("CPU", "FULL_DEVICE_NAME")
    facts = repr((checksum(onnx), shape, settings, machine))
    file = folder / hashlib.sha256(facts.encode()).hexdigest()
    with suppress(OSError, RuntimeError):  # not there yet, or damaged
        compiled = core.import_model(io.BytesIO(file.read_bytes()), "CPU", settings)
        file.touch()
        return compiled
    compiled = compile_anew()
    with suppress(OSError, OutputError):  # a cache is no reason to fail
        with staged_file(file) as scratch:
            scratch.write_bytes(compiled.export_model().getvalue())
        newest_first = sorted(folder.glob("[0-9a-f]*"), key=lambda one: -one.stat().st_mtime)
        for old in newest_first[KEPT_MODELS:]:
            old.unlink()
    return compiled


class OpenVinoRuntime:
    """One tile per core at a time. Without a tile `shape` it takes any size, a little more slowly."""

    def __init__(
        self, onnx: Path, shape: tuple[int, int] | None, exact: bool = False, keep: bool = False
    ) -> None:
        core = _core()
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = "bf16" if has_bf16 and not exact else "f32"
        settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "PERFORMANCE_HINT": "THROUGHPUT" if shape else "LATENCY",
            "ENABLE_CPU_PINNING": False,  # reading and writing share these cores
        }

        def compile_anew() -> Any:
            model = core.read_model(onnx.read_bytes())
            model.reshape([1, *(shape or (-1, -1)), 3])
            return core.compile_model(model, "CPU", settings)

        try:
            self._compiled = _kept(onnx, shape, settings, compile_anew) if keep else compile_anew()
        except RuntimeError as error:
            raise InputError(
                f"{onnx} is damaged or is not a greenup model ({cause(error)[-120:]}). "
                "Copy the model folder again, or train it again."
            ) from None
        self.description = f"OpenVINO, {precision}"
        self._thread = local()
        streams = self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._pool = ThreadPoolExecutor(streams + 1)  # the spare keeps every stream fed

    def submit(self, tiles: Sequence[Tile]) -> Iterator[Logits]:
        return self._pool.map(self._infer, tiles)

    def _infer(self, tile: Tile) -> Logits:
        pixels = np.ascontiguousarray(tile)[None]
        with _BINDINGS:
            if not hasattr(self._thread, "request"):
                self._thread.request = self._compiled.create_infer_request()
            request = self._thread.request
            request.start_async([pixels])
        request.wait()
        with _BINDINGS:
            logits = request.get_output_tensor().data
        return logits[0].copy()
