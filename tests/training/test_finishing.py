"""What is done to a network once it has trained: calibration, and replacing an earlier model."""

import json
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
from greenup.training.calibrate import calibrate
from greenup.training.dataset import prepare


@pytest.fixture
def dataset(labelled):
    return prepare(find_labelled(labelled).images, None, LEGEND, TINY, SILENT)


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


def test_a_stored_int8_copy_is_ignored_and_goes_with_its_model(model, labelled, tmp_path):
    old = shutil.copytree(model, tmp_path / "old")
    card = json.loads((old / "card.json").read_text())
    card["int8"] = {"miou_loss": 0.001, "agreement": 0.995, "used": True}
    (old / "card.json").write_text(json.dumps(card))
    (old / "model.int8.onnx").write_bytes(b"reading this would fail")

    image = labelled / "images/0.png"
    (expected,) = greenup.predict(model, image, tmp_path / "new.png", device="cpu")
    (found,) = greenup.predict(old, image, tmp_path / "old.png", device="cpu")
    assert np.array_equal(read_map(found.path), read_map(expected.path))

    greenup.train(labelled, old, recipe=TINY, steps=1, device="cpu", overwrite=True)
    assert not (old / "model.int8.onnx").exists()
