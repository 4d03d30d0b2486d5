"""Labelled images for the fast network: the strokes, and the pixels that the live map is sure of."""

from dataclasses import dataclass
from math import ceil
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
from greenup.studio.painting.flight_imagery import TILE_PX
from greenup.studio.painting.live import Learnt, LiveMap, Place
from greenup.studio.painting.pyramid import rgba

BLOCK_PX, MIN_SIDE_PX = 2 * TILE_PX, 32
UNPAINTED_BLOCKS = 48  # besides every block that has a stroke
VALIDATION_BLOCKS = 8
DOUBTFUL_SHARE = 0.25  # of each class, so that a rare and difficult one still gets taught


@dataclass(frozen=True)
class _Prediction:
    place: Place
    classes: Classes
    lead: Floats

    def upper_half(self) -> "_Prediction":
        (imagery, block), rows = self.place, ceil(len(self.classes) / 2)
        half = block.rows(block.top, block.top + rows)
        return _Prediction((imagery, half), self.classes[:rows], self.lead[:rows])


def write_pseudo_labels(live: LiveMap, folder: Path, progress: Progress) -> None:
    """A folder that `train` reads: train/, val/ and legend.toml.

    No stroke is kept out to validate. A site with no other ground to spare validates on ground
    that it trains on, which still shows whether the network has learnt what the live map says.
    """
    learnt, classifier = live.ready()
    taught, spare = _blocks(learnt)
    places, predictions = [*taught, *spare], []
    with progress.task("Mapping ground to teach from") as update:
        for prediction in in_threads(lambda place: _predict(live, classifier, place), places):
            predictions.append(prediction)
            update(len(predictions) / len(places))
    training, validation = (
        _with_data(predictions[: len(taught)]),
        _with_data(predictions[len(taught) :]),
    )
    some = training[:: ceil(len(training) / VALIDATION_BLOCKS)]
    validation = validation or _with_data([prediction.upper_half() for prediction in some])

    enough = _leads_needed(training)
    with writing(folder):
        for side, own in (("train", training), ("val", validation)):
            for name in ("images", "masks"):
                (folder / side / name).mkdir(parents=True)
            for number, prediction in enumerate(own):
                mask = np.where(
                    prediction.lead >= enough[prediction.classes], prediction.classes, NODATA
                )
                painted = learnt.painted(prediction.place)
                np.copyto(mask, painted, where=(painted != NODATA) & (prediction.classes != NODATA))
                Image.fromarray(mask).save(folder / side / f"masks/{number}.png", compress_level=1)
                _write_image(live, prediction.place, folder / side / f"images/{number}")
        (folder / "legend.toml").write_text(learnt.legend.to_toml(), encoding="utf-8")


def _blocks(learnt: Learnt) -> tuple[list[Place], list[Place]]:
    """Every painted block and a fair sample of the rest of every flight; and a few more, if any."""
    painted = {
        (imagery, t.top // BLOCK_PX, t.left // BLOCK_PX) for (imagery, t), _ in learnt.examples
    }
    with_strokes, others = [], []
    for imagery in learnt.paintings:
        for block in imagery.grid.window.blocks(BLOCK_PX, BLOCK_PX):
            if (imagery, block.top // BLOCK_PX, block.left // BLOCK_PX) in painted:
                with_strokes.append((imagery, block))
            elif min(block.shape) >= min(MIN_SIDE_PX, *imagery.grid.shape):
                others.append((imagery, block))
    drawn = [others[index] for index in np.random.default_rng(0).permutation(len(others))]
    return with_strokes + drawn[:UNPAINTED_BLOCKS], drawn[UNPAINTED_BLOCKS:][:VALIDATION_BLOCKS]


def _with_data(predictions: list[_Prediction]) -> list[_Prediction]:
    return [prediction for prediction in predictions if (prediction.classes != NODATA).any()]


def _leads_needed(predictions: list[_Prediction]) -> Floats:
    """For each class id, the lead over the next class at which a pixel counts as sure."""
    classes = np.concatenate([prediction.classes[::4, ::4].ravel() for prediction in predictions])
    leads = np.concatenate([prediction.lead[::4, ::4].ravel() for prediction in predictions])
    enough = np.zeros(256, np.float32)
    for index in np.unique(classes):
        enough[index] = np.quantile(leads[classes == index], DOUBTFUL_SHARE)
    return enough


def _predict(live: LiveMap, classifier: Classifier, place: Place) -> _Prediction:
    imagery, block = place
    classes, lead = np.empty(block.shape, np.uint8), np.empty(block.shape, np.float32)
    for tile in block.blocks(TILE_PX, TILE_PX):
        index = tile.within(block)
        classes[index], lead[index] = classifier.classify(live.features((imagery, tile)))
    return _Prediction(place, classes, lead)


def _write_image(live: LiveMap, place: Place, stem: Path) -> None:
    """Georeferenced where it can be, so that the model records its ground resolution."""
    imagery, block = place
    values, grid = rgba(live.scene(imagery).read(block)), imagery.grid.part(block)
    if grid.crs is None:
        Image.fromarray(values).save(stem.with_suffix(".png"), compress_level=1)
        return
    layout = grid.width, grid.height, 4, grid.crs, grid.transform, "uint8"
    with rasterio.open(stem.with_suffix(".tif"), "w", "GTiff", *layout, alpha="yes") as raster:
        raster.write(values.transpose(2, 0, 1))
