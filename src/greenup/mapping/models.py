"""From what a user calls a model to something that maps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from greenup.core.card import CARD, Model
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.imagery.grid import Grid, require_resolution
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
        require_resolution(self.resolution_m)


@dataclass(frozen=True)
class ModelFacts:
    """What can be said of a model without loading its network."""

    label: str  # its name and checksum, as its maps record them
    legend: Legend
    resolution_m: float | None

    @classmethod
    def of(cls, model: Path | str | Model) -> Self:
        if not isinstance(model, Model):
            if is_greenness(model):
                return cls(GreennessMapper.model, GreennessMapper.legend, None)
            model = Model.open(model)
        label = f"{model.folder.resolve().name} sha256:{model.checksum}"
        return cls(label, model.card.legend, model.card.resolution_m)

    @property
    def checksum(self) -> str:
        return checksum_in(self.label)


def checksum_in(label: str) -> str:
    """The part of a model's label that does not change with its folder's name."""
    return label.rpartition(" ")[2]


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
    resolution_m = settings.resolution_m or card.resolution_m
    return NetworkMapper(card, runtime, tiling, resolution_m, ModelFacts.of(model).label)
