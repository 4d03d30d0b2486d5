"""A small encoder of plain convolutions, which a CPU runs near its peak, in training too."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from greenup.networks.layers import BatchNorm, ConvNormRelu

STEM_WIDTH = 16
WIDTHS = (32, 64, 128)  # at strides 4, 8 and 16


class Stem(nn.Module):
    """Normalised images to features of colour and of texture, at stride 2.

    Brightness varies far more than hue or grain, and would drown them in a plain convolution.
    So hue is amplified, and the texture kernels are kept blind to any even colour. The square root
    then lets the grain that tells soil from water count beside that of a forest.
    """

    COLOURS = 6  # of the channels; the rest see texture
    HUE_GAIN = 4

    def __init__(self) -> None:
        super().__init__()
        self.kernels = nn.Parameter(0.1 * torch.randn(STEM_WIDTH, 3, 4, 4))
        self.offsets = nn.Parameter(torch.full((self.COLOURS,), 0.5))
        self.norm = BatchNorm(STEM_WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        colour, texture = self.kernels[: self.COLOURS], self.kernels[self.COLOURS :]
        grey = colour.mean(dim=1, keepdim=True)
        colour = grey + self.HUE_GAIN * (colour - grey)
        texture = texture - texture.mean(dim=(2, 3), keepdim=True)
        offsets = torch.cat([self.offsets, self.offsets.new_zeros(len(texture))])
        seen = F.conv2d(x, torch.cat([colour, texture]), offsets, stride=2, padding=1)
        return self.norm((F.relu(seen) + 0.003).sqrt())


class Stage(nn.Module):
    """Halve the size, then add a convolution of the result to it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        conv = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
        self.halve = nn.Sequential(conv, BatchNorm(outputs), nn.ReLU(inplace=True))
        self.refine = ConvNormRelu(outputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.halve(x)
        return x + self.refine(x)


class PlainEncoder(nn.Module):
    """From features at stride 2 to four levels, the last two at stride 16.

    It sees about 90 px across. A network that sees more judges the scene and not the pixel, and
    then fills the gaps between plants.
    """

    channels = (*WIDTHS, 2 * WIDTHS[-1])

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(map(Stage, (STEM_WIDTH, *WIDTHS), WIDTHS))
        self.stages.append(ConvNormRelu(*self.channels[-2:]))

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = []
        for stage in self.stages:
            x = stage(x)
            levels.append(x)
        return levels
