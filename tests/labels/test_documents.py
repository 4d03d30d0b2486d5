import base64
import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from making import (
    LEGEND,
    REAL_DATA,
    TINY,
    blobs,
    needs_real_data,
    picture_of,
    pixel_box,
    read_map,
    write_geojson,
    write_image,
    write_labelled,
    write_tiff,
)
from PIL import Image
from pycocotools import mask as coco

import greenup
from greenup.core.legend import legend_of
from greenup.geo.grid import Grid
from greenup.labels.coco import from_runs, run_lengths
from greenup.labels.labelset import find_labelled

RGB = picture_of(blobs((60, 80)))


def labelme(path, shapes, encoding="utf-8", **fields):
    shapes = [
        {"label": label, "shape_type": kind, "points": points, **(more[0] if more else {})}
        for label, kind, points, *more in shapes
    ]
    data = {
        "shapes": shapes,
        "imagePath": f"{path.stem}.png",
        "imageData": None,
        "imageHeight": 60,
        "imageWidth": 80,
    }
    path.write_text(json.dumps(data | fields, ensure_ascii=False), encoding)
    return path


def names_in(data, legend=None):
    labelled = find_labelled(data)
    legend = labelled.legend(legend)
    return np.array([*legend.names, *[""] * (256 - len(legend))])[labelled.images[0].truth(legend)]


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def test_every_shape_is_painted_in_order(tmp_path):
    write_image(tmp_path / "a.png", RGB)
    diagonal = encoded(write_image(tmp_path / ".box.png", np.eye(4, dtype=np.uint8)))
    shapes = [
        ("box", "rectangle", [[20, 15], [5, 5]]),
        ("_background_", "rectangle", [[5, 5], [7, 5], [7, 7], [5, 7]]),
        ("__ignore__", None, [[18, 13], [20, 13], [20, 15], [18, 15]]),
        ("disc", "circle", [[50, 15], [58, 15]]),
        ("dot", "point", [[70, 40]]),
        ("track", "linestrip", [[-10, 40], [30, 40]]),
        ("turned", "rotation", [[45, 40], [50, 45], [45, 50], [40, 45]]),
        ("mask", "mask", [[78, 58], [81, 61]], {"mask": diagonal}),
        ("box", "polygon", [[1, 1], [9, 9]]),
        ("box", "cuboid", [[1, 1]] * 8),
    ]
    names = names_in(labelme(tmp_path / "a.json", shapes))
    counts = dict(zip(*np.unique(names, return_counts=True), strict=True))
    assert (counts["box"], counts[""], counts["track"], counts["turned"], counts["mask"]) == (
        16 * 11 - 18,
        9,
        310,
        61,
        2,
    )
    assert (counts["disc"], counts["dot"]) == pytest.approx(
        (np.pi * 8.5**2, np.pi * 5.5**2), rel=0.05
    )
    assert len(find_labelled(tmp_path).skipped) == 2


@pytest.mark.parametrize("form", ["embedded", "Windows path", "renamed", "GBK", "turned by EXIF"])
def test_image_is_found_however_labelme_saved_it(tmp_path, form):
    image, fields = write_image(tmp_path / "图片/a.png", RGB), {"imagePath": "图片\\a.png"}
    if form == "embedded":
        fields = {"imageData": encoded(image)}
        image.unlink()
    elif form == "renamed":
        image.rename(tmp_path / "a.PNG")
        fields = {"imagePath": "D:\\old\\gone.png"}
    elif form == "turned by EXIF":
        exif = Image.Exif()
        exif[0x0112] = 6
        write_image(image, np.rot90(RGB), exif=exif)
    labelme(
        tmp_path / "a.json",
        [("植被", "rectangle", [[0, 0], [9, 4]])],
        "gbk" if form == "GBK" else "utf-8-sig",
        **fields,
    )
    with find_labelled(tmp_path).images[0].source.open() as scene:
        assert np.array_equal(scene.read(scene.grid.window).rgb, RGB)
    assert np.sum(names_in(tmp_path) == "植被") == 50


def test_legend_without_background_ignores_the_unpainted_and_refuses_the_unknown(tmp_path):
    write_image(tmp_path / "a.png", RGB)
    path = labelme(tmp_path / "a.json", [("Soil", "rectangle", [[0, 0], [9, 4]])])
    assert set(names_in(path, LEGEND).ravel()) == {"soil", ""}
    with pytest.raises(greenup.InputError, match=r"a\.json uses the class 'Soil'"):
        names_in(path, legend_of(["rock"]))


@given(st.integers(0, 10_000))
def test_run_lengths_decode_as_pycocotools_encodes(seed):
    mask = blobs((70, 53), seed, size=3 + seed % 60) == 0
    runs = coco.encode(np.asfortranarray(mask))
    assert np.array_equal(
        from_runs({**runs, "counts": runs["counts"].decode()}, Grid(70, 53))[1], mask
    )


@given(st.text(st.characters(min_codepoint=40, max_codepoint=120), max_size=60))
def test_any_text_is_run_lengths_or_a_value_error(text):
    try:
        assert len(run_lengths(text)) <= len(text)
    except ValueError as error:
        assert "run lengths" in str(error)  # noqa: PT017


