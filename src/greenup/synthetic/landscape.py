"""A made-up open-pit mine seen from above: what lies where, and how it looks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from greenup.core.classes import Classes
from greenup.core.legend import MINE
from greenup.imagery.scene import Rgb

WIDTH_M, HEIGHT_M = 512, 384
WATER, VEGETATION, FARMLAND, BUILDING, GROUND, PIT = range(len(MINE))  # water is "background"
BENCHES = 6

Field = NDArray[np.floating]
Point = tuple[float, float]  # metres right of and below the top left corner


@dataclass(frozen=True)
class Plan:
    """The centres of the parts of a site, which zones are drawn round."""

    pit: Point
    north_dump: Point
    east_dump: Point
    pond: Point
    works: Point
    forest: Point

    @classmethod
    def of(cls, seed: int) -> "Plan":
        usual = [(215, 200), (275, 68), (402, 185), (385, 300), (262, 332), (440, 62)]
        moved = usual + np.random.default_rng(seed).uniform(-8, 8, (6, 2))
        return cls(*((x, y) for x, y in moved.tolist()))

    def roads(self) -> list[list[Point]]:
        """The haul roads' centre lines. The first spirals down into the pit."""
        (pit_x, pit_y), (x, y) = self.pit, self.works
        turn = np.linspace(0, 1, 80)
        angle, reach = 1.15 - 6.5 * turn, 1.1 - 0.76 * turn
        ramp = np.column_stack(
            [pit_x + 105 * reach * np.cos(angle), pit_y + 78 * reach * np.sin(angle)]
        )
        return [
            [(x - 20, HEIGHT_M), (x, y), *ramp],
            [
                (x, y),
                (x + 62, y - 44),
                (pit_x + 122, pit_y + 20),
                (pit_x + 112, pit_y - 62),
                (pit_x + 75, pit_y - 96),
            ],
            [(pit_x + 122, pit_y + 20), (self.east_dump[0] - 45, self.east_dump[1])],
        ]


PIT_RADII_M, NORTH_DUMP_RADII_M, EAST_DUMP_RADII_M = (105, 78), (92, 40), (58, 62)
POND_RADII_M = (34, 21)


