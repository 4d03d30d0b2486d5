import numpy as np
import pytest
from affine import Affine
from making import (
    LEGEND,
    REAL_DATA,
    blobs,
    needs_real_data,
    north_up,
    picture_of,
    write_image,
    write_tiff,
)

from greenup import InputError
from greenup.core.legend import Legend
from greenup.labels.colours import voc_palette
from greenup.labels.labelset import find_labelled

CLASSES = blobs((50, 70), size=15)
TRUTH = np.where(np.arange(70) < 5, np.uint8(255), CLASSES)
COLOURS = LEGEND.palette()
COLOURS[255] = 0x9B
SHUFFLED = np.array([3, 0, 1, *[2] * 253], np.uint8)


def truth_in(folder, legend=LEGEND):
    write_image(folder / "images/a.jpg", picture_of(CLASSES))
    (sample,) = find_labelled(folder).images
    return sample.truth(legend)


@pytest.mark.parametrize(
    ("values", "palette"),
    [
        (TRUTH, None),
        (TRUTH.astype(np.uint16), None),
        (np.dstack([TRUTH] * 3), None),
        (COLOURS[TRUTH], None),
        (np.dstack([COLOURS[CLASSES], np.where(TRUTH == 255, 0, 255).astype(np.uint8)]), None),
        (TRUTH, voc_palette()),
        (TRUTH, COLOURS),
        (TRUTH, np.random.default_rng(0).integers(0, 255, (256, 3))),
        (SHUFFLED[TRUTH], COLOURS[[1, 2, 255, 0]]),
    ],
    ids=["index", "16 bits", "equal channels", "colour", "clear", "VOC", "own", "any", "shuffled"],
)
def test_every_kind_of_mask_gives_the_same_ids(tmp_path, values, palette):
    write_image(tmp_path / "masks/a.png", values, palette)
    assert np.array_equal(truth_in(tmp_path), TRUTH)


@pytest.mark.parametrize("name", ["Masks/A.PNG", "labels/a_mask.png", "a_mask.png"])
def test_masks_are_paired_under_their_usual_names(tmp_path, name):
    write_image(tmp_path / name, TRUTH, format="PNG")
    assert np.array_equal(truth_in(tmp_path), TRUTH)


def test_binary_mask_is_read_through_the_legends_colours(tmp_path):
    write_image(tmp_path / "masks/a.png", (CLASSES == 1).astype(np.uint8) * 255)
    legend = Legend({"soil": "#FFFFFF", "rest": "#000000"})
    assert np.array_equal(truth_in(tmp_path, legend), CLASSES != 1)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("a.png", TRUTH[:40], "70 × 40 px, but its image is 70 × 50"),
        ("a.png", np.where(TRUTH == 1, np.uint8(9), TRUTH), "holds the values 9"),
        (
            "a.png",
            np.where(TRUTH[..., None] == 255, np.uint8([1, 2, 3]), COLOURS[TRUTH]),
            r"#010203 \(250 px",
        ),
        ("a.jpg", TRUTH, "is a JPEG"),
    ],
)
def test_faults_name_the_mask(tmp_path, name, values, cause):
    write_image(tmp_path / "masks" / name, values)
    with pytest.raises(InputError, match=f"masks.{name}.*{cause}"):
        truth_in(tmp_path)


def test_georeferenced_mask_may_cover_part_of_its_image_at_another_resolution(tmp_path):
    write_tiff(tmp_path / "images/a.tif", picture_of(CLASSES))
    fine = CLASSES[10:30, 20:60].repeat(2, 0).repeat(2, 1)
    write_tiff(
        tmp_path / "masks/a.tif",
        fine,
        transform=north_up() @ Affine.translation(20, 10) @ Affine.scale(0.5),
    )
    expected = np.full_like(CLASSES, 255)
    expected[10:30, 20:60] = CLASSES[10:30, 20:60]
    assert np.array_equal(find_labelled(tmp_path).images[0].truth(LEGEND), expected)


@needs_real_data
def test_dubai_has_its_published_class_shares():
    labelled = find_labelled(REAL_DATA / "dubai")
    counts = sum(
        np.bincount(s.truth(labelled.own_legend).ravel(), minlength=256) for s in labelled.images
    )
    assert 100 * counts[:5] / counts.sum() == pytest.approx([13.4, 52.8, 9.6, 10.4, 12.7], abs=0.06)
