"""Outputs appear whole or not at all, never replace an input, and replace results on request."""

import errno
import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from greenup.core.errors import InputError, OutputError, cause

LOCK, SCRATCH = ".greenup.lock", ".greenup-"
FULL_BYTES = 2**24


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any slow work, outputs that cannot or must not be written.

    It also clears their folders of what a killed run left there.
    """
    protected = {_identity(path) for path in inputs if path.exists()}
    folders = set()
    for path in outputs:
        with writing(path):
            if path.exists():
                if _identity(path) in protected:
                    raise InputError(f"{path} is one of the inputs. Choose another --out.")
                if path.is_dir():
                    raise InputError(f"{path} is a folder, not a file. Choose another --out.")
                if not overwrite:
                    raise InputError(f"{path} already exists. Add --overwrite, or change --out.")
            if (folder := _home(path)) not in folders:
                folders.add(folder)
                _sweep(folder)
                # A trial. tempfile's would never end in a read-only folder on Windows.
                with scratch_in(folder):
                    pass


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into an error for users."""
    try:
        yield
    except OSError as error:
        final = Path(*(part for part in path.parts if not part.startswith(SCRATCH)))
        raise OutputError(f"{final} cannot be written: {_cause_and_fix(path, error)}") from None


def _cause_and_fix(path: Path, error: OSError) -> str:
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return f"{cause(error)}. Close any program that holds it, or write to another folder."
    with suppress(OSError):  # GDAL and SQLite report a full disk in words of their own
        if error.errno == errno.ENOSPC or shutil.disk_usage(_home(path)).free < FULL_BYTES:
            return "the disk is full. Free some space, and run the command again."
    return f"{cause(error)}. Check the path and the free space, or write to another folder."


def _home(path: Path) -> Path:
    """The nearest folder above it that exists."""
    return next((parent for parent in path.absolute().parents if parent.exists()), path)


@contextmanager
def making(folder: Path) -> Iterator[None]:
    """Make a folder, and take it away again if nothing is left in it."""
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Raises Timeout if another run holds it. The system lets go if this one is killed."""
    with FileLock(file, blocking=False):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release, and refuses to before
                file.unlink()


@contextmanager
def exclusive(folder: Path, what: Path | None = None) -> Iterator[None]:
    """Hold a folder against other runs."""
    with ExitStack() as held:
        with writing(what or folder):
            held.enter_context(making(folder))
            try:
                held.enter_context(_locked(folder / LOCK))
            except Timeout:
                raise InputError(
                    f"{what or folder} is being written by another greenup. Wait for it, "
                    "or choose another --out."
                ) from None
        _sweep(folder)
        yield


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards, by a later run if this one is killed."""
    scratch = folder / f"{SCRATCH}{uuid4().hex}"
    with _locked(scratch.with_suffix(".lock")):
        scratch.mkdir()  # tempfile's would be private, and on Windows so would all that left it
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _sweep(folder: Path) -> None:
    for lock in folder.glob(f"{SCRATCH}*.lock"):
        with suppress(OSError), _locked(lock):  # a Timeout is an OSError
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)


@contextmanager
def staged(folder: Path, last: str = "") -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written.

    The file named `last` marks the set as whole: it is taken away first and put back last.
    Files in `folder` with other names stay as they are.
    """
    with writing(folder / last), making(folder), scratch_in(folder) as scratch:
        with writing(folder / last):  # while the disk is still as full as the work left it
            yield scratch
        files = [path for path in scratch.rglob("*") if path.is_file()]
        if last and len(files) > 1:
            (folder / last).unlink(missing_ok=True)
        for file in sorted(files, key=lambda path: path == scratch / last):
            target = folder / file.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    with staged(path.parent, path.name) as scratch:
        yield scratch / path.name


def distinct_names(inputs: Sequence[Path]) -> list[Path]:
    """Each input's stem, under as much of its path as tells the inputs apart."""
    paths = [Path(os.path.normpath(path.absolute())) for path in inputs]
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[path.stem.casefold()].append(path)
    names = {}
    for group in namesakes.values():
        folders = {path: (path.drive.strip(":\\"), *path.parts[1:-1]) for path in group}
        for depth in range(max(map(len, folders.values())) + 1):
            tails = {path: Path(*parts[::-1][:depth][::-1]) for path, parts in folders.items()}
            if len({str(tail).casefold() for tail in tails.values()}) == len(set(folders.values())):
                break
        for number, path in enumerate(group, 1):
            # Within one folder only the suffix differs, or on Linux only the letter case.
            twins = [p for p in group if str(tails[p]).casefold() == str(tails[path]).casefold()]
            by_suffix = len({twin.suffix.casefold() for twin in twins}) == len(twins)
            extra = "" if len(twins) == 1 else f"_{path.suffix[1:] if by_suffix else number}"
            names[path] = tails[path] / (path.stem + extra)
    return [names[path] for path in paths]


def checksum(path: Path) -> str:
    """SHA-256, as `sha256sum` and `certutil -hashfile` print it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def relative(path: Path, folder: Path) -> str:
    """`path` as seen from `folder`, so that the two can move together."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # another Windows drive
        return path.absolute().as_posix()


def unused_name(stem: str, suffix: str, taken: Container[str]) -> str:
    """`taken` holds names in lower case, since Windows and macOS do not tell case apart."""
    numbered = (f"{stem}-{number}{suffix}" for number in count(2))
    return next(name for name in chain([stem + suffix], numbered) if name.casefold() not in taken)
