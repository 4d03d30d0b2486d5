import cv2
import numpy as np
import pytest
import timm
import torch
from making import LEGEND, TINY, picture_of, write_tiff
from safetensors.torch import save_file
from shapely import Point, box
from sklearn.linear_model import Ridge

from greenup import InputError
from greenup.core.legend import NODATA
from greenup.core.progress import SILENT
from greenup.jobs.train import read_dataset
from greenup.labels.labelled import IGNORE
from greenup.labels.labelset import find_labelled
from greenup.networks.segmenter import DEVIATION, MEAN
from greenup.runtime.openvino import OpenVinoRuntime
from greenup.studio.painting.classifier import PENALTY, Classifier, ridge, with_waves
from greenup.studio.painting.features import TileFeatures
from greenup.studio.painting.live import LiveMap
from greenup.studio.painting.pseudo_labels import write_pseudo_labels
from greenup.studio.painting.vit import export_patches


def dab_each_class(flight, truth):
    for index, name in enumerate(LEGEND.names):
        depth = cv2.distanceTransform(np.pad(truth == index, 1).astype(np.uint8), cv2.DIST_L2, 3)
        row, col = np.unravel_index(depth.argmax(), depth.shape)
        flight.strokes.add(name, Point(col, row).buffer(8))


def whole_map(live, imagery):
    classes = np.empty(imagery.grid.shape, np.uint8)
    for tile in imagery.tiles():
        classes[tile.index] = live.classes(imagery, tile)[0]
    return classes


def test_one_dab_a_class_maps_this_flight_and_the_other(workspace, truth):
    live = LiveMap(workspace.class_list, None)
    assert (
        live.classes(workspace.flights[0].imagery, workspace.flights[0].imagery.tile(0, 0)) is None
    )
    dab_each_class(workspace.flights[0], truth)
    for flight in workspace.flights:
        assert (whole_map(live, flight.imagery) == truth).mean() > 0.93


def test_erasing_a_class_unlearns_it_and_undoing_that_restores_the_map(workspace, truth):
    flight, live = workspace.flights[0], LiveMap(workspace.class_list, None)
    dab_each_class(flight, truth)
    before = whole_map(live, flight.imagery)
    (water,) = flight.imagery.to_pixels(
        [flight.strokes.now().strokes[2].shape], flight.imagery.grid.crs
    )

    key = flight.strokes.add(IGNORE, water.buffer(2))
    assert set(np.unique(whole_map(live, flight.imagery))) == {0, 1}
    flight.strokes.remove(key)
    np.testing.assert_array_equal(whole_map(live, flight.imagery), before)


def test_ridge_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    inputs, targets, importance = (random.random(s, np.float32) for s in ((90, 7), (90, 3), 90))
    oracle = Ridge(PENALTY).fit(inputs, targets, importance)

    weights, bias = ridge(inputs, targets, importance)

    np.testing.assert_allclose(inputs @ weights + bias, oracle.predict(inputs), atol=1e-4)


def test_a_class_whose_colour_lies_between_two_others_is_found(tmp_path, reopen):
    stripes = np.repeat([[0, 1, 2]], 200, axis=1).repeat(200, axis=0)
    grey = 60 + 60 * stripes + np.random.default_rng(0).integers(-9, 10, stripes.shape)
    workspace = reopen(write_tiff(tmp_path / "grey.tif", np.dstack([grey.astype(np.uint8)] * 3)))
    dab_each_class(workspace.flights[0], stripes)

    found = whole_map(LiveMap(workspace.class_list, None), workspace.flights[0].imagery)

    assert (found == stripes).mean() > 0.95


