"""From what a user calls a model to something that maps."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from greenup.core.card import CARD, Model
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.imagery.grid import Grid
from greenup.mapping.greenness import GreennessMapper
from greenup.mapping.mapper import Mapper, NetworkMapper, Scale, whole_shape
from greenup.mapping.tiling import Tiling
from greenup.runtime.devices import open_runtime

ONE_PASS_PIXELS = 1920 * 1088


@dataclass(frozen=True)
class MapSettings:
    """How to map. Each None takes the model's own choice."""

    model: Path | str
    tile_px: int | None = None
    overlap_px: int | None = None
    resolution_m: float | None = None
    device: str = "auto"
    exact: bool = False  # float32 throughout
    whole: bool = False  # each image in one pass, not in tiles

    def __post_init__(self) -> None:
        if self.resolution_m is not None and not (
            isfinite(self.resolution_m) and self.resolution_m > 0
        ):
            raise InputError(
                f"--resolution {self.resolution_m} is not a size. Give metres, like 0.05."
            )


def describe_model(model: Path | str) -> tuple[str, Legend]:
    """A model's name with its checksum, as its maps record it, and its legend."""
    if is_greenness(model):
        return GreennessMapper.model, GreennessMapper.legend
    opened = Model.open(model)
    return f"{opened.folder.resolve().name} sha256:{opened.checksum}", opened.card.legend


def own_resolution_m(model: Path | str) -> float | None:
    return None if is_greenness(model) else Model.open(model).card.resolution_m


def is_greenness(model: Path | str) -> bool:
    return str(model).lower() == "greenness" and not (Path(model) / CARD).exists()


def open_mapper(settings: MapSettings, frame: Grid | None = None) -> Mapper:
    """`frame` says that every image will have that size, as in a video."""
    if is_greenness(settings.model):
        return GreennessMapper(settings.resolution_m)
    model = Model.open(settings.model)
    card = model.card
    tile_px = card.tile_px if settings.tile_px is None else settings.tile_px
    tiling = None if settings.whole else Tiling.checked(tile_px, settings.overlap_px)
    if not card.any_size and (tiling is None or tiling.tile_px != card.tile_px):
        raise InputError(
            f"{model.folder} holds a network that takes only tiles of {card.tile_px} px. "
            "Leave out --tile and --whole."
        )
    shape = (tiling.tile_px, tiling.tile_px) if tiling else None
    if frame and card.any_size and settings.tile_px is None:
        seen = whole_shape(card, Scale(card.resolution_m, card.resize).seen(frame, None))
        if seen[0] * seen[1] <= ONE_PASS_PIXELS:  # which spares the overlaps
            tiling, shape = None, seen
    runtime = open_runtime(model, shape, settings.device, settings.exact)
    name, _ = describe_model(settings.model)
    return NetworkMapper(card, runtime, tiling, settings.resolution_m or card.resolution_m, name)
