"""A plain rasterio loop over windows of 512 px that overlap by 64, keeping the middle of each.

It does less than greenup: no blending, no smooth upsampling, no nodata and no overviews.

    window_loop.py openvino|openvino-f32|transformers|torch MODEL ORTHO OUT
"""

import sys
from pathlib import Path

import numpy as np
import rasterio

TILE, OVERLAP = 512, 64
kind, model, ortho, out = sys.argv[1:]
source = rasterio.open(ortho)
classes = np.zeros(source.shape, np.uint8)


def tiles():
    tops, lefts = ([*range(0, side - TILE, TILE - OVERLAP), side - TILE] for side in source.shape)
    for top in tops:
        for left in lefts:
            yield (
                source.read((1, 2, 3), window=((top, top + TILE), (left, left + TILE)))[None],
                (top, left),
            )


def keep(logits, corner):
    best = logits[0].argmax(axis=0).astype(np.uint8).repeat(4, axis=1).repeat(4, axis=0)
    top, left = corner
    down, across = (OVERLAP // 2 * (start > 0) for start in corner)
    classes[top + down : top + TILE, left + across : left + TILE] = best[down:, across:]


if kind.startswith("openvino"):
    sys.modules["openvino.tools.ovc"] = None  # no usage report, and a quicker import
    import openvino

    core = openvino.Core()
    bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") and kind == "openvino"
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
    }
    compiled = core.compile_model(Path(model, "openvino.onnx"), "CPU", settings)
    queue = openvino.AsyncInferQueue(
        compiled, 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
    )
    queue.set_callback(lambda request, corner: keep(request.get_output_tensor().data, corner))
    for tile, corner in tiles():
        queue.start_async([tile], corner)
    queue.wait_all()
else:
    import torch

    if kind == "transformers":
        from transformers import SegformerForSemanticSegmentation

        network = SegformerForSemanticSegmentation.from_pretrained(model).eval()
    else:  # a greenup model's network as published, in eager torch
        from greenup.core.card import WEIGHTS, Model
        from greenup.runtime.pytorch import load_segmenter

        card = Model.open(model).card
        network = load_segmenter(
            card.network, len(card.legend), Path(model, WEIGHTS)
        ).network.literal
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(
        2, 1, 3, 1, 1
    )
    with torch.inference_mode():
        for tile, corner in tiles():
            result = network((torch.from_numpy(tile) / 255 - mean) / deviation)
            keep(getattr(result, "logits", result).numpy(), corner)

with rasterio.open(out, "w", **{**source.profile, "count": 1}) as target:
    target.write(classes[None])
