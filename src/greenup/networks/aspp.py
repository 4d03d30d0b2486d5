"""Atrous spatial pyramid pooling (ASPP). With shuffle attention inside, it is MFSNet's PSM."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from greenup.networks.layers import ConvNormRelu, global_mean


class AtrousPyramid(nn.Module):
    def __init__(
        self, inputs: int, width: int, rates: Sequence[int], attention: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [ConvNormRelu(inputs, width), *(ConvNormRelu(inputs, width, 3, r) for r in rates)]
        )
        self.pooled = ConvNormRelu(inputs, width)
        joined = (len(rates) + 2) * width
        self.attention = attention(joined)
        self.project = ConvNormRelu(joined, width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor) -> Tensor:
        scales = [branch(x) for branch in self.branches]
        scales.append(self.pooled(global_mean(x)).expand_as(scales[0]))
        return self.dropout(self.project(self.attention(torch.cat(scales, dim=1))))
