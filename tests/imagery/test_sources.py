import os
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from affine import Affine
from making import UTM, blobs, north_up, picture_of, write_image, write_tiff
from PIL import ExifTags, Image
from rasterio.crs import CRS

import greenup
from greenup.imagery.finding import source_at
from greenup.imagery.sources import Source

RGB = picture_of(blobs((200, 300)))
TWELVE_BITS = RGB.astype(np.uint16) * 16


def one_file(folder, values):
    return write_tiff(folder / "ortho.tif", values)


def blocks(folder, values):
    for left in range(0, 300, 30):
        transform = north_up() @ Affine.translation(left, 0)
        write_tiff(folder / f"{left}.tif", values[:, left : left + 30], transform=transform)
    return folder


def band_files(folder, values):
    for band, name in enumerate(("red", "green", "blue")):
        write_tiff(folder / f"result_{name}.tif", values[..., band])
    return folder


@pytest.mark.parametrize("write", [one_file, blocks, band_files])
def test_a_roof_and_a_glint_leave_the_scale_and_a_given_one_wins(tmp_path, write):
    values = TWELVE_BITS.copy()
    values[50:82, :30], values[100:110, 200:210] = (4300, 4280, 4200), (65535, 65000, 60000)
    source = source_at(write(tmp_path, values))
    given = replace(source, full_scale=8160)
    assert (source.dtype, source.guessed_scale, given.guessed_scale) == ("uint16", 4095, 4095)
    with given.open() as scene:
        rgb = scene.read(scene.grid.window).rgb
    assert np.abs(rgb[120:] - RGB[120:] / 2).max() <= 0.5
    assert source.reading == replace(source, full_scale=4095.0).reading != given.reading


@pytest.mark.parametrize("scale", [255, 4095, 10000, 65535])
def test_scale_is_the_one_that_the_values_were_written_on(tmp_path, scale):
    values = (RGB * (scale / 255)).astype(np.uint16)
    assert Source(one_file(tmp_path, values)).guessed_scale == scale


def test_eight_bits_and_photos_have_no_scale_to_guess_or_give(tmp_path):
    for path in (one_file(tmp_path, RGB), write_image(tmp_path / "photo.png", RGB)):
        source = Source(path, full_scale=4095)
        assert (source.dtype, source.guessed_scale) == ("uint8", None)
        assert source.reading == Source(path).reading


@pytest.mark.parametrize(
    ("taken", "date"),
    [
        ("2023:11:05 23:59:01", "2023-11-05"),
        ("0000:00:00 00:00:00", "2024"),
        ("1970:01:01 00:00:09", "2024"),
    ],
)
def test_photo_is_dated_by_its_camera_or_else_by_its_path(tmp_path, taken, date):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2025:01:02 03:04:05"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    assert Source(write_image(tmp_path / "2024/DJI_2019.JPG", RGB, exif=exif)).date == date


def with_world_file(folder, west=500_000.25, crs=UTM):
    (folder / "ortho.tfw").write_text(f"0.5\n0\n0\n-0.5\n{west}\n4999999.75\n")
    (folder / "ortho.prj").write_text(CRS.from_string(crs).to_wkt(version="WKT1_ESRI"))


def with_nodata(folder):
    bands = (
        f'<PAMRasterBand band="{band}"><NoDataValue>9</NoDataValue></PAMRasterBand>'
        for band in (1, 2, 3)
    )
    (folder / "ortho.tif.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")


def with_mask(folder):
    with rasterio.open(
        write_tiff(folder / "ortho.tif.msk", (RGB[..., 0] > 99) * np.uint8(255)), "r+"
    ) as mask:
        mask.update_tags(**{f"INTERNAL_MASK_FLAGS_{band}": 2 for band in (1, 2, 3)})


def with_statistics_and_overviews(folder):
    image = folder / "ortho.tif"
    status = image.stat()
    with rasterio.open(image) as raster:
        raster.stats()
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(image, "r+") as raster:
        raster.build_overviews([2])
    # QGIS opens the image read-only, which rasterio cannot do to build overviews.
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (folder / "ortho.tif.aux.xml").exists()
    assert (folder / "ortho.tif.ovr").exists()


@pytest.mark.parametrize(
    ("edit", "is_current"),
    [
        (lambda folder: with_world_file(folder, west=500_003.25), False),
        (lambda folder: with_world_file(folder, crs="EPSG:32634"), False),
        (with_nodata, False),
        (with_mask, False),
        (with_world_file, True),
        (with_statistics_and_overviews, True),
    ],
    ids=["world file", "prj", "nodata", "mask", "saved again", "statistics and overviews"],
)
def test_map_is_current_until_its_image_is_read_otherwise(tmp_path, edit, is_current):
    image = write_tiff(tmp_path / "ortho.tif", RGB, crs=None)
    with_world_file(tmp_path)
    greenup.predict("greenness", image, tmp_path / "maps")
    edit(tmp_path)
    both = [image, write_tiff(tmp_path / "next.tif", RGB)]
    if is_current:
        assert len(greenup.predict("greenness", both, tmp_path / "maps")) == 2
    else:
        with pytest.raises(greenup.InputError, match="--overwrite"):
            greenup.predict("greenness", both, tmp_path / "maps")
