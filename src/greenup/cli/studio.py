"""The command that serves the studio."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import greenup
from greenup.cli import options as shared
from greenup.cli.console import TERMINAL


def studio(
    inputs: Annotated[list[Path], Argument(help="Orthomosaics or photos, or a survey's folder.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to work in. Default: NAME-survey.")
    ] = None,
    date: shared.Dates = None,
    legend: Annotated[
        str | None, Option(metavar="FILE", help="Classes to paint: a file, mine or rehabilitation.")
    ] = None,
    resolution: shared.Resolution = None,
    bands: shared.Bands = "",
    encoder: Annotated[
        str, Option(help="Behind the live map: dinov2, or none for colour and texture alone.")
    ] = "dinov2",
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="For the model it keeps.")] = "quick",
    port: Annotated[int, Option(show_default=False, help="Default: any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Paint labels, watch the map learn, survey and check, in a local page."""
    with greenup.studio(
        inputs,
        out,
        dates=date or (),
        legend=legend,
        resolution=resolution,
        bands=shared.band_numbers(bands),
        encoder=encoder,
        recipe=recipe,
        port=port,
        progress=TERMINAL,
    ) as served:
        print(served.url, flush=True)
        TERMINAL.say(f"Everything is saved in {served.folder} as you go. Stop with Ctrl-C.")
        if browser:
            webbrowser.open(served.url)
        with suppress(KeyboardInterrupt):
            served.wait()
