"""The map that learns as the user paints. One classifier learns from the strokes of every flight."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import cv2
import numpy as np

from greenup.core.classes import Classes
from greenup.core.errors import InputError
from greenup.core.legend import NODATA, Legend
from greenup.core.threads import in_threads
from greenup.geo.grid import Window
from greenup.imagery.resample import resampled
from greenup.imagery.scene import Scene
from greenup.labels.sample import IGNORE
from greenup.runtime.base import Runtime
from greenup.studio.painting.classifier import Classifier, Examples
from greenup.studio.painting.features import Features, describe
from greenup.studio.painting.memo import Memo
from greenup.studio.painting.palette import Palette
from greenup.studio.painting.plane import Plane
from greenup.studio.painting.strokes import Painting, Stroke

Place = tuple[Plane, Window]  # a tile

HELD_TILES = 640  # of 0.9 MB each
HELD_IMAGES = 6
TILES_PER_STROKE = 6  # a vast polygon teaches no more than a spread of its tiles does
RECENT_TILES, FRESH_TILES = 100, 10  # where to look for doubt: lately on screen, and anywhere
DOUBT_PX = 33  # doubt must fill a patch this wide, so that a mere boundary does not count


@dataclass(frozen=True)
class Learnt:
    """The classifier, with the state of things that it learnt from."""

    legend: Legend
    paintings: dict[Plane, Painting]
    examples: dict[tuple[Place, tuple[Stroke, ...]], Examples]  # by tile and the strokes on it
    classifier: Classifier | None

    def painted(self, place: Place) -> Classes:
        plane, window = place
        return self.paintings[plane].read(self.legend, plane.grid, window)


class LiveMap:
    def __init__(self, palette: Palette, encoder: Runtime | None) -> None:
        self.palette, self.encoder = palette, encoder
        self.features: Memo[Place, Features] = Memo(self._describe, HELD_TILES)
        self._scenes: Memo[Plane, Scene] = Memo(lambda plane: plane.source.open(), HELD_IMAGES)
        self._tiles: Memo[tuple[Plane, Stroke], list[Window]] = Memo(
            lambda key: key[0].tiles_under(key[1].shape), 2**16
        )
        self._learnt: Learnt | None = None
        self._lock, self._random = Lock(), np.random.default_rng(0)
        self._recent: deque[Place] = deque(maxlen=RECENT_TILES)
        self._offered: deque[Place] = deque(maxlen=8)

    def scene(self, plane: Plane) -> Scene:
        """For one thread."""
        return resampled(self._scenes(plane), plane.grid)

    def learn(self) -> Learnt | None:
        """Catch up with the strokes, reading only the tiles where they have changed."""
        with self._lock:
            with self.palette.lock:
                legend = self.palette.legend()
                paintings = {strokes.plane: strokes.now() for strokes in self.palette.strokes}
            if legend is None:
                return None
            before = (
                self._learnt if self._learnt and self._learnt.legend.names == legend.names else None
            )
            if before and (before.legend, before.paintings) == (legend, paintings):
                return before
            bare, known = Learnt(legend, paintings, {}, None), before.examples if before else {}
            keys = [
                key for plane in paintings for key in self._painted_tiles(plane, paintings[plane])
            ]
            new = [key for key in keys if key not in known]
            read = in_threads(lambda k: Examples.of(self.features(k[0]), bare.painted(k[0])), new)
            known = known | dict(zip(new, read, strict=True))
            examples = {key: known[key] for key in keys}
            self._learnt = Learnt(legend, paintings, examples, Classifier.fit([*examples.values()]))
            return self._learnt

    def ready(self) -> tuple[Learnt, Classifier]:
        learnt = self.learn()
        if learnt is None or learnt.classifier is None:
            raise InputError(
                f"{self.palette.path.parent} has strokes of fewer than two classes, "
                "so there is nothing to tell apart. Paint another class."
            )
        return learnt, learnt.classifier

    def classes(self, plane: Plane, tile: Window) -> tuple[Classes, Legend] | None:
        """None until two classes are painted. The tile's features are made ready all the same."""
        features = self.features((plane, tile))
        if (plane, tile) not in self._recent.copy():
            self._recent.append((plane, tile))
        learnt = self.learn()
        if learnt is None or learnt.classifier is None:
            return None
        return learnt.classifier.classify(features)[0], learnt.legend

    def least_sure(self, plane: Plane) -> tuple[int, int]:
        """The (col, row) of the most doubtful unpainted patch, other than those just offered."""
        learnt, classifier = self.ready()
        tiles = plane.tiles()
        fresh = [(plane, tiles[n]) for n in self._random.permutation(len(tiles))[:FRESH_TILES]]
        places = [p for p in dict.fromkeys([*self._recent.copy(), *fresh]) if p[0] is plane]

        def doubt(place: Place) -> tuple[float, tuple[int, int], Place]:
            classes, lead = classifier.classify(self.features(place))
            is_open = (classes != NODATA) & (learnt.painted(place) == NODATA)
            sure = np.where(is_open, np.minimum(lead, 1), np.float32(1))
            # Beyond the tile counts as sure, which keeps the patch inside it.
            doubts = cv2.blur(1 - sure, (DOUBT_PX,) * 2, borderType=cv2.BORDER_CONSTANT)
            _, most, _, (col, row) = cv2.minMaxLoc(doubts)
            return most, (place[1].left + col, place[1].top + row), place

        found = in_threads(doubt, [p for p in places if p not in self._offered] or places)
        _, point, place = max(found, key=lambda one: one[0])
        self._offered.append(place)
        return point

    def _describe(self, place: Place) -> Features:
        return describe(self.scene(place[0]), place[1], self.encoder)

    def _painted_tiles(
        self, plane: Plane, painting: Painting
    ) -> Sequence[tuple[Place, tuple[Stroke, ...]]]:
        on: dict[Window, list[Stroke]] = defaultdict(list)
        wanted: dict[Window, None] = {}
        for stroke in painting.strokes:
            tiles = self._tiles((plane, stroke))
            for tile in tiles:
                on[tile].append(stroke)
            if stroke.label != IGNORE:
                wanted |= dict.fromkeys(tiles[:: max(-(-len(tiles) // TILES_PER_STROKE), 1)])
        return [((plane, tile), tuple(on[tile])) for tile in wanted]
