"""MSFE on a small plain encoder, with a head that gives logits for every pixel."""

from torch import Tensor, nn

from greenup.networks.layers import ConvNormRelu, up
from greenup.networks.msfe import AttentionBlock, Msfe, TopBlock
from greenup.networks.plain import STEM_WIDTH, PlainEncoder, Stem


class FineMsfe(nn.Module):
    """Normalised images (B, 3, H, W) to logits (B, classes, H, W), for even H and W.

    Logits at stride 4 round away tufts and gaps of a few pixels. So MSFE gives features in their
    place, which join the stem's at stride 2, and each cell there classifies its four pixels.
    """

    def __init__(self, classes: int, width: int, top: TopBlock, attention: AttentionBlock) -> None:
        super().__init__()
        self.stem = Stem()
        self.context = Msfe(PlainEncoder(), STEM_WIDTH, width, width, top=top, attention=attention)
        self.context.decoder.dropout.p = 0  # too few channels to spare any
        self.refine = ConvNormRelu(STEM_WIDTH, STEM_WIDTH, 3)
        self.pixels = nn.Conv2d(STEM_WIDTH, 4 * classes, 1)
        self.spread: nn.Module = nn.PixelShuffle(2)

    def forward(self, x: Tensor) -> Tensor:
        detail = self.stem(x)  # (B, 16, H / 2, W / 2)
        joined = self.refine(detail + up(self.context(detail), detail))
        return self.spread(self.pixels(joined))
