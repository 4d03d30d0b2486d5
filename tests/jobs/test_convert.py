import numpy as np
import pytest
import torch
import transformers
from making import TINY, blobs, picture_of, read_map, write_image
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

import greenup
from greenup.runtime.pytorch import load_segmenter


@pytest.fixture(scope="module")
def theirs():
    torch.manual_seed(0)
    config = transformers.SegformerConfig(id2label={0: "plants", 1: "soil", 2: "water"})
    network = transformers.SegformerForSemanticSegmentation(config).eval()
    for name, values in network.state_dict().items():  # leave no layer at a neutral value
        if values.is_floating_point():
            values += 0.05 * (
                torch.rand_like(values) if "var" in name else torch.randn_like(values)
            )
    return network.requires_grad_(False)


def their_logits(network, rgb):
    processor = transformers.SegformerImageProcessor(do_resize=False)
    return network(**processor(rgb, return_tensors="pt")).logits


@pytest.mark.parametrize("old_keys", [True, False])
def test_logits_match_transformers(theirs, tmp_path, old_keys):
    theirs.save_pretrained(tmp_path / "hf", save_original_format=old_keys)
    assert any(".block." in key for key in load_file(tmp_path / "hf/model.safetensors")) == old_keys
    model = greenup.convert(tmp_path / "hf", tmp_path / "model")
    ours = load_segmenter(model.card.network, 3, model.file("weights.safetensors")).requires_grad_(
        False
    )
    rgb = picture_of(blobs((97, 130)))
    torch.testing.assert_close(
        ours(torch.tensor(rgb)[None]), their_logits(theirs, rgb), rtol=0, atol=1e-5
    )
    eps = [
        {m.eps for m in net.modules() if isinstance(m, torch.nn.LayerNorm)}
        for net in (ours, theirs)
    ]
    assert eps == [{1e-5}, {1e-5}]
    assert model.card.legend.names == ["plants", "soil", "water"]
    assert "non-commercial" in model.card.initial_weights.licence


def test_map_of_one_tile_is_that_of_transformers(theirs, tmp_path):
    theirs.save_pretrained(tmp_path / "hf")
    processor = transformers.SegformerImageProcessor(image_mean=[0.5] * 3, image_std=[0.25] * 3)
    processor.save_pretrained(tmp_path / "hf")
    rgb = picture_of(blobs((512, 512)))
    model = greenup.convert(tmp_path / "hf", tmp_path / "model")
    greenup.predict(
        model.folder, write_image(tmp_path / "tile.png", rgb), tmp_path / "map.png", exact=True
    )
    logits = theirs(**processor(rgb, return_tensors="pt")).logits
    expected = F.interpolate(logits, (512, 512), mode="bilinear")[0].argmax(0).numpy()
    assert len(np.unique(expected)) > 1
    assert np.mean(read_map(tmp_path / "map.png") == expected) > 0.9999


def test_weights_start_the_encoder_from_an_imagenet_checkpoint(labelled, tmp_path):
    classifier = transformers.SegformerForImageClassification(transformers.SegformerConfig())
    classifier.save_pretrained(tmp_path / "hf")
    frozen = TINY.changed({"optimiser": {"encoder_rate": 0}})
    card = greenup.train(
        labelled, tmp_path / "m", recipe=frozen, encoder="mit-b0", weights=tmp_path / "hf", steps=1
    ).card
    ours = load_file(tmp_path / "m/weights.safetensors")[
        "network.encoder.stages.3.blocks.1.expand.weight"
    ]
    assert torch.equal(ours, classifier.segformer.stages[3].blocks[1].mlp.fc1.weight)
    assert card.initial_weights.origin == "hf"
    with pytest.raises(greenup.InputError, match="no decoder"):
        greenup.convert(tmp_path / "hf", tmp_path / "converted")


@pytest.mark.parametrize(("change", "cause"), [("drop", "lacks"), ("add", "unknown weight")])
def test_missing_or_unknown_key_is_an_error(theirs, tmp_path, change, cause):
    weights = {key: value.clone() for key, value in theirs.state_dict().items()}
    if change == "drop":
        del weights["segformer.stages.2.layer_norm.bias"]
    else:
        weights["segformer.stages.2.extra.bias"] = torch.zeros(1)
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(greenup.InputError, match=f"{cause}.*stages.2"):
        greenup.convert(tmp_path, tmp_path / "model")
    assert not (tmp_path / "model").exists()