def test_a_pixel_is_scored_from_the_features_that_it_would_teach_with():
    random = np.random.default_rng(0)
    levels = [random.random(shape, np.float32) for shape in ((72, 72, 3), (18, 18, 5))]
    weights = [random.random((level.shape[2], 2), np.float32) for level in with_waves(levels)]
    weights[1] *= 0  # the waves are not linear in the features
    fitted = Classifier(np.array([0, 1], np.uint8), weights, np.zeros(2, np.float32))
    features, rows, cols = (
        TileFeatures(levels, np.ones((200, 256), bool)),
        *random.integers(200, size=(2, 99)),
    )

    expected = sum(
        one @ w for one, w in zip(with_waves(features.at(rows, cols)), weights, strict=True)
    )

    # Scores are enlarged in two steps, which rounds off the corners between patches.
    assert np.abs(fitted.scores(features)[rows, cols] - expected).mean() < 0.015


def test_least_sure_is_ground_that_looks_half_way_between_classes(tmp_path, reopen):
    halves = np.repeat([[0, 1]], 300, axis=1).repeat(400, axis=0)
    rgb = picture_of(halves)
    rgb[300:380, 80:160] = rgb[300:380, 80:160] // 2 + rgb[300:380, 400:480] // 2
    workspace = reopen(write_tiff(tmp_path / "flight.tif", rgb))
    flight, live = workspace.flights[0], LiveMap(workspace.class_list, None)
    flight.strokes.add("plants", box(20, 20, 60, 60))
    with pytest.raises(InputError, match="fewer than two classes"):
        live.least_sure(flight.imagery)
    flight.strokes.add("soil", box(520, 20, 560, 60))

    first, second = (Point(live.least_sure(flight.imagery)) for _ in range(2))

    assert box(80, 300, 160, 380).contains(first)
    assert first.distance(second) > 50


def test_lessons_hold_the_strokes_and_the_surer_pixels(workspace, truth, tmp_path):
    flight = workspace.flights[0]
    dab_each_class(flight, truth)
    row, col = np.argwhere(truth[:256, :256] != 2)[0]
    flight.strokes.add("water", box(col, row, col + 1, row + 1))  # against all appearances
    live = LiveMap(workspace.class_list, None)

    write_pseudo_labels(live, tmp_path / "pseudo-labels", SILENT)

    samples = find_labelled(tmp_path / "pseudo-labels/train").images
    masks = [sample.truth(LEGEND) for sample in samples]
    wanted = [truth[flight.imagery.grid.window_over(s.source.grid).index] for s in samples]
    taught, right = (np.concatenate([a.ravel() for a in arrays]) for arrays in (masks, wanted))
    assert masks[0][row, col] == 2
    assert 0.5 < (taught != NODATA).mean() < 0.95
    assert (taught == right)[taught != NODATA].mean() > (
        whole_map(live, flight.imagery) == truth
    ).mean()


def test_a_small_site_flown_many_times_is_taught_whole(tmp_path, truth, reopen):
    rgb = picture_of(truth)
    workspace = reopen(
        *(write_tiff(tmp_path / f"{2010 + n}.tif", rgb + np.uint8(n)) for n in range(9))
    )
    dab_each_class(workspace.flights[0], truth)
    write_pseudo_labels(LiveMap(workspace.class_list, None), tmp_path / "pseudo-labels", SILENT)

    dataset = read_dataset(tmp_path / "pseudo-labels", None, None, (), None, TINY, SILENT)

    assert sum(map(dataset.store.pixels, dataset.train)) == 9 * truth.size
    assert dataset.validation


def test_the_exported_encoder_gives_a_blocks_patches(tmp_path):
    torch.manual_seed(0)
    name = "test_vit.r160_in1k"
    body = timm.create_model(name).eval()
    save_file(body.state_dict(), tmp_path / "weights.safetensors")
    rgb = np.random.default_rng(0).integers(256, size=(160, 160, 3), dtype=np.uint8)
    images = torch.from_numpy((rgb / 255 - MEAN) / DEVIATION).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        tokens = body.norm(body.blocks[:2](body._pos_embed(body.patch_embed(images))))

    (tmp_path / "vit.onnx").write_bytes(
        export_patches(name, tmp_path / "weights.safetensors", 2, 160)
    )

    found = next(OpenVinoRuntime(tmp_path / "vit.onnx", (160, 160), exact=True).submit([rgb]))
    np.testing.assert_allclose(found.reshape(len(found), -1).T, tokens[0, 1:], atol=1e-3)
