"""The commands that make maps."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import greenup
from greenup.cli import options as shared
from greenup.cli.console import TERMINAL


def predict(
    model: Annotated[str, Argument(help="A model folder, or 'greenness'.")],
    inputs: Annotated[list[Path], Argument(help="Orthomosaics, photos, videos or folders.")],
    out: Annotated[Path, Option(metavar="PATH", help="A folder, or a file for a single input.")],
    tile: shared.Tile = None,
    overlap: shared.Overlap = None,
    resolution: shared.Resolution = None,
    bands: shared.Bands = "",
    device: shared.Device = "auto",
    exact: shared.Exact = False,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a land-cover map of each input."""
    for mapped in greenup.predict(
        model,
        inputs,
        out,
        tile=tile,
        overlap=overlap,
        resolution=resolution,
        bands=shared.band_numbers(bands),
        device=device,
        exact=exact,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=TERMINAL,
    ):
        print(mapped.path)


def demo(
    out: shared.FolderOut = Path("greenup-demo"),
    minutes: Annotated[float, Option(help="Training time.")] = 1,
    overwrite: shared.Overwrite = False,
) -> None:
    """Make up a mine, train on it and survey it. Offline."""
    made = greenup.demo(out, minutes=minutes, overwrite=overwrite, progress=TERMINAL)
    print(f"All of this is synthetic. The maps are in {made.folder / 'maps'}")
