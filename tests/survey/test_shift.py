import json
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from affine import Affine
from making import LEGEND, north_up, write_tiff

from greenup.core.legend import Legend, Roles
from greenup.imagery.sources import Source
from greenup.mapping.classmap import ClassMap
from greenup.survey.shift import Shift, measure_shift

PLANT, SOIL, ROCK, SCREE = (60, 130, 40), (170, 140, 110), (150, 150, 150), (135, 135, 135)
SHAPE = 500, 640


def bushes(shape=SHAPE, size=8, seed=1):
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), size)
    return smooth > 0.3 * smooth.std()


def picture(standing, seed, cast=(0, 0), shade=0.45, looks=(PLANT, SOIL)):
    """The fine grain of the ground is another for each seed."""
    grain = np.random.default_rng(seed).integers(-12, 13, (*standing.shape, 1), np.int16)
    rgb = np.where(standing[..., None], *np.int16(looks)) + grain
    shadow = np.roll(standing, cast, (0, 1)) & ~standing
    rgb[shadow] = rgb[shadow] * (shade, shade * 1.05, shade * 1.2)
    return rgb.astype(np.uint8)


def flight(stem, plants, rgb=None, pixel_m=0.1, offset_m=(0, 0), legend=LEGEND):
    transform = Affine.translation(*offset_m) @ north_up(pixel_m)
    path = write_tiff(stem.with_suffix(".map.tif"), plants.astype(np.uint8), transform=transform)
    if rgb is None:
        return ClassMap.open(path, legend)
    image = write_tiff(stem.with_suffix(".tif"), rgb, transform=transform)
    return replace(ClassMap.open(path, legend), imagery=Source(image))


def between(earlier, later):
    return measure_shift(earlier, later, earlier.grid, earlier.grid.window_over(later.grid))


def error_m(shift, offset_m):
    assert shift.trusted
    return np.hypot(shift.east_m - offset_m[0], shift.north_m - offset_m[1])


@pytest.mark.parametrize(
    ("pixel_m", "shape", "offset_m"),
    [
        (0.02, (1000, 1300), (4, 0)),
        (0.02, (1000, 1300), (-8, 6)),
        (0.1, SHAPE, (0.33, -0.12)),
        (1, (200, 260), (0, -10)),
    ],
)
@pytest.mark.parametrize("use_imagery", [True, False])
def test_a_moved_flight_is_found_within_half_a_pixel(
    tmp_path, pixel_m, shape, offset_m, use_imagery
):
    plants = bushes(shape)
    before, after = (picture(plants, seed) if use_imagery else None for seed in (1, 2))
    shift = between(
        flight(tmp_path / "a", plants, before, pixel_m),
        flight(tmp_path / "b", plants, after, pixel_m, offset_m),
    )
    assert shift.corrected
    assert error_m(shift, offset_m) < pixel_m / 2
    assert {type(value) for value in asdict(shift).values()} == {float, int, bool}
    assert Shift(**json.loads(json.dumps(asdict(shift)))) == shift


@pytest.mark.parametrize("casts", [((-5, 8), (-6, -10)), ((-5, 8), (-8, 12))])
@pytest.mark.parametrize("shade", [0.3, 0.75])
@pytest.mark.parametrize("looks", [(PLANT, SOIL), (ROCK, SCREE)], ids=["bushes", "boulders"])
def test_shadows_do_not_lead(tmp_path, casts, shade, looks):
    standing = bushes()
    before, after = (picture(standing, n, cast, shade, looks) for n, cast in enumerate(casts))
    shift = between(
        flight(tmp_path / "a", standing, before), flight(tmp_path / "b", standing, after)
    )
    assert not shift.corrected
    assert shift.trusted or looks == (ROCK, SCREE)


def test_long_soft_shadows_of_a_few_dull_trees_do_not_lead(tmp_path):
    rng = np.random.default_rng(0)
    trees = bushes(size=7) & bushes(size=7, seed=2) & bushes(size=7, seed=3)
    flights = []
    for name, cast in (("a", (25, 30)), ("b", (31, 25))):
        shadow = cv2.GaussianBlur(np.roll(trees, cast, (0, 1)).astype(np.float32), (0, 0), 3)
        soil = SOIL * (1 - 0.3 * shadow[..., None])
        rgb = np.where(trees[..., None], (105, 120, 85), soil) + rng.normal(0, 3, (*SHAPE, 3))
        flights.append(flight(tmp_path / name, trees, rgb.astype(np.uint8)))
    assert error_m(between(*flights), (0, 0)) < 0.05


def test_shadows_in_maps_do_not_lead(tmp_path):
    legend = Legend(LEGEND.classes, roles=Roles(unknown=("water",)))
    poles, plants = bushes(size=3, seed=2), bushes(size=20)
    before, after = (np.where(np.roll(poles, cast, 1), 2, plants) for cast in (5, -7))
    shift = between(
        flight(tmp_path / "a", before, legend=legend), flight(tmp_path / "b", after, legend=legend)
    )
    assert not shift.corrected


@pytest.mark.parametrize("period_px", [7, 23, 45, 90])
@pytest.mark.parametrize("kind", ["rows", "orchard"])
@pytest.mark.parametrize("use_imagery", [True, False])
def test_repeating_plants_are_never_matched_to_their_neighbours(
    tmp_path, period_px, kind, use_imagery
):
    rows, cols = np.indices(SHAPE) % period_px - period_px / 2
    plants = np.hypot(rows * (kind == "orchard"), cols) < period_px / 4
    before, after = (picture(plants, seed) if use_imagery else None for seed in (1, 2))
    shift = between(
        flight(tmp_path / "a", plants, before), flight(tmp_path / "b", plants, after, 0.1, (5, 2))
    )
    assert not shift.trusted or error_m(shift, (5, 2)) < 0.1


def test_stable_ground_beside_an_orchard_and_new_works_decides(tmp_path):
    rows, cols = np.indices(SHAPE)
    before = np.where(rows < 250, np.hypot(rows % 30 - 15, cols % 30 - 15) < 8, bushes())
    after = np.where((rows >= 250) & (cols < 200), bushes(seed=2), before)
    shift = between(
        flight(tmp_path / "a", before, picture(before, 1)),
        flight(tmp_path / "b", after, picture(after, 2), offset_m=(4, -1)),
    )
    assert error_m(shift, (4, -1)) < 0.1


@pytest.mark.parametrize("east_m", [10.6, 15])
def test_more_than_a_drone_can_be_out_is_not_corrected(tmp_path, east_m):
    plants = bushes()
    later = flight(tmp_path / "b", plants, offset_m=(east_m, 0))
    assert not between(flight(tmp_path / "a", plants), later).corrected
