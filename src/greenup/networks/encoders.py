"""Encoders: modules that give four feature maps, finest first, and list their `channels`."""

import logging
from pathlib import Path

import timm
from torch import Tensor, nn

from greenup.core.errors import InputError, cause
from greenup.networks.mit import MIT_SIZES, MixTransformer


def _not_about_the_classifier(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith("Unexpected keys")


class TimmEncoder(nn.Module):
    """The last four levels of a timm model, which must start at stride 4."""

    def __init__(self, name: str, output_stride: int = 32, weights: Path | None = None) -> None:
        super().__init__()
        require_timm_name(name)
        options: dict[str, object] = {}
        if output_stride != 32:
            options["output_stride"] = output_stride
        if name.startswith("swin"):  # the one family that fixes its input size unless told not to
            options["strict_img_size"] = False
        log = logging.getLogger("timm.models._builder")
        log.addFilter(_not_about_the_classifier)
        try:
            self.body = timm.create_model(
                name,
                features_only=True,
                out_indices=(-4, -3, -2, -1),
                pretrained=weights is not None,
                pretrained_cfg_overlay={"file": str(weights)} if weights else None,
                **options,
            )
            strides = self.body.feature_info.reduction()
        except Exception as error:  # timm raises many kinds for an option that a model lacks
            raise InputError(
                f"The encoder '{name}' cannot be built at output stride {output_stride}"
                f"{f' from {weights}' if weights else ''}: {cause(error)}. "
                "Choose another encoder, such as resnet50, or weights that were made for this one."
            ) from None
        finally:
            log.removeFilter(_not_about_the_classifier)
        if strides != [min(stride, output_stride) for stride in (4, 8, 16, 32)]:
            raise InputError(
                f"The encoder '{name}' has features at strides {strides}, not 4, 8, 16 and 32. "
                "Choose a four-level one, such as resnet18 or convnext_tiny."
            )
        self.channels = tuple(self.body.feature_info.channels())
        self.channels_last = getattr(self.body, "output_fmt", None) == "NHWC"

    def forward(self, x: Tensor) -> list[Tensor]:
        features = self.body(x)
        return [f.permute(0, 3, 1, 2) for f in features] if self.channels_last else features


Encoder = MixTransformer | TimmEncoder


def require_timm_name(name: str) -> None:
    if not timm.is_model(name):
        raise InputError(
            f"There is no encoder named '{name}'. "
            "Use mit-b0 to mit-b5, or a timm name such as resnet18."
        )


def build_encoder(name: str, output_stride: int = 32, timm_weights: Path | None = None) -> Encoder:
    if name not in MIT_SIZES:
        return TimmEncoder(name, output_stride, timm_weights)
    if output_stride != 32:
        raise InputError(
            f"The encoder '{name}' cannot be dilated, which mfsnet and deeplabv3plus need. "
            "Add --encoder resnet50 or --encoder resnet101."
        )
    return MixTransformer(MIT_SIZES[name])
