"""What a network costs: parameters, and multiply-accumulates as published and as folded."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from greenup.core.architecture import Architecture
from greenup.networks.build import build


@dataclass(frozen=True)
class Cost:
    parameters: int
    gmac_published: float
    gmac_folded: float


def cost_of(design: Architecture, classes: int, side_px: int = 512) -> Cost:
    """Counts convolutions and matrix products, attention's included, on one square image."""
    network = build(design, classes).network.eval().requires_grad_(False)

    def gmac(forward: Callable[[Tensor], Tensor]) -> float:
        # torch's counter does not see inside the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            forward(torch.zeros(1, 3, side_px, side_px))
        return counter.get_total_flops() / 2e9

    folded = gmac(network)
    literal = getattr(network, "literal", None)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Cost(parameters, gmac(literal) if literal else folded, folded)
