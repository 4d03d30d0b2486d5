"""Mapping a video: an overlay video, and a table of shares and positions by frame."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from greenup.core.errors import InputError, cause
from greenup.core.metrics import Counts, count_values
from greenup.core.outputs import staged
from greenup.core.progress import Progress
from greenup.core.tables import write_csv
from greenup.core.threads import CORES, in_threads
from greenup.imagery.grid import Grid
from greenup.imagery.scene import Picture, Pixels, Rgb
from greenup.imagery.telemetry import telemetry_beside
from greenup.mapping.models import MapSettings, open_mapper
from greenup.mapping.overlay import overlay

COLUMNS = ("frame", "seconds", "class", "share", "latitude", "longitude", "height_m")
CONTAINERS = "mov,mp4,avi,matroska"  # a playlist in disguise could name URLs
LONGEST_GAP_SECONDS = 1
TIME_BASE = Fraction(1, 90_000)


@dataclass(frozen=True)
class Frame:
    number: int
    seconds: float
    rgb: Rgb


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, IndexError, StopIteration) as error:
        raise InputError(
            f"{path} is not a video, or is damaged or cut short ({cause(error)[:80]}). Copy it again."
        ) from None


def _frames(path: Path, container: Any, every: int | None) -> Generator[Frame, None, None]:
    """Every `every`-th frame; or else as many as keep the work up with the video's own clock."""
    stream = container.streams.video[0]
    stream.thread_type = "AUTO"
    started, first, taken, number = 0.0, 0.0, -np.inf, 0
    with _decoding(path):
        for number, frame in enumerate(container.decode(stream)):
            stamp = number / float(stream.average_rate or 30) if frame.time is None else frame.time
            if not number:
                started, first = time.monotonic(), stamp
            seconds = stamp - first
            on_time = not number or time.monotonic() - started <= seconds
            if number % every == 0 if every else on_time or seconds - taken >= LONGEST_GAP_SECONDS:
                upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                taken = seconds
                yield Frame(number, seconds, np.ascontiguousarray(upright))
        if number + 1 < 0.9 * stream.frames - 2:
            raise IndexError(f"it has {number + 1} of its {stream.frames} frames")


def map_video(
    path: Path, out: Path, table: Path, settings: MapSettings, every: int | None, progress: Progress
) -> None:
    telemetry, options = (
        telemetry_beside(path),
        {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"},
    )
    with _decoding(path), av.open(str(path.absolute()), options=options) as container:
        grid = Grid(*next(_frames(path, container, 1)).rgb.shape[:2])
    mapper, valid, rows = open_mapper(settings, grid), np.ones(grid.shape, bool), []

    def work(frame: Frame) -> tuple[Frame, Counts]:
        classes = mapper.classes(Picture(path, Pixels(frame.rgb, valid)))
        picture = overlay(frame.rgb, classes, mapper.legend)[
            : grid.height // 2 * 2, : grid.width // 2 * 2
        ]
        return Frame(frame.number, frame.seconds, picture), count_values(
            classes, len(mapper.legend)
        )

    with (
        staged(out.parent, out.name) as scratch,
        av.open(str(path.absolute()), options=options) as container,
        av.open(str(scratch / out.name), "w") as output,
        closing(in_threads(work, _frames(path, container, every), min(CORES + 1, 8))) as mapped,
        progress.task(f"Mapping {path.name}") as update,
    ):
        stream = output.add_stream(
            "h264",
            container.streams.video[0].average_rate or 30,
            {"preset": "ultrafast", "crf": "26"},
        )
        stream.height, stream.width, stream.pix_fmt = (
            grid.height // 2 * 2,
            grid.width // 2 * 2,
            "yuv420p",
        )
        stream.codec_context.time_base = TIME_BASE
        for frame, counts in mapped:
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.rgb), format="rgb24")
            picture.pts, picture.time_base = round(frame.seconds / TIME_BASE), TIME_BASE
            output.mux(stream.encode(picture))
            camera = telemetry.at(frame.seconds)
            rows += [
                (
                    frame.number,
                    round(frame.seconds, 3),
                    name,
                    share,
                    camera.latitude,
                    camera.longitude,
                    camera.height_m,
                )
                for name, share in zip(
                    mapper.legend.names, (counts / counts.sum()).tolist(), strict=True
                )
            ]
            update(min(frame.seconds * av.time_base / (container.duration or np.inf), 1))
        output.mux(stream.encode())
        write_csv(scratch / table.name, COLUMNS, rows)
    progress.say(f"{path}: mapped {len(rows) // len(mapper.legend)} frames.")
