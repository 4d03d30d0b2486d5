"""The built-in model: its decisions, its tiles, the file that ships, and real ground."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import torch
from making import (
    REAL_DATA,
    needs_real_data,
    north_up,
    read_map,
    write_criteria,
    write_geojson,
    write_image,
    write_tiff,
)

import greenup
from cover_model.sites import LABELS, POINTS, sites_for
from greenup.accuracy.answers import UNDECIDED, answer_id
from greenup.core.legend import legend_of
from greenup.geo.grid import Window
from greenup.imagery.scene import Picture, Pixels
from greenup.mapping.cover import CoverMapper
from greenup.mapping.tiling import Tiling
from greenup.models.card import COVER_FOLDER, ONNX, WEIGHTS, Model
from greenup.runtime.cover import BARE, DRY, LEGEND, UNSURE, VEGETATION, WATER, Doubt, classify
from greenup.runtime.openvino import OpenVinoRuntime
from greenup.runtime.pytorch import load_segmenter

DOUBT = Doubt(least=0.3, most=0.7)


def logits_of(*shares):
    return np.log(np.array(shares, np.float32) + 1e-9).reshape(6, 1, 1).repeat(9, 1).repeat(12, 2)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ((0.36, 0.38, 0.26, 0, 0, 0), DRY),  # sure of plants, though not of which
        ((0.6, 0, 0.4, 0, 0, 0), UNSURE),
        ((0.2, 0.2, 0.6, 0, 0, 0), UNSURE),
        ((0.28, 0, 0.24, 0.25, 0.23, 0), WATER),  # the likeliest class is not the likeliest kind
        ((0.1, 0, 0.2, 0, 0, 0.7), UNSURE),
    ],
)
def test_plants_or_not_is_decided_first(shares, expected):
    assert (classify(logits_of(*shares), DOUBT) == expected).all()


def test_rim_of_a_plant_is_rounded_and_not_doubted():
    logits = logits_of(0.05, 0, 0.95, 0, 0, 0)
    logits[:, :, :5] = logits_of(0.95, 0, 0.05, 0, 0, 0)[:, :, :5]
    logits[:, :, 5] = logits_of(0.55, 0, 0.45, 0, 0, 0)[:, :, 5]
    logits[:, :, 6] = logits_of(0.45, 0, 0.55, 0, 0, 0)[:, :, 6]
    assert classify(logits, DOUBT)[4].tolist() == [VEGETATION] * 6 + [BARE] * 6


class ByNeighbours:
    """A network that sees five pixels each way."""

    description = "a stand-in"

    def submit(self, tiles):
        for tile in tiles:
            logits = np.full((6, *tile.shape[:2]), -99, np.float32)
            logits[VEGETATION] = (
                cv2.blur(tile[..., 1].astype(np.float32), (11, 11), borderType=cv2.BORDER_REFLECT)
                - 127.5
            )
            logits[BARE] = 0
            yield logits


@pytest.mark.parametrize("window", [Window(0, 230, 0, 310), Window(70, 171, 101, 290)])
def test_tiles_leave_no_seams_and_any_part_comes_out_the_same(window):
    rgb = np.random.default_rng(0).integers(0, 256, (230, 310, 3), np.uint8)
    scene = Picture(Path("a.png"), Pixels(rgb, np.ones((230, 310), bool)))
    tiled = CoverMapper(ByNeighbours(), DOUBT, Tiling(64, 16)).classes(scene, window)
    assert np.array_equal(tiled, classify(next(ByNeighbours().submit([rgb])), DOUBT)[window.index])


def soil(shape, colour=(165, 140, 112)):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 14, shape), (0, 0), 0.8)
    return (colour + grain[..., None]).clip(1, 254).astype(np.uint8)


def with_tufts(rgb, side_px, every_px=23):
    rows, cols = np.indices(rgb.shape[:2])
    tufts = (rows % every_px < side_px) & (cols % every_px < side_px)
    return np.where(tufts[..., None], rgb * (0.42, 0.66, 0.42), rgb).astype(np.uint8), tufts


@pytest.mark.parametrize("side_px", [3, 6, 21])
def test_tufts_and_thin_gaps_keep_their_area(tmp_path, side_px):
    rgb, tufts = with_tufts(soil((300, 400)), side_px)
    (mapped,) = greenup.predict("cover", write_image(tmp_path / "a.png", rgb), tmp_path / "m.png")
    plants = read_map(mapped.path) <= DRY
    assert plants[tufts].mean() > 0.7
    assert plants[~tufts].mean() < (0.02 if side_px < 20 else 0.4)


@pytest.mark.parametrize(("pixel_m", "side_px"), [(0.02, 80), (0.05, 200), (0.6, 200)])
def test_only_fine_imagery_is_mapped_coarser(tmp_path, pixel_m, side_px):
    ortho = write_tiff(tmp_path / "2025.tif", soil((200, 200)), transform=north_up(pixel_m))
    predicted = greenup.predict("cover", ortho, tmp_path / "map.tif")[0].path
    surveyed = greenup.survey(ortho, tmp_path / "site").maps["2025"]
    assert read_map(predicted).shape == read_map(surveyed).shape == (side_px, side_px)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_near_infrared_finds_grey_plants_and_doubts_green_paint(tmp_path, dtype):
    rgb = soil((120, 180), (120, 118, 112))
    rgb[:, 120:] = soil((120, 60), (70, 125, 50))
    ndvi = np.repeat([0.5, 0.08, -0.2], 60)
    bands = np.dstack([rgb // 2, rgb[..., 0] // 2 * (1 + ndvi) / (1 - ndvi)]).clip(0, 255)
    bands = bands.astype(dtype) / np.float32(500) if dtype == "float32" else bands.astype(dtype)
    ortho = write_tiff(tmp_path / "a.tif", bands, descriptions=("red", "green", "blue", "nir"))
    classes = read_map(greenup.predict("cover", ortho, tmp_path / "map.tif")[0].path)
    assert (classes[:, :60] == VEGETATION).all()
    assert np.mean(classes[:, 60:120] <= DRY) < 0.05
    assert not (classes[:, 120:] <= DRY).any()


def test_coarser_flight_is_mapped_from_its_own_pixels(tmp_path):
    rgb = soil((150, 70))
    rgb[:, 30:] = soil((150, 40), (60, 110, 45))
    ortho = write_tiff(tmp_path / "a.tif", rgb, transform=north_up(0.9))
    own = read_map(greenup.predict("cover", ortho, tmp_path / "own.tif")[0].path)
    fine = greenup.predict("cover", ortho, tmp_path / "fine.tif", resolution=0.1)[0].path
    assert len(np.unique(own)) > 1
    assert np.array_equal(read_map(fine), own.repeat(9, 0).repeat(9, 1))


@pytest.mark.parametrize(("pixel_m", "resolution"), [(5, None), (0.1, 5)])
def test_pixels_of_metres_are_refused(tmp_path, pixel_m, resolution):
    ortho = write_tiff(tmp_path / "2025.tif", soil((200, 200)), transform=north_up(pixel_m))
    with pytest.raises(greenup.InputError, match="1 m or finer"):
        greenup.survey(ortho, tmp_path / "site", resolution=resolution)


def test_greyscale_is_unsure_and_not_bare(tmp_path):
    ortho = write_tiff(tmp_path / "a.tif", soil((90, 120))[..., [1, 1, 1]])
    assert (read_map(greenup.predict("cover", ortho, tmp_path / "map.tif")[0].path) == UNSURE).all()


def test_unnamed_band_of_heights_is_not_near_infrared(tmp_path):
    rgb = soil((90, 120))
    heights = np.broadcast_to(np.linspace(200, 240, 90)[:, None], (90, 120)).astype(np.uint8)
    plain, stacked = (
        read_map(greenup.predict("cover", write_tiff(tmp_path / name, bands), out)[0].path)
        for name, bands, out in (
            ("a.tif", rgb // 2, tmp_path / "a_map.tif"),
            ("b.tif", np.dstack([rgb // 2, heights]), tmp_path / "b_map.tif"),
        )
    )
    assert np.array_equal(plain, stacked)


def test_doubt_cannot_be_excluded_from_a_criterion(tmp_path):
    ortho = write_tiff(tmp_path / "2025.tif", soil((64, 80)), transform=north_up(0.1))
    rule = {"classes": ["vegetation"], "exclude": ["Unsure"], "at_least": 0.6}
    with pytest.raises(greenup.InputError, match="Remove it from 'exclude'"):
        greenup.survey(ortho, tmp_path / "site", criteria=write_criteria(tmp_path / "c.toml", rule))


def test_unsure_as_an_answer_is_cant_tell():
    assert answer_id("Unsure", LEGEND) == UNDECIDED
    assert answer_id("unsure", legend_of(["sure", "unsure"])) == 1


def test_pond_is_no_bare_patch(tmp_path):
    classes = np.full((100, 300), VEGETATION, np.uint8)
    classes[:, :100], classes[:50, 250:] = WATER, BARE
    classes[10:15, 10:15] = BARE  # a stone in the pond
    mapped = write_tiff(tmp_path / "2025.tif", classes, transform=north_up(0.1))
    greenup.measure(mapped, tmp_path / "out", legend=LEGEND)
    (flight,) = json.loads((tmp_path / "out/results.json").read_text("utf-8"))["flights"]
    assert flight["patches"][0]["count"] == 1


def test_inspect_knows_the_built_in_model():
    assert list(greenup.inspect("cover").models) == [COVER_FOLDER]


def test_a_model_of_the_users_own_named_cover_comes_first(model, tmp_path, monkeypatch):
    (tmp_path / "cover").symlink_to(model)
    ortho = write_tiff(tmp_path / "2025.tif", soil((64, 80)))
    greenup.survey(ortho, tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    assert greenup.predict("cover", ortho, "map.tif")[0].legend.names[0] == "plants"
    assert greenup.survey("site").areas[0].name == "vegetation"


def test_shipped_model_is_small_whole_and_credits_its_imagery():
    card = Model.open("cover").card
    assert sum(file.stat().st_size for file in COVER_FOLDER.iterdir()) <= 3_000_000
    credited = {line.partition(":")[0] for line in card.credits}
    assert credited == {site.name for use in ("training", "calibration") for site in sites_for(use)}
    tile = with_tufts(soil((96, 128)), 7)[0]
    with torch.no_grad():
        segmenter = load_segmenter(card.network, 6, COVER_FOLDER / WEIGHTS)
        expected = segmenter(torch.from_numpy(tile)[None])[0].numpy()
    found = next(OpenVinoRuntime(COVER_FOLDER / ONNX, (96, 128), exact=True).submit([tile]))
    assert np.abs(found - expected).max() < 0.02


def test_no_site_has_both_training_labels_and_scored_points():
    assert {file.stem for file in LABELS.iterdir()} == {site.name for site in sites_for("training")}
    scored = {site.name for use in ("calibration", "benchmark") for site in sites_for(use)}
    assert {file.stem for file in POINTS.iterdir()} == scored


@needs_real_data
def test_overgrown_gravel_pit_passes_by_default_and_its_lake_is_water(tmp_path):
    pit, zones = REAL_DATA / "gravel-pit", {}
    for name in ("woods", "meadow", "water"):
        features = json.loads((pit / f"parcels/{name}.geojson").read_text("utf-8"))["features"]
        outlines = [shapely.geometry.shape(one["geometry"]) for one in features]
        zones[name] = shapely.union_all(shapely.make_valid(outlines))
    rule = {"classes": ["vegetation", "dry vegetation"], "at_least": 0.7}
    measured = greenup.survey(
        pit / "gravel-pit_2025-11-06.tif",
        tmp_path / "pit",
        zones=write_geojson(tmp_path / "zones.geojson", zones, "EPSG:4326"),
        criteria=write_criteria(tmp_path / "criteria.toml", rule),
    )
    verdicts = {one.zone: one.verdict for one in measured.verdicts}
    assert verdicts == {"woods": "pass", "meadow": "pass", "water": "fail"}
    lake = {area.name: area.share for area in measured.areas if area.zone == "water"}
    assert lake["water"] > 0.7
