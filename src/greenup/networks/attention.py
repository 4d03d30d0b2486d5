"""What MFSNet applies to its pyramid of 1,280 channels: PSM's shuffle attention, and its rivals."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from greenup.networks.layers import global_mean


class ShuffleAttention(nn.Module):
    """Gate half of each group by channel and half by position, then shuffle the channels.

    With a hard sigmoid this is the attention of the pyramid shuffle module (PSM); with a
    sigmoid it is the paper's SA row.
    """

    def __init__(
        self, channels: int, gate: Callable[[Tensor], Tensor] = F.hardsigmoid, groups: int = 64
    ) -> None:
        super().__init__()
        self.gate, self.groups, self.half_width = gate, groups, channels // (2 * groups)
        shape = (self.half_width, 1, 1)  # shared by all groups
        self.channel_weight = nn.Parameter(torch.ones(shape))
        self.channel_bias = nn.Parameter(torch.zeros(shape))
        self.spatial_weight = nn.Parameter(torch.ones(shape))
        self.spatial_bias = nn.Parameter(torch.zeros(shape))
        self.norm = nn.GroupNorm(self.half_width, self.half_width)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, rows, cols = x.shape
        grouped = x.reshape(batch * self.groups, 2 * self.half_width, rows, cols)
        first, second = grouped[:, : self.half_width], grouped[:, self.half_width :]
        first = first * self.gate(self.channel_weight * global_mean(first) + self.channel_bias)
        second = second * self.gate(self.spatial_weight * self.norm(second) + self.spatial_bias)
        halves = torch.cat([first, second], dim=1).reshape(batch, 2, -1, rows, cols)
        return halves.transpose(1, 2).reshape(batch, channels, rows, cols)


def _bottleneck(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, channels // 16, 1, bias=False),
        nn.ReLU(),
        nn.Conv2d(channels // 16, channels, 1, bias=False),
    )


class SqueezeExcitation(nn.Module):
    """SE: gate each channel by the means of all channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.excite = _bottleneck(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(global_mean(x)).sigmoid()


class BlockAttention(nn.Module):
    """CBAM: gate by channel and then by position, each from a mean and a maximum."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.excite = _bottleneck(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        peak = x.amax(dim=(2, 3), keepdim=True)
        x = x * (self.excite(global_mean(x)) + self.excite(peak)).sigmoid()
        summary = torch.cat([x.mean(dim=1, keepdim=True), x.amax(dim=1, keepdim=True)], dim=1)
        return x * self.spatial(summary).sigmoid()


class EfficientChannelAttention(nn.Module):
    """ECA: gate each channel by the means of its five nearest channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.conv = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        means = global_mean(x).reshape(-1, 1, self.channels)
        return x * self.conv(means).sigmoid().reshape(-1, self.channels, 1, 1)


ATTENTIONS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "psm": ShuffleAttention,
    "sa": partial(ShuffleAttention, gate=torch.sigmoid),
    "se": SqueezeExcitation,
    "cbam": BlockAttention,
    "eca": EfficientChannelAttention,
}
