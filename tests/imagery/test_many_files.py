import numpy as np
import pytest
import rasterio.shutil
from affine import Affine
from making import UTM, blobs, north_up, picture_of, write_image, write_tiff
from rasterio.crs import CRS

from greenup import InputError
from greenup.imagery.finding import find_imagery

RGB = picture_of(blobs((200, 300)))


def only(path):
    (source,) = find_imagery(path)
    with source.open() as scene:
        assert (scene.grid.transform, scene.grid.crs) == (north_up(), UTM)
        return scene.read(scene.grid.window)


def test_blocks_join_into_one_with_a_hole_where_one_is_missing(tmp_path):
    for top in (0, 100):
        for left in (0, 100, 200):
            if (top, left) != (100, 100):
                block = RGB[top : top + 100, left : left + 100].astype(np.uint16) * 257
                write_tiff(
                    tmp_path / f"ortho-{2000 + left}-{top}.tif",
                    block,
                    transform=north_up() @ Affine.translation(left, top),
                )
    pixels = only(tmp_path)
    assert np.argwhere(~pixels.valid)[[0, -1]].tolist() == [[100, 100], [199, 199]]
    assert np.array_equal(pixels.rgb[pixels.valid], RGB[pixels.valid])


def test_flights_in_one_folder_stay_apart(tmp_path):
    for name in ("spring", "autumn"):
        write_tiff(tmp_path / f"{name}.tif", RGB)
    assert len(find_imagery(tmp_path)) == 2


def test_a_file_for_each_band(tmp_path):
    for name, band in {"Red": 0, "Green": 1, "Blue": 2, "NIR": 1, "RedEdge": 0}.items():
        write_tiff(
            tmp_path / f"result_{name}.tif", RGB[..., band].astype(np.float32) / 255, nodata=-10000
        )
    pixels = only(tmp_path)
    assert np.array_equal(np.dstack([pixels.rgb, pixels.nir]), RGB[..., [0, 1, 2, 1]])


def test_world_file_with_a_prj_beside_it(tmp_path):
    (tmp_path / "ortho.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n4999999.75\n")
    (tmp_path / "ortho.prj").write_text(CRS.from_string(UTM).to_wkt(version="WKT1_ESRI"))
    assert np.array_equal(only(write_image(tmp_path / "ortho.png", RGB)).rgb, RGB)


def test_vrt_is_read_and_its_sources_are_not_read_twice(tmp_path):
    rasterio.shutil.copy(write_tiff(tmp_path / "part.tif", RGB), tmp_path / "all.vrt", driver="VRT")
    assert np.array_equal(only(tmp_path).rgb, RGB)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            '<VRTRasterBand><SimpleSource><SourceFilename relativeToVRT="1">a.vrt</SourceFilename></SimpleSource></VRTRasterBand>',
            "nested",
        ),
        ('<VRTRasterBand subClass="VRTDerivedRasterBand"/>', "computes its pixels"),
        ('<VRTRasterBand dataType="Byte"/>' * 3, "past the limit"),
    ],
    ids=range(3),
)
def test_vrt_past_the_limits_is_refused(tmp_path, body, cause):
    (tmp_path / "a.vrt").write_text(
        f'<VRTDataset rasterXSize="900000" rasterYSize="900000">{body}</VRTDataset>'
    )
    with pytest.raises(InputError, match=cause):
        find_imagery(tmp_path / "a.vrt")
