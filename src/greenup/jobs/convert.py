"""`greenup convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from greenup.core.architecture import Architecture
from greenup.core.errors import InputError
from greenup.core.extras import require_extra
from greenup.core.legend import MAX_CLASSES, Legend, legend_of, read_legend
from greenup.core.outputs import check_outputs, exclusive, staged
from greenup.core.progress import SILENT, Progress
from greenup.core.text import name_key
from greenup.geo.grid import require_resolution
from greenup.mapping.tiling import Tiling
from greenup.models.card import CARD, ONNX, SPLIT, WEIGHTS, Card, Model

if TYPE_CHECKING:
    from greenup.models.transformers_format import Checkpoint
    from greenup.networks.segmenter import Segmenter


def convert(
    source: Path | str,
    out: Path | str,
    *,
    legend: Path | str | Legend | None = None,
    resolution: float | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Make a model from a transformers SegFormer: a folder or a hub id."""
    require_extra("train", "Converting")
    from greenup.models.transformers_format import Checkpoint
    from greenup.networks.build import build
    from greenup.training.export import write_model

    out = Path(out)
    require_resolution(resolution)
    with exclusive(out):
        check_outputs([out / name for name in (CARD, WEIGHTS, ONNX, SPLIT)], [], overwrite)
        checkpoint = Checkpoint.open(str(source))
        encoder = checkpoint.encoder_name()
        if (head := checkpoint.weights.get("decoder.classify.weight")) is None:
            raise InputError(
                f"{source} holds an encoder and no decoder, so it cannot map yet. "
                f"Train from it: greenup train DATA --encoder {encoder} --weights {source}"
            )
        card = Card(
            legend=_legend(checkpoint, len(head), legend),
            network=Architecture("segformer", encoder, decoder_width=head.shape[1]),
            tile_px=_tile_px(checkpoint.preprocessor),
            resolution_m=resolution,
            initial_weights=checkpoint.origin,
        )
        segmenter = build(card.network, len(card.legend))
        checkpoint.load_into(segmenter.network)
        _normalise_as(checkpoint.preprocessor, segmenter)
        with staged(out, CARD) as scratch:
            card = write_model(scratch, segmenter, card, None)
    progress.say(f"Licence: {card.initial_weights.licence}.")
    return Model(out, card)


def _tile_px(preprocessor: dict[str, Any]) -> int:
    size = preprocessor.get("size", 512)
    side = max(size.values(), key=lambda value: value or 0) if isinstance(size, dict) else size
    return Tiling.checked(side).tile_px


def _normalise_as(preprocessor: dict[str, Any], segmenter: "Segmenter") -> None:
    step = (
        preprocessor.get("rescale_factor", 1 / 255) if preprocessor.get("do_rescale", True) else 1
    )
    mean, deviation = segmenter.mean / 255, 1 / (255 * segmenter.gain)
    if not preprocessor.get("do_normalize", True):
        mean, deviation = mean.new_zeros(1), mean.new_ones(1)
    elif "image_mean" in preprocessor and "image_std" in preprocessor:
        mean = mean.new_tensor(preprocessor["image_mean"]).view(1, -1, 1, 1)
        deviation = mean.new_tensor(preprocessor["image_std"]).view(1, -1, 1, 1)
    segmenter.mean.copy_(mean / step)
    segmenter.gain.copy_(step / deviation)


def _legend(checkpoint: "Checkpoint", count: int, given: Path | str | Legend | None) -> Legend:
    if not 2 <= count <= MAX_CLASSES:
        raise InputError(
            f"{checkpoint.source} has {count} output channels. "
            f"Give a model with one channel per class, for 2 to {MAX_CLASSES} classes."
        )
    if given is not None:
        if len(legend := read_legend(given)) != count:
            raise InputError(
                f"{given} has {len(legend)} classes, and {checkpoint.source} has {count}. "
                "List every class, in the model's order."
            )
        return legend
    labels = checkpoint.config.get("id2label", {})
    names = [str(labels.get(str(index), f"class {index}")).strip() for index in range(count)]
    keys = list(map(name_key, names))
    return legend_of(f"{n} {i}" if keys.count(keys[i]) > 1 else n for i, n in enumerate(names))
