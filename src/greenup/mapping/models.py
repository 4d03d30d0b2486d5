"""From what a user calls a model to something that maps."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from greenup.core.card import Model
from greenup.core.errors import InputError
from greenup.mapping.mapper import Mapper, NetworkMapper
from greenup.mapping.tiling import Tiling
from greenup.runtime.devices import open_runtime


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


def open_mapper(settings: MapSettings) -> Mapper:
    model = Model.open(settings.model)
    card = model.card
    tile_px = card.tile_px if settings.tile_px is None else settings.tile_px
    tiling = None if settings.whole else Tiling.checked(tile_px, settings.overlap_px)
    if not card.any_size and (tiling is None or tiling.tile_px != card.tile_px):
        raise InputError(
            f"{model.folder} holds a network that takes only tiles of {card.tile_px} px. "
            "Leave out --tile and --whole."
        )
    runtime = open_runtime(
        model, tiling.tile_px if tiling else None, settings.device, settings.exact
    )
    name = f"{model.folder.resolve().name} sha256:{model.checksum}"
    return NetworkMapper(card, runtime, tiling, settings.resolution_m or card.resolution_m, name)
