"""An 8-bit copy of a convolutional model, which is kept only if it maps as well as the original."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from greenup.evaluation.metrics import Scores, confusion
from greenup.evaluation.scoring import map_piece
from greenup.imagery.scene import FILL
from greenup.mapping.mapper import NetworkMapper
from greenup.mapping.tiling import Tiling
from greenup.models.card import INT8, ONNX, Card, Int8Check
from greenup.runtime.base import Tile
from greenup.runtime.openvino import OpenVinoRuntime, channel_ranges
from greenup.training.dataset import Dataset
from greenup.training.recipe import Data
from greenup.training.sampler import Sampler

# The promise is 0.3 points of mIoU on unseen images, so validation must do better than that.
MAX_MIOU_LOSS, MIN_AGREEMENT = 0.002, 0.99
MIN_PIXELS, ENOUGH_PIXELS = 10**6, 5 * 10**6  # of validation, to be a fair check and to stop at
CALIBRATION_CROPS, CALIBRATION_PX = 24, 256
WEIGHT_LIMIT = 63  # seven bits: without VNNI, products of eight overflow
MIN_CHANNELS = 64  # narrower layers gain little and lose the most

Floats = NDArray[np.float32]


def quantised(model: onnx.ModelProto, tiles: Sequence[Tile]) -> onnx.ModelProto:
    """Round the inputs and weights of the wide, dense convolutions. The rest stays in floats."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}

    def is_wide(node: onnx.NodeProto) -> bool:
        if node.op_type != "Conv" or node.input[1] not in weights:
            return False
        dims = weights[node.input[1]].dims
        return len(dims) == 4 and min(dims[:2]) >= MIN_CHANNELS

    inputs = list({node.input[0]: None for node in graph.node if is_wide(node)})
    ranges, nodes = channel_ranges(model.SerializeToString(), inputs, tiles), []
    for node in graph.node:
        if is_wide(node) and np.any(ranges.get(node.input[0], 0)):
            kernel = numpy_helper.to_array(weights[node.input[1]])
            if kernel.shape[1] == ranges[node.input[0]].shape[2]:  # not in groups
                nodes += _rounding(node, kernel, ranges[node.input[0]], graph)
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    smaller = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(smaller, opset_imports=model.opset_import, ir_version=model.ir_version)


def _rounding(
    conv: onnx.NodeProto, kernel: Floats, ranges: Floats, graph: onnx.GraphProto
) -> list[onnx.NodeProto]:
    """The nodes that round a convolution's input and kernel, which it is rewired to read from."""
    prefix = f"{conv.output[0]}/int8/"

    def constant(name: str, values: object, kind: type) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(values, kind), prefix + name))
        return prefix + name

    # All input channels share one step, so quiet ones are turned up, and their weights down.
    loudness, strength = np.abs(ranges).max(axis=1).mean(axis=0), np.abs(kernel).max(axis=(0, 2, 3))
    loudness, strength = (np.maximum(one, one.max() / 30) for one in (loudness, strength))
    gains = np.sqrt(strength / loudness)[None, :, None, None]
    kernel, ranges = kernel / gains, ranges * gains.ravel()

    # Nothing seen is clipped. That would suit the validation images, and spoil unfamiliar ground.
    low, high = min(ranges.min(), 0), max(ranges.max(), 1e-6)
    scale = [
        constant("step", (high - low) / 255, np.float32),
        constant("zero", round(-255 * low / (high - low)), np.uint8),
    ]
    steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-12) / WEIGHT_LIMIT
    stored = [
        constant("kernel", np.rint(kernel / steps[:, None, None, None]), np.int8),
        constant("steps", steps, np.float32),
        constant("zeros", 0 * steps, np.int8),
    ]
    even, rounded, x, w = (prefix + name for name in ("even", "rounded", "x", "w"))
    nodes = [
        helper.make_node("Mul", [conv.input[0], constant("gains", gains, np.float32)], [even]),
        helper.make_node("QuantizeLinear", [even, *scale], [rounded]),
        helper.make_node("DequantizeLinear", [rounded, *scale], [x]),
        helper.make_node("DequantizeLinear", stored, [w], axis=0),
    ]
    conv.input[0], conv.input[1] = x, w
    return nodes


def _calibration_tiles(dataset: Dataset) -> list[Tile]:
    """Training crops in strongly varied colours, a third of them partly with no data."""
    sampler = Sampler(dataset, Data(crop_px=CALIBRATION_PX, distortion=1), seed=0)
    tiles = [sampler.crop(number)[0].copy() for number in range(CALIBRATION_CROPS)]
    for number in range(0, CALIBRATION_CROPS, 3):
        blank = np.tri(
            CALIBRATION_PX, k=number * CALIBRATION_PX // CALIBRATION_CROPS - 64, dtype=bool
        )
        tiles[number][blank] = FILL
    return tiles


def try_int8(folder: Path, card: Card, dataset: Dataset) -> Int8Check | None:
    """None where there is nothing to gain, as for MiT, or too little validation to judge by."""
    design, legend = card.network, card.legend
    if design.is_custom or design.encoder.startswith("mit-") or not card.any_size:
        return None
    if dataset.pixels(dataset.validation).sum() < MIN_PIXELS:
        return None
    tiles = _calibration_tiles(dataset)
    (folder / INT8).write_bytes(quantised(onnx.load(folder / ONNX), tiles).SerializeToString())

    shape, tiling = (card.tile_px, card.tile_px), Tiling.checked(card.tile_px)
    exact = NetworkMapper(
        card, OpenVinoRuntime(folder / ONNX, shape, True), tiling, card.resolution_m
    )
    rounded = replace(exact, runtime=OpenVinoRuntime(folder / INT8, shape))
    counts = np.zeros((3, len(legend), len(legend) + 1), np.int64)
    for index in np.random.default_rng(0).permutation(len(dataset.validation)):
        one, other = (map_piece(dataset.validation[index], legend, m) for m in (exact, rounded))
        pairs = (
            (one.truth, one.predicted),
            (one.truth, other.predicted),
            (one.predicted, other.predicted),
        )
        counts += [confusion(*pair, len(legend)) for pair in pairs]
        if counts[2].sum() >= ENOUGH_PIXELS:
            break
    before, after, between = (Scores.from_confusion(one, legend.names) for one in counts)
    loss, agreement = before.miou - after.miou, between.pixel_accuracy
    used = loss <= MAX_MIOU_LOSS and agreement >= MIN_AGREEMENT
    if not used:
        (folder / INT8).unlink()
    return Int8Check(miou_loss=loss, agreement=agreement, used=used)
