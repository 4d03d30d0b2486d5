"""What mapping asks of a runtime."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Tile = NDArray[np.uint8]  # (H, W, 3) RGB
Logits = NDArray[np.float32]  # (classes, H / stride, W / stride)


class Runtime(Protocol):
    description: str  # for users: "OpenVINO, bf16"

    def submit(self, tiles: Sequence[Tile]) -> Iterator[Logits]:
        """Start on these tiles, all of one size, at once. Their logits come back in order."""
        ...
