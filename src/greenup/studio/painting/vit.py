"""The first blocks of a vision transformer, as an ONNX file."""

from pathlib import Path

import timm
from torch import Tensor, nn

from greenup.networks.segmenter import Segmenter
from greenup.training.export import to_onnx


class Patches(nn.Module):
    def __init__(self, name: str, weights: Path, blocks: int, side_px: int) -> None:
        super().__init__()
        self.blocks = blocks
        self.body = timm.create_model(
            name, pretrained=True, pretrained_cfg_overlay={"file": str(weights)}, img_size=side_px
        )

    def forward(self, images: Tensor) -> Tensor:  # (B, 3, H, W) to (B, C, H / patch, W / patch)
        return self.body.forward_intermediates(
            images, [self.blocks - 1], norm=True, stop_early=True, intermediates_only=True
        )[0]


def export_patches(name: str, weights: Path, blocks: int, side_px: int) -> bytes:
    return to_onnx(Segmenter(Patches(name, weights, blocks, side_px)), side_px, False, name)
