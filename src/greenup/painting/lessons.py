"""Labelled images for the fast network: the strokes, and the pixels that the live map is sure of."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from greenup.core.legend import NODATA
from greenup.core.metrics import Classes
from greenup.core.outputs import writing
from greenup.core.progress import Progress
from greenup.core.threads import in_threads
from greenup.painting.classifier import Classifier
from greenup.painting.features import Floats
from greenup.painting.live import Learnt, LiveMap, Place
from greenup.painting.plane import TILE_PX
from greenup.painting.pyramid import rgba

UNPAINTED_BLOCKS = 48  # besides every block that has a stroke
MIN_BLOCKS = 16  # a site with fewer is cut finer, so that validation takes little of it
MIN_SIDE_PX = 32
DOUBTFUL_SHARE = 0.25  # of each class, so that a rare and difficult one still gets taught


@dataclass(frozen=True)
class _Lesson:
    place: Place
    guessed: Classes
    lead: Floats


def write_lessons(live: LiveMap, folder: Path, progress: Progress) -> None:
    """A folder that `train` reads: images/, masks/ and legend.toml."""
    learnt, classifier = live.ready()
    places, lessons = _blocks(learnt), []
    with progress.task("Mapping ground to teach from") as update:
        for lesson in in_threads(lambda place: _guess(live, classifier, place), places):
            lessons.append(lesson)
            update(len(lessons) / len(places))
    guessed = np.concatenate([lesson.guessed[::4, ::4].ravel() for lesson in lessons])
    leads = np.concatenate([lesson.lead[::4, ::4].ravel() for lesson in lessons])
    enough = np.zeros(256, np.float32)
    for index in np.unique(guessed):
        enough[index] = np.quantile(leads[guessed == index], DOUBTFUL_SHARE)
    with writing(folder):
        for name in ("images", "masks"):
            (folder / name).mkdir(parents=True)
        (folder / "legend.toml").write_text(learnt.legend.to_toml(), encoding="utf-8")
        for number, lesson in enumerate(lessons):
            mask = np.where(lesson.lead >= enough[lesson.guessed], lesson.guessed, NODATA)
            painted = learnt.painted(lesson.place)
            np.copyto(mask, painted, where=(painted != NODATA) & (lesson.guessed != NODATA))
            if (mask != NODATA).any():
                Image.fromarray(mask).save(folder / f"masks/{number}.png", compress_level=1)
                _write_image(live, lesson.place, folder / f"images/{number}")


def _blocks(learnt: Learnt) -> list[Place]:
    """Every painted block, and a fair sample of the rest of every flight."""
    for side in (2 * TILE_PX, TILE_PX):
        blocks = [
            (plane, block)
            for plane in learnt.paintings
            for block in plane.grid.window.blocks(side, side)
            if min(block.shape) >= min(MIN_SIDE_PX, *plane.grid.shape)
        ]
        if len(blocks) >= MIN_BLOCKS:
            break
    painted = {(plane, t.top // side, t.left // side) for (plane, t), _ in learnt.examples}
    kinds: dict[bool, list[Place]] = {True: [], False: []}
    for plane, block in blocks:
        kinds[(plane, block.top // side, block.left // side) in painted].append((plane, block))
    drawn = np.random.default_rng(0).permutation(len(kinds[False]))[:UNPAINTED_BLOCKS]
    return [*kinds[True], *(kinds[False][index] for index in sorted(drawn))]


def _guess(live: LiveMap, classifier: Classifier, place: Place) -> _Lesson:
    plane, block = place
    guessed, lead = np.empty(block.shape, np.uint8), np.empty(block.shape, np.float32)
    for tile in block.blocks(TILE_PX, TILE_PX):
        index = tile.within(block)
        guessed[index], lead[index] = classifier.classify(live.features((plane, tile)))
    return _Lesson(place, guessed, lead)


def _write_image(live: LiveMap, place: Place, stem: Path) -> None:
    """Georeferenced where it can be, so that the model records its ground resolution."""
    plane, block = place
    values, grid = rgba(live.scene(plane).read(block)), plane.grid.part(block)
    if grid.crs is None:
        Image.fromarray(values).save(stem.with_suffix(".png"), compress_level=1)
        return
    layout = grid.width, grid.height, 4, grid.crs, grid.transform, "uint8"
    with rasterio.open(stem.with_suffix(".tif"), "w", "GTiff", *layout, alpha="yes") as raster:
        raster.write(values.transpose(2, 0, 1))