class Landscape:
    """One seed gives one site. `regrowth`, from 0 to 1, is how far its dumps have greened."""

    def __init__(self, seed: int, regrowth: float, pixel_m: float = 0.25) -> None:
        self.plan, self.pixel_m = Plan.of(seed), pixel_m
        self._random = np.random.default_rng(seed)
        self.shape = round(HEIGHT_M / pixel_m), round(WIDTH_M / pixel_m)
        self._y, self._x = (np.indices(self.shape, np.float32) + 0.5) * np.float32(pixel_m)
        self._grain, self._patches = self._noise(0.5), self._noise(14) + self._noise(4) / 2
        self._wobble = self._noise(45) * 0.05 + self._noise(9) * 0.012
        self.classes: Classes = np.full(self.shape, VEGETATION, np.uint8)
        self._colour = np.zeros((*self.shape, 3), np.float32)
        self._height_m = self._noise(70) * 3
        self._woods()
        self._fields()
        self._dump(self.plan.north_dump, NORTH_DUMP_RADII_M, 0.30 + 0.60 * regrowth)
        self._dump(self.plan.east_dump, EAST_DUMP_RADII_M, 0.08 + 0.45 * regrowth)
        self._pit()
        self._works()
        self._pond(self.plan.pond, POND_RADII_M, (52, 104, 98))

    def photograph(self, brightness: float = 1) -> Rgb:
        """The site in sunlight from the north-west."""
        down, across = np.gradient(self._height_m, self.pixel_m)
        light = (1 + 0.3 * np.tanh(down + across) + 0.035 * self._grain) * np.float32(brightness)
        lit = cv2.GaussianBlur(self._colour * light[..., None], (0, 0), 0.6)
        return lit.clip(1, 254).astype(np.uint8)

    def _noise(self, size_m: float) -> Field:
        """Smooth noise with unit spread and blobs of about this size."""
        cells = round(HEIGHT_M / size_m) + 2, round(WIDTH_M / size_m) + 2
        coarse = self._random.standard_normal(cells, np.float32)
        return cv2.resize(coarse, self.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def _distance(self, centre: Point, radii_m: Point) -> Field:
        """0 at the centre of a rough ellipse and 1 on its edge."""
        x, y = (self._x - centre[0]) / radii_m[0], (self._y - centre[1]) / radii_m[1]
        return np.sqrt(x * x + y * y) + self._wobble

    def _paint(self, where: NDArray[np.bool_], kind: int, colour: object, tone: Field) -> None:
        self.classes[where] = kind
        self._colour[where] = np.array(colour, np.float32) * (1 + tone[where])[:, None]

    def _shape(self, points: object, width_m: float = 0) -> NDArray[np.bool_]:
        """A polygon, or with a width a line."""
        canvas = np.zeros(self.shape, np.uint8)
        corners = [(np.array(points) / self.pixel_m).astype(np.int32)]
        if width_m:
            cv2.polylines(canvas, corners, False, 1, max(round(width_m / self.pixel_m), 1))
        else:
            cv2.fillPoly(canvas, corners, 1)
        return canvas.view(bool)

    def _woods(self) -> None:
        crowns = self._noise(2.6)
        glade = (self._noise(55) + self._patches / 5 > 0.75) & (
            self._distance(self.plan.forest, (70, 55)) > 1
        )
        self._paint(~glade, VEGETATION, (54, 88, 42), 0.15 * crowns + 0.06 * self._patches)
        self._paint(glade, VEGETATION, (106, 134, 68), 0.05 * self._patches)
        self._height_m += np.where(glade, 0, 0.9 * crowns)

    def _fields(self) -> None:
        crops = [(128, 152, 72), (186, 170, 104), (140, 112, 82), (96, 140, 66), (168, 160, 88)]
        edges = np.linspace(10, HEIGHT_M - 10, 8) + self._random.uniform(-9, 9, 8)
        for top, bottom in zip(edges, edges[1:] - 3, strict=False):
            right, turn = self._random.uniform(70, 92), self._random.choice([0.07, 1.64])
            furrows = np.sin((self._x * np.sin(turn) + self._y * np.cos(turn)) * 3.5).astype(
                np.float32
            )
            field = self._shape([(6, top), (right, top - 5), (right + 3, bottom - 5), (6, bottom)])
            self._paint(
                field, FARMLAND, self._random.choice(crops), 0.07 * furrows + 0.02 * self._patches
            )
            self._height_m[field] = 0

    def _dump(self, centre: Point, radii_m: Point, cover: float) -> None:
        distance = self._distance(centre, radii_m)
        inside, vigour = distance < 1, self._patches + 0.25 * self._noise(1.6) + 0.8 * distance
        self._paint(inside, GROUND, (172, 142, 106), 0.04 * self._patches)
        green = inside & (vigour > np.quantile(vigour[inside], 1 - cover))
        self._paint(green, VEGETATION, (98, 132, 60), 0.06 * self._grain - 0.04 * self._patches)
        self._height_m[inside] = 9 * np.minimum(1 - distance[inside], 0.35) / 0.35

    def _pit(self) -> None:
        distance = self._distance(self.plan.pit, PIT_RADII_M)
        self._paint(distance < 1.1, GROUND, (176, 150, 116), 0.04 * self._patches)
        level = (1 - distance).clip(0, 0.72) / 0.72 * BENCHES
        strata = 0.07 * np.sin(level * 2.1) + 0.03 * self._patches + 0.04 * self._noise(1.2)
        self._paint(distance < 1, PIT, (150, 146, 142), strata)
        steps = np.floor(level) + np.minimum(level % 1 / 0.35, 1)  # a face, then a flat bench
        self._height_m = np.where(distance < 1.1, -6 * steps, self._height_m)
        self._pond(self.plan.pit, (24, 16), (58, 122, 112), shore=False)

    def _works(self) -> None:
        plan = self.plan
        x, y = plan.works
        yard = self._distance(plan.works, (52, 27)) < 1
        paved = yard | np.any([self._shape(road, 7) for road in plan.roads()], axis=0)
        self._paint(paved, GROUND, (198, 180, 150), 0.025 * self._patches)
        self._height_m = np.where(
            paved, cv2.blur(self._height_m, (round(12 / self.pixel_m),) * 2), self._height_m
        )
        roofs = [(66, 108, 172), (176, 76, 62), (222, 224, 226), (92, 98, 108)]
        for slot, (dx, dy) in enumerate(
            [(-34, -4), (-18, -13), (22, 6), (36, -3), (6, 15), (-24, 12)]
        ):
            size = self._random.uniform((10, 6), (15, 9)).tolist()
            corners = cv2.boxPoints(((x + dx, y + dy), size, 12))
            self._colour[self._shape(corners + 1.2)] *= 0.55  # its shadow
            ribs = 0.05 * np.sin(self._x * 5)
            self._paint(self._shape(corners), BUILDING, roofs[slot % len(roofs)], ribs)

    def _pond(self, centre: Point, radii_m: Point, colour: object, shore: bool = True) -> None:
        distance = self._distance(centre, radii_m)
        if shore:
            self._paint(distance < 1.18, GROUND, (160, 138, 106), 0.04 * self._patches)
            self._height_m[distance < 1.18] = 0
        # The lighting adds grain, which still water lacks, so take it out beforehand.
        self._paint(distance < 1, WATER, colour, 0.25 * distance**2 - 0.1 - 0.03 * self._grain)
        self._height_m[distance < 1] = np.median(self._height_m[distance < 1])
