import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import blobs, picture_of, write_image, write_tiff
from PIL import Image
from scipy import ndimage

from greenup import InputError
from greenup.geo.grid import Grid, Window
from greenup.imagery.collar import BLACK, find_collar
from greenup.imagery.resample import resampled
from greenup.imagery.sources import Source

RGB = picture_of(blobs((300, 420)))
ROWS, COLS = np.indices(RGB.shape[:2])
INSIDE = (ROWS + COLS > 120) & (ROWS - COLS < 200)
ALPHA = INSIDE.astype(np.uint8) * 255
NIR = RGB[..., 1] // 2 + RGB[..., 0] // 3


def collared(value, values=RGB):
    return np.where(INSIDE[..., None], values, np.array(value, values.dtype))


def read(path, **options):
    with Source(path, **options).open() as scene:
        return scene.read(scene.grid.window)


FORMS = {
    "alpha": (np.dstack([RGB, ALPHA]), {"photometric": "RGB", "alpha": "yes", "tiled": True}),
    "faint alpha beside nodata": (np.dstack([RGB, ALPHA // 2]), {"nodata": 7}),
    "mask": (RGB, {"mask": ALPHA}),
    "nodata": (collared(9), {"nodata": 9}),
    "black": (collared(0), {"compress": "lzw"}),
    "white beside unused nodata": (collared(255), {"nodata": 0, "bigtiff": "yes"}),
    "black and white": (np.where((ROWS + COLS < 40)[..., None], np.uint8(0), collared(255)), {}),
    "black under opaque alpha": (np.dstack([collared(0), ALPHA | 255]), {}),
    "int16": (collared(0).astype(np.int16), {}),
    "12 bits": (collared(0).astype(np.uint16) * 16, {}),
    "16 bits": (np.dstack([RGB, ALPHA]).astype(np.uint16) * 257, {}),
    "16 bits, white": (collared(255).astype(np.uint16) * 257, {}),
    "float alpha": (np.dstack([RGB, ALPHA]).astype(np.float32) / 255, {}),
    "float NaN": (collared(np.nan, RGB.astype(np.float32)), {}),
    "float nodata": (collared(-10000, RGB.astype(np.float32) / 255), {"nodata": -10000}),
    "named bands": (
        np.dstack([RGB[..., ::-1], NIR // 2, NIR, ALPHA]),
        {"descriptions": ("Blue", "Green", "Red (668 nm)", "Red edge", "NIR", None)},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_scene_reads_the_same(tmp_path, form):
    values, options = FORMS[form]
    pixels = read(write_tiff(tmp_path / "ortho.tif", values, **options))
    assert np.array_equal(pixels.valid, INSIDE)
    assert np.abs(pixels.rgb.astype(int) - RGB)[INSIDE].max() <= (form == "12 bits")


def test_jpeg_collar_is_found_despite_its_ringing(tmp_path):
    path = write_tiff(
        tmp_path / "o.tif", collared(0), compress="jpeg", photometric="ycbcr", tiled=True
    )
    assert np.mean(read(path).valid != INSIDE) < 0.01


def test_dark_lake_at_the_border_of_a_jpeg_is_not_collar(tmp_path):
    values = RGB.copy()
    values[:100, :150] = 4, 9, 8
    assert read(write_tiff(tmp_path / "o.tif", values, compress="jpeg", tiled=True)).valid.all()


def test_shadow_glare_and_surf_are_not_collar(tmp_path):
    values = collared(0)
    values[150:170, 200:220], values[200:220, 300:320], values[100:110, -10:] = 0, 255, 255
    assert np.array_equal(read(write_tiff(tmp_path / "ortho.tif", values)).valid, INSIDE)


def test_one_band_at_nodata_is_still_ground(tmp_path):
    values = RGB.copy()
    values[..., 2] = 0
    assert read(write_tiff(tmp_path / "ortho.tif", values, nodata=0)).valid.all()


def test_near_infrared_tagged_as_alpha_is_not_alpha(tmp_path):
    pixels = read(
        write_tiff(tmp_path / "o.tif", np.dstack([RGB, NIR]), photometric="RGB", alpha="yes")
    )
    assert np.array_equal(pixels.nir, NIR)


def test_unnamed_multispectral_bands_are_not_guessed(tmp_path):
    path = write_tiff(tmp_path / "ms.tif", np.dstack([RGB[..., ::-1], NIR // 2, NIR]))
    with pytest.raises(InputError, match=r"ms\.tif.*--bands"):
        read(path)
    pixels = read(path, bands=(3, 2, 1, 5))
    assert np.array_equal(np.dstack([pixels.rgb, pixels.nir]), np.dstack([RGB, NIR]))


def test_white_sky_in_a_plain_image_is_picture_and_a_black_corner_is_not(tmp_path):
    assert read(write_image(tmp_path / "sky.png", collared(255))).valid.all()
    assert np.array_equal(read(write_image(tmp_path / "cut.png", collared(0))).valid, INSIDE)


def test_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = write_image(tmp_path / "photo.JPG", np.rot90(RGB), exif=exif, quality=98, subsampling=0)
    assert Source(path).grid.shape == RGB.shape[:2]
    assert np.abs(read(path).rgb.astype(int) - RGB).mean() < 4


@given(st.integers(0, 10_000), st.integers(1, 9))
def test_collar_is_what_a_flood_fill_from_the_border_reaches(seed, strip_rows):
    black = np.random.default_rng(seed).random((17, 23)) < 0.55
    strips = [
        BLACK * black[top : top + strip_rows].astype(np.uint8) for top in range(0, 17, strip_rows)
    ]
    collar, expected = find_collar(strips, Grid(17, 23)), ndimage.binary_fill_holes(~black)
    for window in (Window(0, 17, 0, 23), Window(3, 11, 5, 19)):
        assert np.array_equal(~collar.inside(window), expected[window.index])


@pytest.mark.parametrize("shape", [(97, 131), (640, 901)])
def test_resampling_by_window_equals_resampling_whole(tmp_path, shape):
    expected = np.asarray(Image.fromarray(RGB).resize(shape[::-1], Image.Resampling.BILINEAR))
    with Source(write_tiff(tmp_path / "ortho.tif", RGB)).open() as scene:
        view = resampled(scene, scene.grid.resized(*shape))
        for window in view.grid.window.blocks(40, 70):
            assert np.abs(view.read(window).rgb.astype(int) - expected[window.index]).max() <= 1
