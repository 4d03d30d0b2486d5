"""`greenup export`."""

from pathlib import Path

from greenup.core.extras import require_extra
from greenup.core.outputs import check_outputs, staged_file
from greenup.core.progress import SILENT, Progress
from greenup.geo.grid import require_resolution
from greenup.models.card import ONNX, Model


def export(
    model: Path | str,
    out: Path | str,
    *,
    resolution: float | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Path:
    """Write one ONNX file for QGIS Deepness and GeoDeep."""
    require_extra("train", "Exporting")
    from greenup.models.deepness import wrapped

    opened, out = Model.open(model), Path(out)
    require_resolution(resolution)
    check_outputs([out], [opened.file(ONNX)], overwrite)
    resolution_m = resolution or opened.card.resolution_m
    exported = wrapped(opened, resolution_m)
    with staged_file(out) as scratch:
        scratch.write_bytes(exported)
    if not resolution_m:
        progress.say("The model has no ground resolution. In Deepness, enter your imagery's own.")
    return out
