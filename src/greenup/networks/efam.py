"""MFSNet's efficient feature aggregation module (EFAM)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from greenup.networks.layers import BatchNorm, ConvNormRelu, global_mean, up

POOL_STRIDES = (2, 4, 8)  # kernels are 2·stride + 1, as in DDRNet's DAPPM
WIDTH = 128


class NormReluConv(nn.Module):
    """The pre-activation unit: BatchNorm, ReLU, then a convolution."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1) -> None:
        super().__init__()
        self.norm = BatchNorm(inputs)
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(F.relu(self.norm(x), inplace=True))


class FeatureAggregation(nn.Module):
    """Pool the low-level features at five scales, and fuse each with the next finer one.

    The paper's Eq. 3 adds the finer scale as pooled. `successive` adds it as already fused,
    which is what the paper's words suggest.
    """

    def __init__(
        self, inputs: int, outputs: int, pre_activation: bool = True, successive: bool = False
    ) -> None:
        super().__init__()
        unit = NormReluConv if pre_activation else ConvNormRelu
        self.successive = successive
        self.reduce = nn.ModuleList(unit(inputs, WIDTH) for _ in range(5))
        self.fuse = nn.ModuleList(unit(WIDTH, WIDTH, 3) for _ in range(4))
        self.compress = unit(5 * WIDTH, outputs)
        self.shortcut = unit(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [*(F.avg_pool2d(x, 2 * s + 1, s, s) for s in POOL_STRIDES), global_mean(x)]
        scales = [self.reduce[0](x)]
        fused = [scales[0]]
        for index, coarse in enumerate(pooled):
            finer = fused[-1] if self.successive else scales[-1]
            scales.append(up(self.reduce[index + 1](coarse), x))
            fused.append(self.fuse[index](scales[-1] + finer))
        return self.compress(torch.cat(fused, dim=1)) + self.shortcut(x)
