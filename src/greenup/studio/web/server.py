"""`greenup studio`."""

import secrets
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any, Self

from greenup.core.errors import InputError, cause, choices
from greenup.core.extras import require_extra
from greenup.core.legend import Legend, read_legend
from greenup.core.outputs import exclusive
from greenup.core.progress import SILENT, Progress
from greenup.geo.grid import require_resolution
from greenup.imagery.finding import Paths, existing
from greenup.studio.painting.class_list import SETS
from greenup.studio.painting.encoder import ENCODERS
from greenup.studio.painting.workspace import CACHE, Workspace
from greenup.studio.web.session import Session
from greenup.survey.survey import survey_among
from greenup.training.recipe import Recipe
from greenup.training.recipes import read_recipe

HOST = "127.0.0.1"
THREADS = 16  # a browser opens six connections


@dataclass(frozen=True)
class Studio:
    """A studio that is being served. Close it, or use it in a `with` block."""

    url: str  # whoever has it can use the studio
    folder: Path
    _thread: Thread
    _held: ExitStack

    def wait(self) -> None:
        """Until it is closed, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, Ctrl-C does not end an endless join

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def studio(
    inputs: Paths,
    out: Path | str | None = None,
    *,
    dates: Sequence[str] = (),
    legend: Path | str | Legend | None = None,
    resolution: float | None = None,
    bands: Sequence[int] = (),
    encoder: str = "dinov2",
    recipe: Path | str | Recipe = "quick",
    port: int = 0,
    progress: Progress = SILENT,
) -> Studio:
    """Serve a local page to paint labels, watch the map learn, survey and check. Returns at once."""
    require_extra("studio", "The studio")
    if encoder not in ENCODERS:
        raise InputError(f"The studio has no encoder '{encoder}'. {choices(encoder, ENCODERS)}")
    require_resolution(resolution)
    chosen = read_recipe(recipe)
    classes = None if legend is None else SETS.get(str(legend)) or read_legend(legend)
    folder, images = survey_among(existing(inputs), out)
    folder = folder or Path(out or f"{images[0].resolve().stem}-survey")
    with ExitStack() as held:
        listener = held.enter_context(_listen(port))
        held.enter_context(exclusive(folder / CACHE, folder))
        workspace = Workspace(folder, images, dates, bands, resolution, progress)
        if classes:
            workspace.class_list.use(classes)
        session, token = Session(workspace, encoder, chosen), secrets.token_urlsafe(24)
        held.callback(session.close)
        url = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        return Studio(url, folder, _serve(session, token, listener, held), held.pop_all())


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Port {port} cannot be used: {cause(error)}. Leave out --port, and a free one is chosen."
        ) from None


def _serve(session: Session, token: str, listener: socket.socket, held: ExitStack) -> Thread:
    from waitress import create_server, wasyncore

    from greenup.studio.web.app import create_app

    channels: dict[int, Any] = {}
    server = create_server(
        create_app(session, token), channels, sockets=[listener], threads=THREADS
    )
    thread = Thread(target=server.run, daemon=True)

    def stop() -> None:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))  # in the server's thread
        thread.join()

    thread.start()
    held.callback(stop)
    return thread
