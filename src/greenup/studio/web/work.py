"""Long work in a thread, with progress that the page can ask for and a way to cancel."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from greenup.core.errors import InputError, cause
from greenup.core.progress import Progress, Update


class CancelledError(Exception):
    pass


class Work(Progress):
    def __init__(self, name: str, run: Callable[[Progress], None]) -> None:
        self.name, self.step, self.done = name, name, 0.0
        self.outcome, self.error, self.messages = "running", "", list[str]()
        self._cancelled = Event()
        self._thread = Thread(target=self._run, args=[run], daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self.outcome == "running"

    def cancel(self) -> None:
        self._cancelled.set()

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def describe(self) -> dict[str, Any]:
        keys = ("name", "step", "done", "outcome", "error", "messages")
        return {key: getattr(self, key) for key in keys}

    def say(self, text: str) -> None:
        self.messages.append(text)

    @contextmanager
    def task(self, name: str) -> Iterator[Update]:
        self.step = name
        self._update(0)
        yield self._update

    def _update(self, done: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self.done = float(done)

    def _run(self, run: Callable[[Progress], None]) -> None:
        try:
            run(self)
            self.outcome = "finished"
        except CancelledError:
            self.outcome = "cancelled"
        except InputError as error:
            self.error, self.outcome = str(error), "failed"
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", self.name)
            self.error = (
                f"{self.name} met a bug in greenup ({cause(error)}). The terminal has more."
            )
            self.outcome = "failed"
