"""The true identity of files. One that has not been touched since is not read again."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from greenup.core.outputs import checksum, relative


def stamp_of(files: Sequence[Path]) -> str:
    statuses = [file.stat() for file in files]
    size, changed = sum(s.st_size for s in statuses), max(s.st_ctime_ns for s in statuses)
    return f"{size}-{max(s.st_mtime_ns for s in statuses)}-{changed}"


class Checksums:
    """Both `before` and `seen` hold a stamp and a checksum, by a path from the survey's folder."""

    def __init__(self, folder: Path, before: Mapping[str, str]) -> None:
        self.folder, self.before = folder, before
        self.seen: dict[str, str] = {}

    def last(self, path: Path) -> str | None:
        """What it was at the last update."""
        return self.before.get(relative(path, self.folder), "").partition(" ")[2] or None

    def of(self, path: Path, stamp: str = "", work_out: Callable[[], str] | None = None) -> str:
        name, stamp = relative(path, self.folder), stamp or stamp_of([path])
        then, _, found = (self.seen.get(name) or self.before.get(name, "")).partition(" ")
        if then != stamp:
            found = work_out() if work_out else checksum(path)
        self.seen[name] = f"{stamp} {found}"
        return found
