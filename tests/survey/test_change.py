import numpy as np
import pytest
import rasterio
from affine import Affine
from making import LEGEND, UTM, blobs, north_up, read_map, write_tiff
from rasterio.warp import calculate_default_transform, reproject
from sklearn.metrics import confusion_matrix

import greenup

HECTARE = 0.25 / 0.9996**2 / 1e4  # per pixel
BEFORE = blobs((600, 700), size=25)
AFTER = BEFORE.copy()
AFTER[100:200, 100:300] = 0


def compared(folder, *later):
    paths = [write_tiff(folder / "2020.tif", BEFORE)]
    paths += [
        write_tiff(folder / f"{2021 + n}.tif", values, **grid)
        for n, (values, grid) in enumerate(later)
    ]
    return greenup.measure(paths[::-1], folder / "out", legend=LEGEND)


def matrix(measured, pair=0):
    return np.array([row.hectares for row in measured.change]).reshape(-1, 3, 3)[pair] / HECTARE


def test_only_ground_valid_on_both_dates_is_compared(tmp_path):
    after = AFTER[30:, 50:].copy()
    after[-40:] = 255
    measured = compared(tmp_path, (after, {"transform": north_up() @ Affine.translation(50, 30)}))
    before, after = BEFORE[30:-40, 50:], after[:-40]
    assert matrix(measured) == pytest.approx(confusion_matrix(before.ravel(), after.ravel()))
    common = [area.hectares / HECTARE for area in measured.areas if area.zone == "common"]
    assert common == pytest.approx([*np.bincount(before.ravel()), *np.bincount(after.ravel())])
    gains = read_map(tmp_path / "out/change/2020_to_2021.tif")
    assert np.array_equal(gains[30:-40, 50:] == 2, (before != 0) & (after == 0))
    assert np.sum(gains != 255) == before.size


def test_shift_between_flights_is_measured_and_corrected(tmp_path):
    off = {"transform": Affine.translation(2, -1.5) @ north_up()}
    measured = compared(tmp_path, (AFTER, off), (AFTER, {}))
    shift = measured.results.changes[0].shift
    assert (shift.east_m, shift.north_m, shift.residual_m) == pytest.approx((2, -1.5, 0), abs=0.1)
    pairs = [(row.from_date, row.to_date) for row in measured.change[::9]]
    assert pairs == [("2020", "2021"), ("2021", "2022"), ("2020", "2022")]
    for pair, (one, other) in enumerate([(BEFORE, AFTER), (AFTER, AFTER), (BEFORE, AFTER)]):
        assert matrix(measured, pair) == pytest.approx(confusion_matrix(one.ravel(), other.ravel()))


@pytest.mark.parametrize("kind", ["an advancing front", "unrelated", "growth all round"])
def test_real_change_is_not_taken_for_a_shift(tmp_path, kind):
    rows, cols = np.indices((600, 700))
    maps = {
        "an advancing front": [(cols + rows // 3 > edge).astype(np.uint8) for edge in (400, 406)],
        "unrelated": [blobs((600, 700), seed) for seed in (1, 2)],
        "growth all round": [
            (np.hypot(rows % 90 - 45, cols % 90 - 45) > r).astype(np.uint8) for r in (20, 25)
        ],
    }[kind]
    paths = [write_tiff(tmp_path / f"{2020 + n}.tif", values) for n, values in enumerate(maps)]
    measured = greenup.measure(paths, tmp_path / "out", legend=LEGEND)
    assert matrix(measured) == pytest.approx(
        confusion_matrix(*(m.ravel() for m in maps), labels=range(3))
    )


def test_flights_in_other_systems_and_resolutions_show_the_same_change(tmp_path):
    bounds = rasterio.transform.array_bounds(600, 700, north_up())
    transform, width, height = calculate_default_transform(UTM, "EPSG:4326", 2100, 1800, *bounds)
    degrees = np.full((height, width), 255, np.uint8)
    reproject(
        AFTER,
        degrees,
        north_up(),
        src_crs=UTM,
        dst_transform=transform,
        dst_crs="EPSG:4326",
        dst_nodata=255,
    )
    measured = compared(tmp_path, (degrees, {"crs": "EPSG:4326", "transform": transform}))
    assert matrix(measured) == pytest.approx(
        confusion_matrix(BEFORE.ravel(), AFTER.ravel()), abs=100
    )


def test_maps_with_different_legends_are_not_compared(tmp_path, model):
    for year, name in ((2020, model), (2021, "greenness")):
        greenup.predict(
            name,
            write_tiff(tmp_path / f"{year}.tif", LEGEND.palette()[BEFORE[:99]]),
            tmp_path / "maps",
        )
    with pytest.raises(greenup.InputError, match="cannot be compared"):
        greenup.measure(tmp_path / "maps", tmp_path / "out")


def test_measuring_again_leaves_no_change_map_of_a_date_that_is_gone(tmp_path):
    maps = [
        write_tiff(tmp_path / f"{year}.tif", blobs((60, 80), year)) for year in (2023, 2024, 2025)
    ]
    greenup.measure(maps, tmp_path / "out", legend=LEGEND)
    greenup.measure(maps[1:], tmp_path / "out", legend=LEGEND, overwrite=True)
    assert [path.name for path in (tmp_path / "out/change").glob("*.tif")] == ["2024_to_2025.tif"]
