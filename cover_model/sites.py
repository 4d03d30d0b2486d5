"""The sites whose imagery trains, calibrates and scores the model. No site has two of those uses."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HERE = Path(__file__).parent
LABELS, POINTS = HERE / "labels", HERE / "points"

Use = Literal["training", "calibration", "benchmark"]


@dataclass(frozen=True)
class Site:
    name: str
    use: Use
    folder: str
    credit: str
    licence: str
    source: str
    near_infrared: bool = False  # as the fourth band


def sites_for(use: Use) -> list[Site]:
    listed = tomllib.loads((HERE / "sites.toml").read_text(encoding="utf-8"))
    return [Site(name, **facts) for name, facts in listed.items() if facts["use"] == use]
