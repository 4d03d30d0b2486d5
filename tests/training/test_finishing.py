"""What is done to a network once it has trained: calibration, and the int8 check."""

import shutil

import numpy as np
import pytest
import torch
from making import LEGEND, TINY, blobs, picture_of, read_map

import greenup
from greenup.core.progress import SILENT
from greenup.labels.labelset import find_labelled
from greenup.models.card import Model
from greenup.runtime.pytorch import load_segmenter
from greenup.training import int8
from greenup.training.calibrate import calibrate
from greenup.training.dataset import prepare


@pytest.fixture
def dataset(labelled):
    return prepare(find_labelled(labelled).samples, None, LEGEND, TINY, SILENT)


def test_calibration_removes_a_lean_towards_one_class(model, dataset):
    segmenter = load_segmenter(Model.open(model).card.network, 3, model / "weights.safetensors")
    truth = blobs((400, 400), 50)

    def excess():
        with torch.no_grad():
            mapped = segmenter(torch.tensor(picture_of(truth))[None])[0].argmax(0)
        return (mapped == 2).float().mean() - np.mean(truth == 2)

    segmenter.network.decoder.classify.bias.data[2] += 2
    leaning = excess()
    calibrate(segmenter, dataset, trained_pixels=10**8)
    assert abs(excess()) < leaning / 2


@pytest.mark.parametrize(("weight_limit", "kept"), [(63, True), (0.4, False)])
def test_int8_is_used_only_if_it_maps_as_well(
    model, labelled, dataset, tmp_path, monkeypatch, weight_limit, kept
):
    for name, value in {
        "MIN_PIXELS": 0,
        "MIN_CHANNELS": 16,
        "WEIGHT_LIMIT": weight_limit,
        "MAX_MIOU_LOSS": 0.01,
    }.items():
        monkeypatch.setattr(int8, name, value)  # a limit under a half rounds every weight to 0
    copy = Model.open(shutil.copytree(model, tmp_path / "model"))
    check = int8.try_int8(copy.folder, copy.card, dataset)
    assert check.used == (copy.folder / "model.int8.onnx").exists() == kept
    (copy.folder / "card.json").write_text(
        copy.card.model_copy(update={"int8": check}).model_dump_json()
    )
    maps = [
        greenup.predict(
            copy.folder,
            labelled / "images/0.png",
            tmp_path / f"{exact}.png",
            exact=exact,
            device="cpu",
        )[0].path
        for exact in (False, True)
    ]
    assert [b"int8" in path.read_bytes() for path in maps] == [kept, False]
    assert np.mean(read_map(maps[0]) == read_map(maps[1])) > 0.98
