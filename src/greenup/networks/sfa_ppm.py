"""Selective feature aggregation pyramid pooling (SFA-PPM)."""

import torch
from torch import Tensor, nn

from greenup.networks.layers import ConvNormRelu, global_mean, up

BINS = (1, 3, 6, 8)


def _bin_means(bins: int, length: int, like: Tensor) -> Tensor:  # (bins, length)
    # Bin j covers ⌊j·L/n⌋ up to ⌈(j+1)·L/n⌉ − 1, said here without a division.
    j = torch.arange(bins, device=like.device).unsqueeze(1)
    i = torch.arange(length, device=like.device)
    inside = (((i + 1) * bins > j * length) & (i * bins < (j + 1) * length)).to(like.dtype)
    return inside / inside.sum(dim=1, keepdim=True)


def adaptive_mean(x: Tensor, bins: int) -> Tensor:
    """Adaptive average pooling as two matrix products, which ONNX can express at any size."""
    batch, channels, height, width = x.shape
    rows = _bin_means(bins, height, x) @ x.permute(0, 2, 3, 1).flatten(2)  # channels stay last
    pooled = _bin_means(bins, width, x) @ rows.reshape(batch, bins, width, channels)
    return pooled.permute(0, 3, 1, 2)


class SelectivePyramidPooling(nn.Module):
    """Pool at four scales, and let each channel choose its own mix of them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        width = inputs // 4
        self.reduce = nn.ModuleList(ConvNormRelu(inputs, width) for _ in BINS)
        self.score = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in BINS)
        self.out = nn.Conv2d(width + inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        scales = [
            up(reduce(adaptive_mean(x, bins)), x)
            for reduce, bins in zip(self.reduce, BINS, strict=True)
        ]
        scores = [score(global_mean(y)) for score, y in zip(self.score, scales, strict=True)]
        # The paper's sigmoid before the softmax keeps every share between 0.109 and 0.475.
        shares = torch.stack(scores).sigmoid().softmax(dim=0)  # (4, B, width, 1, 1)
        mixed = shares[0] * scales[0]
        for index in range(1, len(BINS)):
            mixed = mixed + shares[index] * scales[index]
        return self.out(torch.cat([mixed, x], dim=1))
