"""The improved SegFormer with a block of your own in place of ELA.

greenup train DATA --out model --network examples/own_block.py:msfe_with_gate
"""

from torch import nn

from greenup.networks.encoders import build_encoder
from greenup.networks.msfe import Msfe


class SpatialGate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.score = nn.Conv2d(channels, 1, 3, padding=1)

    def forward(self, x):
        return x * self.score(x).sigmoid()


def msfe_with_gate(classes):
    return Msfe(build_encoder("mit-b0"), classes, attention=SpatialGate)
