import numpy as np
import pytest
import torch
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from making import (
    LEGEND,
    LOOKS,
    TINY,
    blobs,
    north_up,
    picture_of,
    write_image,
    write_labelled,
    write_tiff,
)

from greenup import InputError
from greenup.core.progress import SILENT
from greenup.labels.labelset import find_labelled
from greenup.training.augment import random_crop
from greenup.training.dataset import prepare
from greenup.training.loss import loss_of
from greenup.training.recipe import Data
from greenup.training.sampler import Sampler


def dataset_of(folder, **changes):
    return prepare(find_labelled(folder).images, None, LEGEND, TINY.changed(changes), SILENT)


@given(st.integers(0, 10_000), st.sampled_from([(40, 300), (200, 170)]))
def test_labels_stay_on_their_pixels(seed, shape):
    truth = blobs(shape, seed, size=60)
    settings = Data(crop_px=96, zoom=(0.5, 2), distortion=0)
    rgb, labels = random_crop(
        LOOKS[truth].astype(np.uint8), truth, None, settings, np.random.default_rng(seed)
    )
    assert rgb.shape == (96, 96, 3)
    seen = np.abs(rgb[:, :, None] - LOOKS).sum(axis=-1).argmin(axis=-1)
    assert np.mean((seen == labels)[labels != 255]) > 0.93


def test_nodata_inside_a_crop_is_ignored(tmp_path):
    for seed in range(2):
        rgba = np.dstack([picture_of(blobs((64, 64), seed)), np.full((64, 64), 255, np.uint8)])
        rgba[20:40, 10:30] = (255, 0, 255, 0)
        write_image(tmp_path / f"images/{seed}.png", rgba)
        write_image(tmp_path / f"masks/{seed}.png", blobs((64, 64), seed))
    rgb, truth = Sampler(dataset_of(tmp_path), Data(crop_px=64, zoom=(1, 1), distortion=0), 0).crop(
        0
    )
    assert np.sum(truth == 255) == 400
    assert not (rgb == (255, 0, 255)).all(axis=-1).any()


def test_loss_matches_torch_and_is_zero_when_every_pixel_is_ignored():
    logits = torch.randn(2, 3, 4, 5, requires_grad=True)
    truth = torch.tensor([0, 1, 2, 255], dtype=torch.uint8)[torch.randint(4, (2, 16, 20))]
    full = torch.nn.functional.interpolate(logits, (16, 20), mode="bilinear")
    expected = torch.nn.functional.cross_entropy(full, truth.long(), ignore_index=255)
    torch.testing.assert_close(loss_of(logits, truth), expected)
    blocky = torch.nn.functional.interpolate(logits, (16, 20), mode="nearest")
    expected = torch.nn.functional.cross_entropy(blocky, truth.long(), ignore_index=255)
    torch.testing.assert_close(loss_of(logits, truth, coarse=True), expected)
    ignored = torch.full_like(truth, 255)
    loss = loss_of(logits, ignored) + loss_of(logits, ignored, dice=2, coarse=True)
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()


def test_rare_class_is_in_far_more_crops_than_its_area_would_give(tmp_path):
    for seed in range(3):
        truth = blobs((600, 600), seed, classes=2)
        truth[300:304, 100:104] = 2
        write_image(tmp_path / f"images/{seed}.png", picture_of(truth))
        write_image(tmp_path / f"masks/{seed}.png", truth)
    sampler = Sampler(dataset_of(tmp_path), Data(crop_px=64, balance=0.3), 0)
    assert np.mean([(sampler.crop(number)[1] == 2).any() for number in range(400)]) > 0.07


def test_epoch_shows_each_image_once_whether_or_not_the_set_fits_in_memory(labelled):
    settings, crops = Data(crop_px=160, zoom=(1, 1), sampling="epochs", flip=False, turn=False), []
    for cache_gb in (1, 1e-4):
        sampler = Sampler(dataset_of(labelled, data={"cache_gb": cache_gb}), settings, 0)
        crops.append([sampler.crop(number)[1].tobytes() for number in range(14)])
    assert crops[0] == crops[1]
    assert len(set(crops[0][:7])) == len(set(crops[0][7:])) == 7
    assert len(sampler.store._decoded.cache) == 1


def test_split_keeps_each_folder_on_one_side(tmp_path):
    for flight in range(4):
        write_labelled(tmp_path / f"flight {flight}", range(3 * flight, 3 * flight + 3))
    dataset = dataset_of(tmp_path, validation={"split": "folder", "share": 0.25})
    train, kept_out = (
        {p.image.source.path.parent for p in side} for side in (dataset.train, dataset.validation)
    )
    assert (len(train), len(kept_out), train & kept_out) == (3, 1, set())


def test_own_split_is_used_unless_the_recipe_asks_for_a_random_one(tmp_path):
    write_labelled(tmp_path / "train", range(5))
    write_labelled(tmp_path / "val", range(5, 10))
    assert {piece.image.side for piece in dataset_of(tmp_path).validation} == {"validation"}
    assert len(dataset_of(tmp_path, validation={"split": "random", "share": 0.2}).validation) == 2


def test_copy_of_a_validation_image_is_not_trained_on(tmp_path):
    write_labelled(tmp_path / "train", range(3))
    write_labelled(tmp_path / "val", [2])
    assert [piece.image.source.path.stem for piece in dataset_of(tmp_path).train] == ["0", "1"]


def test_two_flights_over_one_site_are_split_by_ground(tmp_path):
    for flight, west in enumerate((500_000, 500_020)):
        truth = blobs((640, 640), flight)
        write_tiff(
            tmp_path / f"images/{flight}.tif", picture_of(truth), transform=north_up(west=west)
        )
        write_tiff(tmp_path / f"masks/{flight}.tif", truth, transform=north_up(west=west))
    dataset = dataset_of(tmp_path)
    ground = np.zeros((2, 640, 680), bool)
    for side, pieces in enumerate((dataset.train, dataset.validation)):
        for piece in pieces:
            ground[side, :, 40 * int(piece.image.source.path.stem) :][piece.window.index] = True
    assert dataset.store.scale.resolution_m == 0.5
    assert ground[1].any()
    assert ground[0].mean() > 0.6
    assert not (ground[0] & ground[1]).any()


@pytest.mark.parametrize(
    "corners",
    [
        [(13 * flight, 9 * flight, 520) for flight in range(9)],
        [(32 * row, 32 * col, 64) for row in range(14) for col in range(14)],
    ],
    ids=["nine flights", "overlapping chips"],
)
def test_much_overlap_still_leaves_most_ground_to_train_on(tmp_path, corners):
    site = blobs((640, 640))
    for number, (top, left, side) in enumerate(corners):
        truth = site[top : top + side, left : left + side]
        place = north_up() @ Affine.translation(left, top)
        write_tiff(tmp_path / f"images/{number}.tif", picture_of(truth, number), transform=place)
        write_tiff(tmp_path / f"masks/{number}.tif", truth, transform=place)
    dataset = dataset_of(tmp_path)
    assert dataset.pixels(dataset.train).sum() > 0.7 * sum(side**2 for *_, side in corners)


def test_masks_of_only_0_and_255_need_a_mapping(tmp_path):
    for seed in range(2):
        write_image(tmp_path / f"images/{seed}.png", picture_of(blobs((64, 64), seed)))
        write_image(
            tmp_path / f"masks/{seed}.png", (blobs((64, 64), seed) > 0).astype(np.uint8) * 255
        )
    with pytest.raises(InputError, match="#FFFFFF"):
        dataset_of(tmp_path)
