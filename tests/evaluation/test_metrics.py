import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import blobs
from scipy import ndimage
from sklearn import metrics

from greenup.evaluation.metrics import Scores, confusion
from greenup.evaluation.shape_scores import ShapeTally


@given(st.integers(0, 10_000), st.sampled_from([2, 5, 171, 254]))
def test_scores_match_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    truth = random.choice([*random.choice(classes, 4), 255], (2, 9, 13)).astype(np.uint8)
    guesses = random.choice(random.choice(classes, 3), truth.shape)
    predicted = np.where(
        (random.random(truth.shape) < 0.6) & (truth != 255), truth, guesses
    ).astype(np.uint8)
    counts = sum(confusion(*pair, classes) for pair in zip(truth, predicted, strict=True))
    scores = Scores.from_confusion(counts, [str(index) for index in range(classes)])

    pair = truth[truth != 255], predicted[truth != 255]
    macro = {"average": "macro", "zero_division": 0}
    assert scores.miou == pytest.approx(metrics.jaccard_score(*pair, **macro))
    assert scores.mean_precision == pytest.approx(metrics.precision_score(*pair, **macro))
    assert scores.mean_recall == pytest.approx(metrics.recall_score(*pair, **macro))
    assert scores.fnr == pytest.approx(1 - metrics.recall_score(*pair, **macro))
    assert scores.mean_f1 == pytest.approx(metrics.f1_score(*pair, **macro))
    assert scores.pixel_accuracy == pytest.approx(metrics.accuracy_score(*pair))
    assert scores.confusion == metrics.confusion_matrix(*pair, labels=range(classes)).tolist()
    by_class = [one.iou for one in scores.classes.values() if one]
    assert by_class == pytest.approx(metrics.jaccard_score(*pair, average=None, zero_division=0))


def test_class_absent_from_truth_and_prediction_is_left_out():
    perfect = np.array([[0, 2, 2]], np.uint8)
    scores = Scores.from_confusion(confusion(perfect, perfect, 3), "abc")
    assert (scores.miou, scores.classes["b"]) == (1, None)


def test_pixel_without_a_prediction_is_a_miss():
    counts = confusion(np.array([[0, 0]], np.uint8), np.array([[0, 255]], np.uint8), 2)
    assert Scores.from_confusion(counts, "ab").miou == 0.5


def test_boundary_iou_matches_its_definition():
    truth = blobs((120, 160), 1)
    predicted = np.roll(truth, (2, 3), (0, 1))
    tally = ShapeTally(3)
    tally.add(truth, predicted)

    def band(mask):  # 2% of the diagonal is 4 px
        return mask & ~ndimage.binary_erosion(mask, np.ones((3, 3)), iterations=4)

    bands = [(band(truth == k), band(predicted == k)) for k in range(3)]
    assert tally.boundary_ious() == pytest.approx([(a & b).sum() / (a | b).sum() for a, b in bands])


def test_objects_are_scored_by_size():
    truth = np.zeros((200, 300), np.uint8)
    truth[5:15, 5:15] = truth[5:15, 30:40] = truth[100:140, 100:140] = 1
    predicted = truth.copy()
    predicted[5:15, 5:15] = predicted[100:110, 100:140] = 0
    predicted[50:55, 200:210] = 1
    tally = ShapeTally(2)
    tally.add(truth, predicted)
    small, medium, _ = tally.size_scores().values()
    assert (small.objects, small.found, small.mean_recall, small.miou) == (2, 0.5, 0.5, 100 / 250)
    assert (medium.objects, medium.found, medium.miou) == (1, 1, 0.75)
