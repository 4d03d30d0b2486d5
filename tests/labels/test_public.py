"""Each dataset as a small tree in its makers' layout."""

import numpy as np
import pytest
from making import write_image
from scipy.io import savemat

from greenup import InputError
from greenup.labels.colours import voc_palette
from greenup.labels.labelset import find_labelled

IMAGE = np.zeros((2, 3, 3), np.uint8)


def ids(*values):
    return np.array([values, values], np.uint8)


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_mat(path, fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, fields)


def summary(root):
    """Each image's side and the names of its three labels, by its path."""
    labelled = find_labelled(root)
    legend = labelled.legend(None)
    assert not labelled.skipped
    return len(legend), {
        sample.source.path.relative_to(root).as_posix(): (
            sample.side,
            *(legend.names[k] if k != 255 else None for k in sample.truth(legend)[0]),
        )
        for sample in labelled.images
    }


def test_aeroscapes(tmp_path):
    for name, listing in (("000001_001", "trn"), ("000002_001", "val")):
        write_image(tmp_path / f"aeroscapes/JPEGImages/{name}.jpg", IMAGE)
        write_image(tmp_path / f"aeroscapes/Visualizations/{name}.png", IMAGE)
        write_image(tmp_path / f"aeroscapes/SegmentationClass/{name}.png", ids(0, 9, 11))
        write_text(tmp_path / f"aeroscapes/ImageSets/{listing}.txt", f"{name}\r\n")
    classes = "background", "vegetation", "sky"
    assert summary(tmp_path) == (
        12,
        {
            "aeroscapes/JPEGImages/000001_001.jpg": ("train", *classes),
            "aeroscapes/JPEGImages/000002_001.jpg": ("validation", *classes),
        },
    )


@pytest.mark.parametrize("sbd", ["mat", "png"])
def test_voc_gains_sbd_but_not_its_own_validation_images(tmp_path, sbd):
    voc = tmp_path / "VOCdevkit/VOC2012"
    for name, listing in (("a", "train"), ("b", "val")):
        write_image(voc / f"SegmentationClass/{name}.png", ids(0, 20, 255), voc_palette())
        write_text(voc / f"ImageSets/Segmentation/{listing}.txt", name)
    for name in "abc":
        write_image(voc / f"JPEGImages/{name}.jpg", IMAGE)
        if sbd == "mat":
            fields = {"GTcls": {"CategoriesPresent": [15], "Segmentation": ids(15, 15, 0)}}
            write_mat(tmp_path / f"benchmark_RELEASE/dataset/cls/{name}.mat", fields)
        else:
            write_image(voc / f"SegmentationClassAug/{name}.png", ids(15, 15, 0))
    count, images = summary(tmp_path)
    assert count == 21
    assert list(images.values()) == [
        ("train", "background", "tvmonitor", None),
        ("validation", "background", "tvmonitor", None),
        ("train", "person", "person", "background"),
    ]


def test_cityscapes_matches_torchvisions_table_of_ids(tmp_path):
    from torchvision.datasets import Cityscapes

    for side in ("train", "val", "test"):
        write_image(
            tmp_path / f"one/leftImg8bit/{side}/ulm/ulm_{side}_leftImg8bit.png",
            np.zeros((1, 34, 3), np.uint8),
        )
        write_image(
            tmp_path / f"two/gtFine/{side}/ulm/ulm_{side}_gtFine_labelIds.png",
            np.arange(34, dtype=np.uint8)[None],
        )
        write_text(tmp_path / f"two/gtFine/{side}/ulm/ulm_{side}_gtFine_polygons.json", "{}")
    labelled = find_labelled(tmp_path)
    assert [sample.side for sample in labelled.images] == ["train", "validation"]
    (sample,) = labelled.for_scoring()
    assert sample.truth(labelled.legend(None))[0].tolist() == [
        c.train_id for c in Cityscapes.classes[:34]
    ]
    with sample.source.open() as scene:
        assert scene.read(scene.grid.window).valid.all()


def test_coco_stuff(tmp_path):
    names = np.array([f"thing {index}" for index in range(1, 183)], object)
    for side in ("train", "test"):
        write_image(tmp_path / f"images/{side}.jpg", IMAGE)
        write_mat(
            tmp_path / f"annotations/{side}.mat",
            {"S": ids(0, 13, 182).astype(float), "names": names},
        )
        write_text(tmp_path / f"imageLists/{side}.txt", side)
    labels = None, "thing 13", "thing 182"
    expected = {"images/train.jpg": ("train", *labels), "images/test.jpg": ("validation", *labels)}
    assert summary(tmp_path) == (171, expected)


def test_uavid_tells_repeated_names_apart(tmp_path):
    colours = np.array([[(0, 0, 0), (192, 0, 192), (64, 0, 128)]] * 2, np.uint8)
    for folder in ("uavid_train/seq1", "uavid_val/seq16"):
        write_image(tmp_path / f"{folder}/Images/000000.png", IMAGE)
        write_image(tmp_path / f"{folder}/Labels/000000.png", colours)
    labels = "clutter", "static car", "moving car"
    assert summary(tmp_path)[1] == {
        "uavid_train/seq1/Images/000000.png": ("train", *labels),
        "uavid_val/seq16/Images/000000.png": ("validation", *labels),
    }


def test_loveda_ignores_zero_and_a_missing_image_is_an_error(tmp_path):
    write_image(tmp_path / "Val/Rural/masks_png/7.png", ids(0, 1, 7))
    with pytest.raises(InputError, match=r"images_png.7\.png is missing"):
        summary(tmp_path)
    write_image(tmp_path / "Val/Rural/images_png/7.png", IMAGE)
    labels = "validation", None, "background", "agriculture"
    assert summary(tmp_path) == (7, {"Val/Rural/images_png/7.png": labels})
