"""SegFormer's decoder, with the pieces that let a network fold it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from greenup.networks.layers import ConvNormRelu


def mix(matrix: Tensor, x: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply each pixel's channels by `matrix`."""
    return F.conv2d(x, matrix[:, :, None, None], bias)


def as_matrix(conv: nn.Module) -> tuple[Tensor, Tensor]:
    """The matrix and bias of a 1×1 convolution."""
    assert isinstance(conv, nn.Conv2d)
    assert conv.bias is not None
    return conv.weight.flatten(1), conv.bias


class Decoder(nn.Module):
    """Project four maps to one width, fuse them at stride 4 and classify.

    A 1×1 conv commutes with upsampling, so projecting and fusing collapse into one channel
    mix per level, applied at the level's own resolution: see `fold`.
    """

    def __init__(self, channels: Sequence[int], width: int, classes: int, kernel: int = 1) -> None:
        super().__init__()
        self.folds = kernel == 1
        self.project = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in channels)
        self.fuse = ConvNormRelu(len(channels) * width, width, kernel)
        self.dropout = nn.Dropout2d(0.1)
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, projected: Sequence[Tensor]) -> Tensor:
        """The literal form, from the projected maps at stride 4, finest first."""
        return self.classify(self.dropout(self.fuse(torch.cat(list(projected)[::-1], dim=1))))

    def fold(self) -> tuple[list[Tensor], Tensor]:
        """One matrix per level, finest first, and one bias: their sum goes to `finish`.

        Outside training the BatchNorm is linear too, and is folded in.
        """
        weight = self.fuse.conv.weight.flatten(1)
        bias = weight.new_zeros(weight.shape[0])
        if not self.training:
            scale, bias = self.fuse.norm.as_affine()
            weight = scale[:, None] * weight
        matrices = []
        blocks = weight.chunk(len(self.project), dim=1)[::-1]  # the fuse sees the deepest first
        for block, project in zip(blocks, self.project, strict=True):
            matrix, offset = as_matrix(project)
            matrices.append(block @ matrix)
            bias = bias + block @ offset
        return matrices, bias

    def finish(self, fused: Tensor) -> Tensor:
        if not self.training:
            return self.classify(F.relu(fused))
        active = F.relu(self.fuse.norm(fused), inplace=True)
        # Dropping a channel equals dropping its classifier weights, which are far fewer.
        weight, bias = as_matrix(self.classify)
        batch, width, rows, cols = active.shape
        kept = self.dropout(weight.new_ones(batch, width, 1, 1)).flatten(2)  # (B, width, 1)
        logits = active.permute(0, 2, 3, 1).flatten(1, 2) @ (kept * weight.T) + bias
        return logits.unflatten(1, (rows, cols)).permute(0, 3, 1, 2)
