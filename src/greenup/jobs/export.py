"""`greenup export`."""

import json
from pathlib import Path

from greenup.core.card import ONNX, Model
from greenup.core.errors import InputError, cause
from greenup.core.extras import require_extra
from greenup.core.outputs import check_outputs, staged_file
from greenup.core.progress import SILENT, Progress
from greenup.imagery.grid import require_resolution

IR_VERSION = 8  # Deepness pins an old ONNX Runtime
# GeoDeep only ever shrinks imagery to a model's resolution, so this leaves it as it is.
ANY_RESOLUTION_CM = 1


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
    import onnx
    from onnx import helper

    opened, out = Model.open(model), Path(out)
    card = opened.card
    require_resolution(resolution)
    check_outputs([out], [opened.file(ONNX)], overwrite)
    try:
        network = onnx.load_from_string(opened.file(ONNX).read_bytes())
        onnx.checker.check_model(network)
    except Exception as error:  # protobuf and onnx each have their own kinds
        raise InputError(
            f"{opened.file(ONNX)} is damaged ({cause(error)[:80]}). Copy the model again."
        ) from None

    # A model that trained on zoomed images does the zooming inside the graph.
    zoom = sum(card.resize.typical_zoom) / 2 if card.resize and not card.resolution_m else 1
    side = max(round(card.tile_px / zoom / 32), 1) * 32
    classes = len(card.legend)
    graph = network.graph
    graph.initializer.extend(
        [
            helper.make_tensor("full_scale", onnx.TensorProto.FLOAT, [], [255]),
            helper.make_tensor(
                "seen_size", onnx.TensorProto.INT64, [4], [1, 3, card.tile_px, card.tile_px]
            ),
            helper.make_tensor("map_size", onnx.TensorProto.INT64, [4], [1, classes, side, side]),
        ]
    )
    before = [
        helper.make_node("Mul", ["image", "full_scale"], ["scaled"]),
        helper.make_node("Resize", ["scaled", "", "", "seen_size"], ["seen"], mode="linear"),
        helper.make_node("Transpose", ["seen"], ["pixels"], perm=[0, 2, 3, 1]),
    ]
    after = [
        helper.make_node("Resize", ["logits", "", "", "map_size"], ["upsampled"], mode="linear"),
        helper.make_node("Softmax", ["upsampled"], ["probabilities"], axis=1),
    ]
    wrapped = helper.make_graph(
        [*before, *graph.node, *after],
        "greenup",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, side, side])],
        [
            helper.make_tensor_value_info(
                "probabilities", onnx.TensorProto.FLOAT, [1, classes, side, side]
            )
        ],
        graph.initializer,
    )
    exported = helper.make_model(wrapped, opset_imports=network.opset_import, ir_version=IR_VERSION)
    resolution_m = resolution or card.resolution_m
    metadata = {
        "model_type": "Segmentor",
        "class_names": dict(enumerate(card.legend.names)),
        "resolution": round(100 * resolution_m, 4) if resolution_m else ANY_RESOLUTION_CM,
        "tiles_overlap": 25,
        "seg_thresh": 0,  # or unsure pixels become class 0
        "seg_small_segment": 0,  # or small regions are erased
        "initial_weights": card.initial_weights.model_dump(),
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in metadata.items()})
    with staged_file(out) as scratch:
        scratch.write_bytes(exported.SerializeToString())
    if not resolution_m:
        progress.say("The model has no ground resolution. In Deepness, enter your imagery's own.")
    return out
