"""Muon (Jordan et al. 2024), which trains a small network from random weights in far fewer steps."""

from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
ROUNDS = 5
SQUARES_KEPT = 0.99  # Adam's second beta


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value near 1."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if is_tall else matrix
    x = x / (x.norm() + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if is_tall else x


class Muon(torch.optim.Optimizer):
    """Kernels step along their orthogonalised momentum, and vectors as in Adam.

    Steps are scaled to the size of Adam's, so the same rates suit both. torch's own Muon takes
    no convolution kernels.
    """

    def __init__(self, groups: list[dict[str, Any]], momentum: float) -> None:
        super().__init__(groups, {"momentum": momentum})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(self._direction(weight, group["momentum"]), alpha=group["lr"])

    def _direction(self, weight: Tensor, momentum: float) -> Tensor:
        state, gradient = self.state[weight], weight.grad
        assert gradient is not None
        if not state:
            state["mean"] = gradient.clone()
            if weight.ndim < 2:
                state["square"] = gradient.square()
        mean = state["mean"].lerp_(gradient, 1 - momentum)
        if weight.ndim < 2:
            return mean / (state["square"].lerp_(gradient.square(), 1 - SQUARES_KEPT).sqrt() + 1e-8)
        matrix = gradient.lerp(mean, momentum).flatten(1)  # Nesterov's look ahead
        return orthogonalised(matrix).reshape(weight.shape) * (0.2 * max(matrix.shape) ** 0.5)
