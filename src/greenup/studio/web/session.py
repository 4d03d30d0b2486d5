"""All that one running studio holds: the workspace, its caches, and the work in hand."""

from collections.abc import Callable
from functools import partial
from threading import Condition, Lock

from cachetools import LRUCache, cached

from greenup.core.errors import DownloadError, InputError
from greenup.core.progress import Progress
from greenup.studio.painting.encoder import open_encoder
from greenup.studio.painting.live import LiveMap
from greenup.studio.painting.pyramid import Pyramid, build_overviews
from greenup.studio.painting.workspace import CACHE, Workspace
from greenup.studio.web.work import Work
from greenup.training.recipe import Recipe

HELD_PYRAMIDS = 6


class Session:
    def __init__(self, workspace: Workspace, encoder: str, recipe: Recipe) -> None:
        self.workspace, self.recipe = workspace, recipe
        self.live: LiveMap | None = None  # until the encoder is ready
        self.work: Work | None = None  # the user's last long step
        self.changes = 0  # counts whatever a page should look again for
        self.overviews_built = self.works_started = 0
        self.lock = Lock()
        self._cache = workspace.folder / CACHE / "overviews"
        self._forget_pyramids()
        self.chores = [
            Work("Building overviews", self._build_overviews),
            Work("Loading the encoder", partial(self._load_encoder, encoder)),
        ]

    def learning(self) -> LiveMap:
        if self.live is None:
            raise InputError("The encoder is still loading. Try again in a moment.")
        return self.live

    def require_idle(self) -> None:
        """A long step reads and writes the site's files, so nothing else may change them meanwhile."""
        if self.work and self.work.is_running:
            raise InputError(f"“{self.work.name}” is still running. Wait for it, or cancel it.")

    def start(self, name: str, run: Callable[[Progress], None]) -> None:
        with self.lock:
            self.require_idle()
            self.work = Work(name, run)
            self.works_started += 1

    def close(self) -> None:
        running = [*self.chores, *filter(None, [self.work])]
        for work in running:
            work.cancel()
        for work in running:
            work.wait(10)
        self.live = None
        self._forget_pyramids()

    def _forget_pyramids(self) -> None:
        remember = cached(LRUCache(HELD_PYRAMIDS), condition=Condition())
        self.pyramid = remember(lambda imagery: Pyramid(imagery, self._cache))

    def _build_overviews(self, progress: Progress) -> None:
        for flight in reversed(self.workspace.flights):  # the page opens on the newest
            if build_overviews(flight.imagery.source, self._cache, progress):
                self._forget_pyramids()
                self.overviews_built += 1

    def _load_encoder(self, name: str, progress: Progress) -> None:
        encoder = None
        try:
            encoder = None if name == "none" else open_encoder(progress)
        except DownloadError as error:
            progress.say(
                "The live map is learning from colour and texture alone, which is less accurate: "
                f"{error.fault} Connect once, and start the studio again."
            )
        finally:  # whatever else went wrong is shown too, and painting goes on
            self.live = LiveMap(self.workspace.class_list, encoder)