def write_coco(folder, annotations):
    write_image(folder / "a.rf.1.png", RGB)
    categories = [
        {"id": 0, "name": "all", "supercategory": "none"},
        *({"id": i, "name": n, "supercategory": "all"} for i, n in ((3, "soil"), (9, "water"))),
    ]
    images = [{"id": 0, "file_name": "a.rf.1.png", "height": 60, "width": 80}]
    annotations = [
        {"image_id": 0, "category_id": i, "segmentation": s, "iscrowd": int(isinstance(s, dict))}
        for i, s in annotations
    ]
    (folder / "_annotations.coco.json").write_text(
        json.dumps({"images": images, "categories": categories, "annotations": annotations})
    )
    return folder


def test_coco_paints_the_largest_first_and_keeps_crowds(tmp_path):
    polygon = [[4.2, 3.1, 70.5, 9.7, 60.3, 55.2, 9.9, 40.6]]
    names = names_in(
        write_coco(
            tmp_path, [(9, {"size": [60, 80], "counts": [1220, 5, 3575]}), (3, polygon), (3, [])]
        )
    )
    assert find_labelled(tmp_path).legend(None).names == ["background", "soil", "water"]
    assert np.argwhere(names == "water").tolist() == [[row, 20] for row in range(20, 25)]
    assert (
        np.mean((names != "background") != coco.decode(coco.frPyObjects(polygon, 60, 80))[..., 0])
        < 0.005
    )


@pytest.mark.parametrize(
    "runs",
    [{"size": [60, 80], "counts": [10**15, 5]}, {"size": [10**6, 10**6], "counts": [10**12]}],
)
def test_run_lengths_that_would_fill_memory_are_refused(tmp_path, runs):
    with pytest.raises(greenup.InputError, match="do not fill an image"):
        names_in(write_coco(tmp_path, [(3, runs)]))


def test_polygons_label_only_the_ground_under_them(tmp_path):
    write_tiff(tmp_path / "ortho.tif", RGB)
    write_geojson(tmp_path / "zones.geojson", {"Dump": pixel_box(0, 60, 0, 80)})
    shapes = {"water": pixel_box(20, 30, 20, 30), "soil": pixel_box(10, 50, 10.4, 40.6)}
    write_geojson(tmp_path / "drawn.geojson", shapes, field="Class")
    expected = np.full((60, 80), "", "U9")
    expected[10:50, 10:41], expected[20:30, 20:30] = "soil", "water"
    for data in (
        tmp_path,
        tmp_path / "drawn.geojson",
        [tmp_path / "ortho.tif", tmp_path / "drawn.geojson"],
    ):
        assert np.array_equal(names_in(data), expected)
    write_tiff(tmp_path / "later.tif", RGB)
    with pytest.raises(greenup.InputError, match="one flight only"):
        names_in(tmp_path)


def test_sparse_polygons_on_a_large_mosaic_train_with_other_sources(tmp_path):
    write_tiff(tmp_path / "site/ortho.tif", picture_of(blobs((2200, 2600))), tiled=True)
    dabs = [
        pixel_box(r, r + 12, c, c + 12)
        for r in range(100, 2100, 500)
        for c in range(100, 2500, 600)
    ]
    shapes = {"Plants": shapely.union_all(dabs[::2]), "soil": shapely.union_all(dabs[1::2])}
    write_geojson(tmp_path / "site/labels.geojson", shapes, field="class")
    data = [
        tmp_path / "site",
        write_coco(tmp_path / "coco", [(9, [[0, 0, 9, 0, 9, 9]])]),
        write_labelled(tmp_path / "masks", [1]),
    ]
    trained = greenup.train(data, tmp_path / "model", recipe=TINY)
    assert (trained.card.legend, trained.card.resolution_m) == (LEGEND, 0.5)
    result = greenup.evaluate(trained.folder, tmp_path / "site")
    assert (
        sum(np.sum(one.scores.confusion) for one in (result.unseen, result.trained) if one)
        == 16 * 144
    )


def test_inspect_points_out_near_duplicates_and_writes_masks(cli, tmp_path):
    for side, name, quality in (("train", "vegetation", 95), ("val", "vegitation", 80)):
        write_image(tmp_path / f"data/{side}/a.jpg", RGB, quality=quality)
        labelme(tmp_path / f"data/{side}/a.json", [(name, "rectangle", [[0, 0], [9, 4]])])
    write_image(tmp_path / "data/val/b.jpg", RGB[::-1])
    labelme(tmp_path / "data/val/b.json", [])
    status, out, _ = cli(
        "inspect",
        tmp_path / "data",
        "--masks",
        tmp_path / "masks",
        "--sheet",
        tmp_path / "sheet.png",
    )
    assert status == 0
    assert "'vegetation' and 'vegitation'" in out
    assert out.count("both sides") == 1
    assert np.bincount(read_map(tmp_path / "masks/val/a.png").ravel()).tolist() == [4750, 0, 50]
    assert (tmp_path / "sheet.png").is_file()


@needs_real_data
@pytest.mark.parametrize(
    ("path", "fact"),
    [
        ("coco-json", "8 labelled images"),
        ("dji-photos", "nadir view from 46.8"),
        ("beach-orthos", "EPSG:32754"),
        ("beach-orthos/dsm/mar_20180601_dsm_resampled_1m.tif", "not a colour image"),
    ],
)
def test_real_data_opens_with_no_options(cli, path, fact):
    status, out, _ = cli("inspect", REAL_DATA / path)
    assert status == 0
    assert fact in out
