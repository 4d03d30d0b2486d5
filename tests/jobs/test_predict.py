import json
import shutil

import numpy as np
import pytest
import rasterio
from making import (
    LEGEND,
    REAL_DATA,
    TINY,
    UTM,
    blobs,
    files_in,
    needs_real_data,
    north_up,
    picture_of,
    read_map,
    write_image,
    write_tiff,
)
from PIL import Image
from scipy import ndimage

import greenup
from greenup.mapping.mapper import NetworkMapper
from greenup.mapping.tiling import Tiling

TRUTH = blobs((700, 610), 30)
RGB = picture_of(TRUTH)


def test_orthomosaic_becomes_a_styled_cog(model, tmp_path):
    alpha = np.where(np.add(*np.indices(TRUTH.shape)) < 200, 0, 255).astype(np.uint8)
    ortho = write_tiff(tmp_path / "矿区 2024.tif", np.dstack([RGB, alpha]), tiled=True)
    (mapped,) = greenup.predict(model, ortho, tmp_path / "maps")
    assert files_in(tmp_path / "maps") == ["矿区 2024.tif", "矿区 2024.tif.aux.xml"]
    with rasterio.open(mapped.path) as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (raster.crs, raster.transform, raster.nodata, raster.overviews(1)) == (
            UTM,
            north_up(),
            255,
            [2],
        )
        assert raster.colormap(1)[0] == (0x2E, 0x7D, 0x32, 255)
        assert json.loads(raster.tags()["GREENUP_LEGEND"]) == LEGEND.classes
        classes = raster.read(1)
    assert np.array_equal(classes == 255, alpha == 0)
    assert np.mean((classes == TRUTH)[alpha > 0]) > 0.9


def test_map_agrees_with_torch_in_float32(model, tmp_path):
    from greenup.imagery.sources import Source
    from greenup.models.card import Model
    from greenup.runtime.pytorch import TorchRuntime, load_segmenter

    ortho, card = write_tiff(tmp_path / "ortho.tif", RGB), Model.open(model).card
    greenup.predict(model, ortho, tmp_path / "map.tif")
    runtime = TorchRuntime(load_segmenter(card.network, 3, model / "weights.safetensors"))
    with Source(ortho).open() as scene:
        expected = NetworkMapper(card, runtime, Tiling(128, 16), None).classes(scene)
    assert np.mean(read_map(tmp_path / "map.tif") == expected) > 0.995


@pytest.mark.parametrize("shape", [(1, 1), (20, 45), (129, 300)])
def test_plain_image_of_any_size_becomes_a_palette_png(model, tmp_path, shape):
    image = write_image(tmp_path / "in.jpg", RGB[: shape[0], : shape[1]])
    (mapped,) = greenup.predict(model, image, tmp_path / "maps")
    with Image.open(mapped.path) as png:
        assert (png.format, png.mode, png.size) == ("PNG", "P", shape[::-1])
        assert png.getpalette()[:3] == [0x2E, 0x7D, 0x32]


def test_inputs_of_one_name_get_a_map_each(model, tmp_path):
    inputs = [
        write_tiff(tmp_path / f"{k}/odm_orthophoto.tif", picture_of(np.full((70, 90), k)))
        for k in (0, 1)
    ]
    greenup.predict(model, inputs, tmp_path / "maps")
    assert [np.median(read_map(tmp_path / f"maps/{k}/odm_orthophoto.tif")) for k in (0, 1)] == [
        0,
        1,
    ]


def test_model_of_georeferenced_imagery_maps_at_its_own_resolution(tmp_path):
    write_tiff(tmp_path / "data/images/a.tif", RGB)
    write_tiff(tmp_path / "data/masks/a.tif", TRUTH)
    trained = greenup.train(tmp_path / "data", tmp_path / "model", legend=LEGEND, recipe=TINY)
    fine = write_tiff(tmp_path / "fine.tif", RGB[:600, :400], transform=north_up(0.125))
    greenup.predict(trained.folder, fine, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert (raster.shape, raster.transform) == ((150, 100), north_up(0.5))
    evaluation = greenup.evaluate(trained.folder, tmp_path / "data")
    pixels = [np.sum(result.scores.confusion) for result in (evaluation.unseen, evaluation.trained)]
    assert (sum(pixels), pixels[0]) == (TRUTH.size, np.sum(trained.card.scores["confusion"]))


@pytest.mark.parametrize("name", ["cut.tif", "cut.jpg", "cut.png", "text.tif"])
def test_truncated_or_non_image_file_is_refused_with_nothing_written(cli, model, tmp_path, name):
    path = tmp_path / name
    write_tiff(
        path, np.tile(RGB, (3, 1, 1)), compress="deflate", mask=True
    ) if name == "cut.tif" else write_image(path, RGB)
    path.write_bytes(
        b"hello" if name == "text.tif" else path.read_bytes()[: path.stat().st_size * 2 // 3]
    )
    status, _, err = cli("predict", model, path, "--out", tmp_path / "maps")
    assert (status, err.count("\n")) == (2, 1)
    assert f"{name} is not an image, or is damaged" in err
    assert not (tmp_path / "maps").exists()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.onnx", None, "model.onnx is missing"),
        ("card.json", None, "card.json is missing"),
        ("model.onnx", b"\x08\x07 cut", "model.onnx is damaged"),
        ("card.json", b'{"format_version": 99}', "Upgrade greenup"),
    ],
)
def test_broken_model_is_refused(refused, model, tmp_path, file, content, cause):
    broken = shutil.copytree(model, tmp_path / "broken")
    (broken / file).write_bytes(content) if content else (broken / file).unlink()
    ortho = write_tiff(tmp_path / "ortho.tif", RGB)
    assert cause in refused("predict", broken, ortho, "--out", tmp_path / "maps", "--device", "cpu")
    assert not (tmp_path / "maps").exists()


def test_outputs_never_replace_an_input_and_replace_a_map_only_on_request(refused, model, tmp_path):
    ortho = write_tiff(tmp_path / "ortho.tif", RGB[:80])
    assert "one of the inputs" in refused("predict", model, ortho, "--out", tmp_path, "--overwrite")
    assert "cannot be written" in refused("predict", model, ortho, "--out", ortho / "maps")
    greenup.predict(model, ortho, tmp_path / "maps")
    assert "--overwrite" in refused("predict", model, ortho, "--out", tmp_path / "maps")
    assert greenup.predict(model, ortho, tmp_path / "maps", overwrite=True)[0].path.is_file()


@needs_real_data
def test_beach_collars_come_out_as_nodata(model, tmp_path):
    for mapped in greenup.predict(model, REAL_DATA / "beach-orthos", tmp_path):
        with rasterio.open(mapped.source) as raster:
            black = ~raster.read().any(axis=0)
        assert 0.2 < black.mean() < 0.56
        assert np.array_equal(read_map(mapped.path) != 255, ndimage.binary_fill_holes(~black))
