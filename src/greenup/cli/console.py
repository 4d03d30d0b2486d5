"""Progress and messages on stderr, results on stdout. Users' text is never read as markup."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from greenup.core.progress import Progress, Update

LOG_EVERY_SECONDS = 10


def format_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1
) -> str:
    from rich.cells import cell_len  # Chinese characters are two cells wide

    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        padded = [
            c + g if i < text_columns else g + c
            for i, (c, g) in enumerate(zip(cells, gaps, strict=True))
        ]
        return "  ".join(padded).rstrip()

    return "\n".join(map(line, (header, *rows)))


class Terminal(Progress):
    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.say(format_table(header, rows))

    @contextmanager
    def task(self, name: str) -> Iterator[Update]:
        with self._bar(name) if sys.stderr.isatty() else self._log(name) as update:
            yield update

    @contextmanager
    def _bar(self, name: str) -> Iterator[Update]:
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True, markup=False),
            transient=True,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task(name, total=1)
            yield lambda done: bar.update(task, completed=done)

    @contextmanager
    def _log(self, name: str) -> Iterator[Update]:
        said = time.monotonic()

        def update(done: float) -> None:
            nonlocal said
            if time.monotonic() - said >= LOG_EVERY_SECONDS:
                said = time.monotonic()
                self.say(f"{name}: {done:.0%}")

        yield update


TERMINAL = Terminal()
