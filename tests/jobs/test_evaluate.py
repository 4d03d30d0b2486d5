import json

import numpy as np
import pytest
from making import LEGEND, blobs, files_in, read_map, write_image, write_labelled
from sklearn.metrics import confusion_matrix, jaccard_score

import greenup
from greenup.core.legend import Legend
from greenup.models.card import Model


@pytest.fixture
def unseen(tmp_path):
    return write_labelled(tmp_path / "unseen", (20, 21), (170, 290))


def test_scores_are_those_of_the_maps_that_predict_writes(cli, model, unseen, tmp_path):
    maps = greenup.predict(model, unseen / "images", tmp_path / "maps")
    predicted = np.ravel([read_map(mapped.path) for mapped in maps])
    truth = np.ravel([blobs((170, 290), seed) for seed in (20, 21)])
    for scored in (model, tmp_path / "maps"):
        scores = json.loads(cli("evaluate", scored, unseen, "--json")[1])
        assert scores["confusion"] == confusion_matrix(truth, predicted).tolist()
        assert scores["miou"] == pytest.approx(jaccard_score(truth, predicted, average="macro"))
        assert list(scores["classes"]) == LEGEND.names


def test_trained_images_are_scored_apart_even_as_copies(cli, model, unseen):
    alone = greenup.evaluate(model, unseen)
    trained = Model.open(model).split().train[0].name
    write_labelled(unseen / "copy", [int(trained[-5])])
    mixed = greenup.evaluate(model, unseen)
    assert (mixed.unseen, mixed.trained.images) == (alone.unseen, 1)
    assert "1 images that the model trained on" in cli("evaluate", model, unseen)[1]


def test_labels_in_another_order_are_matched_by_name(model, unseen):
    expected = greenup.evaluate(model, unseen).main.scores
    for seed in (20, 21):
        write_image(unseen / f"masks/{seed}.png", 2 - blobs((170, 290), seed))
    (unseen / "legend.toml").write_text(Legend(dict(reversed(LEGEND.classes.items()))).to_toml())
    assert greenup.evaluate(model, unseen).main.scores == expected


def test_whole_images_crops_and_figures(model, unseen, tmp_path):
    whole = greenup.evaluate(model, unseen, whole=True, figures=tmp_path / "figures")
    assert whole.miou > 0.8
    assert np.sum(whole.main.scores.confusion) == 2 * 170 * 290
    assert np.sum(greenup.evaluate(model, unseen, crop=200).main.scores.confusion) == 2 * 170 * 200
    assert files_in(tmp_path / "figures") == ["confusion.png", "examples.png"]


def test_other_tools_masks_are_told_apart_by_folder_and_none_may_be_missing(tmp_path):
    for site, seed in (("north", 1), ("south", 2)):
        write_labelled(tmp_path / "data" / site, [seed])
        for kind in ("images", "masks"):
            (tmp_path / f"data/{site}/{kind}/{seed}.png").rename(
                tmp_path / f"data/{site}/{kind}/a.png"
            )
    write_image(tmp_path / "theirs/north/a.png", blobs((120, 150), 1))
    with pytest.raises(greenup.InputError, match="south"):
        greenup.evaluate(tmp_path / "theirs", tmp_path / "data", legend=LEGEND)
    write_image(tmp_path / "theirs/south/a.png", LEGEND.palette()[blobs((120, 150), 2)])
    assert greenup.evaluate(tmp_path / "theirs", tmp_path / "data", legend=LEGEND).miou == 1
