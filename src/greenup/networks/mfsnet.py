"""MFSNet, and the DeepLabv3+ that it extends."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from greenup.networks.aspp import AtrousPyramid
from greenup.networks.attention import ShuffleAttention
from greenup.networks.efam import FeatureAggregation
from greenup.networks.encoders import Encoder
from greenup.networks.layers import ConvNormRelu, up

WIDTH = 256
SKIP_WIDTH = 48


class MfsNet(nn.Module):
    """Normalised images (B, 3, H, W) to logits at stride 4.

    `attention(channels)` makes the block inside the pyramid, and `aggregation(inputs, outputs)`
    the one on the low-level features. With `nn.Identity` and `None` this is DeepLabv3+.
    """

    def __init__(
        self,
        encoder: Encoder,
        classes: int,
        rates: Sequence[int] = (6, 12, 18),
        attention: Callable[[int], nn.Module] = ShuffleAttention,
        aggregation: Callable[[int, int], nn.Module] | None = FeatureAggregation,
    ) -> None:
        super().__init__()
        low, *_, high = encoder.channels
        self.encoder = encoder
        self.pyramid = AtrousPyramid(high, WIDTH, rates, attention)
        self.skip = ConvNormRelu(low, SKIP_WIDTH)
        self.aggregation = aggregation(low, SKIP_WIDTH) if aggregation else None
        self.merge = ConvNormRelu(2 * SKIP_WIDTH, SKIP_WIDTH) if aggregation else nn.Identity()
        self.fuse = ConvNormRelu(SKIP_WIDTH + WIDTH, WIDTH, 3)
        self.refine = ConvNormRelu(WIDTH, WIDTH, 3)
        self.classify = nn.Conv2d(WIDTH, classes, 1)

    def _skip_and_context(self, x: Tensor) -> tuple[Tensor, Tensor]:
        low, *_, high = self.encoder(x)
        skip = self.skip(low)
        if self.aggregation is not None:
            skip = self.merge(torch.cat([skip, self.aggregation(low)], dim=1))
        return skip, self.pyramid(high)

    def literal(self, x: Tensor) -> Tensor:
        """The network as published."""
        skip, context = self._skip_and_context(x)
        return self.classify(self.refine(self.fuse(torch.cat([skip, up(context, skip)], dim=1))))

    def forward(self, x: Tensor) -> Tensor:
        """The same function and gradients as `literal`, without upsampling before the fuse."""
        skip, context = self._skip_and_context(x)
        on_skip, on_context = self.fuse.conv.weight.split([SKIP_WIDTH, WIDTH], dim=1)
        fused = F.conv2d(skip, on_skip, padding=1) + convolve_upsampled(context, on_context, skip)
        return self.classify(self.refine(F.relu(self.fuse.norm(fused))))


def convolve_upsampled(x: Tensor, weight: Tensor, like: Tensor) -> Tensor:
    """A 3×3 convolution of `up(x, like)`, at about an eighth of the arithmetic.

    Each tap's channel mix commutes with upsampling, so it is applied while `x` is small. What is
    left is to upsample, shift and add the taps: one matrix product for each axis.
    """
    batch, inputs, rows, cols = x.shape
    outputs, height, width = len(weight), like.shape[2], like.shape[3]
    taps = x.permute(0, 2, 3, 1) @ weight.permute(1, 2, 3, 0).reshape(inputs, -1)
    taps = taps.reshape(batch, rows, cols, 3, 3 * outputs).transpose(2, 3)  # (B, row, dy, col, ·)
    tall = _shifted_upsampling(rows, height, x) @ taps.reshape(batch, 3 * rows, -1)
    full = _shifted_upsampling(cols, width, x) @ tall.reshape(batch, height, 3 * cols, outputs)
    return full.permute(0, 3, 1, 2)


def _shifted_upsampling(small: int, large: int, like: Tensor) -> Tensor:  # (large, small · 3)
    """Entry (i, 3j + d) is the share of source j in the upsampled value at i + d − 1."""
    source, target = (torch.arange(n, device=like.device) for n in (small, large))
    target = target[:, None, None] + torch.arange(-1, 2, device=like.device)
    target = target.to(torch.promote_types(like.dtype, torch.float32))  # bf16 cannot count to 257
    position = ((target + 0.5) * small / large - 0.5).clamp(min=0).minimum(source[-1])
    shares = (1 - (position - source[:, None]).abs()).clamp(min=0)
    return (shares * ((target >= 0) & (target < large))).flatten(1).to(like.dtype)
