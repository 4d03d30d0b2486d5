import signal

import numpy as np
import pytest
import torch
from making import TINY, blobs, picture_of, read_map, write_tiff
from safetensors.torch import load_file

import greenup

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU here")


def test_gpu_maps_as_the_cpu_does(model, tmp_path):
    ortho = write_tiff(tmp_path / "ortho.tif", picture_of(blobs((700, 900), 4)))
    maps = {
        name: read_map(greenup.predict(model, ortho, tmp_path / f"{name}.tif", **options)[0].path)
        for name, options in {
            "cpu": {"device": "cpu", "exact": True},
            "half": {},
            "exact": {"exact": True},
        }.items()
    }
    assert np.mean(maps["half"] == maps["cpu"]) > 0.995
    assert np.mean(maps["exact"] == maps["cpu"]) > 0.9999


class InterruptOnce(greenup.Progress):
    def say(self, text):
        if text.startswith("Step 40:"):
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "network", [{"encoder": "mit-b0"}, {"name": "mfsnet", "encoder": "resnet18"}]
)
def test_gpu_training_learns_and_resumes_exactly(labelled, tmp_path, network):
    changes = {
        "optimiser": {"precision": "auto", "rate": 2e-3, "encoder_rate": 1e-3},
        "validation": {"rounds": 3},
    }
    options = {
        "recipe": TINY.changed({"network": network, "data": {"crop_px": 128}, **changes}),
        "steps": 120,
    }
    unbroken = greenup.train(labelled, tmp_path / "a", **options)
    assert not greenup.train(labelled, tmp_path / "b", progress=InterruptOnce(), **options).finished
    greenup.train(labelled, tmp_path / "b", resume=True, **options)
    assert unbroken.card.training["device"] == "cuda"
    assert unbroken.miou > 0.85
    torch.testing.assert_close(
        *(load_file(tmp_path / name / "weights.safetensors") for name in "ab"), rtol=0, atol=0
    )
