"""A network together with the normalisation of its input: what is trained, saved and exported."""

import torch
from torch import Tensor, nn

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


class Segmenter(nn.Module):
    """uint8 RGB (B, H, W, 3) to logits (B, classes, h, w) at the network's own stride."""

    mean: Tensor
    gain: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", 255 * torch.tensor(MEAN).view(1, 3, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(DEVIATION).view(1, 3, 1, 1)))

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).to(self.mean.dtype)  # channels-last in memory
        return self.network((images - self.mean) * self.gain)
