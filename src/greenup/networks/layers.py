"""Small pieces that both papers use."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def up(x: Tensor, like: Tensor) -> Tensor:
    """Resize `x` bilinearly to the height and width of `like`."""
    return F.interpolate(x, size=like.shape[2:], mode="bilinear", align_corners=False)


def global_mean(x: Tensor) -> Tensor:  # (B, C, H, W) -> (B, C, 1, 1)
    return x.mean(dim=(2, 3), keepdim=True)


class BatchNorm(nn.BatchNorm2d):
    """BatchNorm that also trains on a lone 1×1 map, which has no variance of its own."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.numel() == self.num_features:
            return F.batch_norm(
                x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        return super().forward(x)

    def as_affine(self) -> tuple[Tensor, Tensor]:
        """The scale and shift per channel that this layer amounts to outside training."""
        assert self.running_mean is not None
        assert self.running_var is not None
        scale = self.weight / torch.sqrt(self.running_var + self.eps)
        return scale, self.bias - scale * self.running_mean


class ConvNormRelu(nn.Module):
    """A convolution that keeps the size, BatchNorm, then ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> None:
        super().__init__()
        padding = dilation * (kernel // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, bias=False)
        self.norm = BatchNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.conv(x)), inplace=True)
