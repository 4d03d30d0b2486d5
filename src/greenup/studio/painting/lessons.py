"""Labelled images for the fast network: the strokes, and the pixels that the live map is sure of."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from greenup.core.classes import Classes
from greenup.core.legend import NODATA
from greenup.core.outputs import writing
from greenup.core.progress import Progress
from greenup.core.threads import in_threads
from greenup.studio.painting.classifier import Classifier
from greenup.studio.painting.features import Floats
from greenup.studio.painting.live import Learnt, LiveMap, Place
from greenup.studio.painting.plane import TILE_PX
from greenup.studio.painting.pyramid import rgba

BLOCK_PX, MIN_SIDE_PX = 2 * TILE_PX, 32
UNPAINTED_BLOCKS = 48  # besides every block that has a stroke
VALIDATION_BLOCKS = 8
DOUBTFUL_SHARE = 0.25  # of each class, so that a rare and difficult one still gets taught


@dataclass(frozen=True)
class _Lesson:
    place: Place
    guessed: Classes
    lead: Floats

    def upper_half(self) -> "_Lesson":
        (plane, block), rows = self.place, -(-len(self.guessed) // 2)
        half = block.rows(block.top, block.top + rows)
        return _Lesson((plane, half), self.guessed[:rows], self.lead[:rows])


def write_lessons(live: LiveMap, folder: Path, progress: Progress) -> None:
    """A folder that `train` reads: train/, val/ and legend.toml.

    No stroke is kept out to validate. A site with no other ground to spare validates on ground
    that it trains on, which still shows whether the network has learnt what the live map says.
    """
    learnt, classifier = live.ready()
    taught, spare = _blocks(learnt)
    places, lessons = [*taught, *spare], []
    with progress.task("Mapping ground to teach from") as update:
        for lesson in in_threads(lambda place: _guess(live, classifier, place), places):
            lessons.append(lesson)
            update(len(lessons) / len(places))
    training, validation = _with_data(lessons[: len(taught)]), _with_data(lessons[len(taught) :])
    some = training[:: -(-len(training) // VALIDATION_BLOCKS)]
    validation = validation or _with_data([lesson.upper_half() for lesson in some])

    enough = _leads_needed(training)
    with writing(folder):
        for side, own in (("train", training), ("val", validation)):
            for name in ("images", "masks"):
                (folder / side / name).mkdir(parents=True)
            for number, lesson in enumerate(own):
                mask = np.where(lesson.lead >= enough[lesson.guessed], lesson.guessed, NODATA)
                painted = learnt.painted(lesson.place)
                np.copyto(mask, painted, where=(painted != NODATA) & (lesson.guessed != NODATA))
                Image.fromarray(mask).save(folder / side / f"masks/{number}.png", compress_level=1)
                _write_image(live, lesson.place, folder / side / f"images/{number}")
        (folder / "legend.toml").write_text(learnt.legend.to_toml(), encoding="utf-8")


def _blocks(learnt: Learnt) -> tuple[list[Place], list[Place]]:
    """Every painted block and a fair sample of the rest of every flight; and a few more, if any."""
    painted = {(plane, t.top // BLOCK_PX, t.left // BLOCK_PX) for (plane, t), _ in learnt.examples}
    with_strokes, others = [], []
    for plane in learnt.paintings:
        for block in plane.grid.window.blocks(BLOCK_PX, BLOCK_PX):
            if (plane, block.top // BLOCK_PX, block.left // BLOCK_PX) in painted:
                with_strokes.append((plane, block))
            elif min(block.shape) >= min(MIN_SIDE_PX, *plane.grid.shape):
                others.append((plane, block))
    drawn = [others[index] for index in np.random.default_rng(0).permutation(len(others))]
    return with_strokes + drawn[:UNPAINTED_BLOCKS], drawn[UNPAINTED_BLOCKS:][:VALIDATION_BLOCKS]


def _with_data(lessons: list[_Lesson]) -> list[_Lesson]:
    return [lesson for lesson in lessons if (lesson.guessed != NODATA).any()]


def _leads_needed(lessons: list[_Lesson]) -> Floats:
    """For each class id, the lead over the next class at which a pixel counts as sure."""
    guessed = np.concatenate([lesson.guessed[::4, ::4].ravel() for lesson in lessons])
    leads = np.concatenate([lesson.lead[::4, ::4].ravel() for lesson in lessons])
    enough = np.zeros(256, np.float32)
    for index in np.unique(guessed):
        enough[index] = np.quantile(leads[guessed == index], DOUBTFUL_SHARE)
    return enough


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
