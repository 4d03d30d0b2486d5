"""Replaying a training step on a GPU as one CUDA graph.

These networks are many small operations, and a fast GPU finishes them sooner than Python can
launch them. A graph is launched once.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Backward = Callable[[Tensor, Tensor], Tensor]  # pixels and truth to the loss, leaving gradients
WARM_UP_STEPS = 2


def as_graph(backward: Backward, module: nn.Module, pixels: Tensor, truth: Tensor) -> Backward:
    """`backward` for batches of this shape. Each call overwrites the gradients in place."""
    statistics = [buffer.clone() for buffer in module.buffers()]
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_STEPS):
            backward(pixels, truth)
    torch.cuda.current_stream().wait_stream(side)
    module.zero_grad()
    with torch.cuda.graph(graph, stream=side):
        loss = backward(pixels, truth)
    for buffer, before in zip(module.buffers(), statistics, strict=True):
        buffer.copy_(before)  # warming up must leave no trace, or a resumed run would differ

    def replay(new_pixels: Tensor, new_truth: Tensor) -> Tensor:
        pixels.copy_(new_pixels)
        truth.copy_(new_truth)
        graph.replay()
        return loss.clone()

    return replay
