"""Plain SegFormer: the baseline of the improved one."""

from torch import Tensor, nn

from greenup.networks.decoder import Decoder, mix
from greenup.networks.encoders import Encoder
from greenup.networks.layers import up


class SegFormer(nn.Module):
    """Normalised images (B, 3, H, W) to logits at stride 4."""

    def __init__(
        self, encoder: Encoder, classes: int, decoder_width: int = 256, fuse_kernel: int = 1
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = Decoder(encoder.channels, decoder_width, classes, fuse_kernel)

    def literal(self, x: Tensor) -> Tensor:
        """The network as published."""
        features = self.encoder(x)
        pairs = zip(self.decoder.project, features, strict=True)
        return self.decoder([up(project(feature), features[0]) for project, feature in pairs])

    def forward(self, x: Tensor) -> Tensor:
        if not self.decoder.folds:
            return self.literal(x)
        finest, *coarser = self.encoder(x)
        matrices, bias = self.decoder.fold()
        fused = mix(matrices[0], finest, bias)
        for matrix, feature in zip(matrices[1:], coarser, strict=True):
            fused = fused + up(mix(matrix, feature), finest)
        return self.decoder.finish(fused)
