"""How long work tells its caller what is happening."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

Update = Callable[[float], None]  # takes the share that is done, from 0 to 1


class Progress:
    """Says nothing. Subclass it to show progress; raise from a method to cancel the work."""

    def say(self, text: str) -> None:
        """Something that the user should know."""

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Figures that the user should see before the work goes on."""

    @contextmanager
    def task(self, name: str) -> Iterator[Update]:
        yield lambda done: None


SILENT = Progress()


def is_first_process() -> bool:
    """Of several that Accelerate started, only the first speaks and writes."""
    return not int(os.environ.get("RANK", 0))
