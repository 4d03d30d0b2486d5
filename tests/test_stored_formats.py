"""What users have stored must keep opening. Each file here is written by hand, as version 1 has it."""

import hashlib
import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from making import UTM, pixel_box, read_map, write_tiff
from onnx import TensorProto, helper, numpy_helper

import greenup
from greenup.core.architecture import Architecture
from greenup.networks.build import build

CLASSES = {"red": "#FF0000", "green": "#00FF00", "blue": "#0000FF"}
HALVES = np.repeat(np.array([[0, 1]], np.uint8), 40, axis=1).repeat(60, axis=0)


def test_model_folder(tmp_path):
    kernel = numpy_helper.from_array(
        np.eye(3, dtype=np.float32)[..., None, None] * np.ones((4, 4), np.float32), "w"
    )
    nodes = [
        helper.make_node("Cast", ["pixels"], ["a"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["a"], ["b"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["b", "w"], ["logits"], strides=[4, 4]),
    ]
    ends = [
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)],
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends, [kernel]),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    card = {
        "format_version": 1,
        "legend": {"classes": CLASSES, "ignore": []},
        "network": {"name": "msfe", "encoder": "mit-b0", "neck_width": 256, "decoder_width": 0, "sfa_ppm": True, "ela": True, "fuse_kernel": 1, "output_stride": 16, "rates": [], "attention": "psm", "efam": True, "efam_activation": "pre", "efam_fusion": "neighbour"},
        **{"tile_px": 64, "stride_px": 4, "any_size": True, "resolution_m": 1.0, "resize": None},
        "initial_weights": {"origin": "none", "licence": "none"},
    }  # fmt: skip
    (tmp_path / "card.json").write_text(json.dumps(card))
    ortho = write_tiff(
        tmp_path / "ortho.tif", np.array([(200, 9, 9), (9, 200, 9)], np.uint8)[HALVES]
    )
    assert np.array_equal(
        read_map(greenup.predict(tmp_path, ortho, tmp_path / "maps", device="cpu")[0].path),
        HALVES[::2, ::2],
    )


@pytest.mark.parametrize(
    ("design", "digest"),
    [(Architecture(), "4ec014406691"), (Architecture("mfsnet", "resnet50"), "8616fe2560cd")],
)
def test_names_and_shapes_of_stored_weights(design, digest):
    layout = sorted(
        (name, tuple(values.shape)) for name, values in build(design, 6).state_dict().items()
    )
    assert hashlib.sha256(repr(layout).encode()).hexdigest()[:12] == digest


def stored_map(path, version="1"):
    write_tiff(path, HALVES, nodata=255)
    with rasterio.open(path, "r+") as raster:
        raster.update_tags(
            GREENUP_FORMAT_VERSION=version,
            GREENUP_LEGEND=json.dumps(CLASSES),
            GREENUP_DATE="2024-05-14",
            GREENUP_MODEL="model sha256:00",
        )
    return path


def write_gpkg(path, layer, shapes, columns, metadata):
    arrays = [
        np.array(values, object if isinstance(values[0], str) else None)
        for values in columns.values()
    ]
    metadata = {"GREENUP_FORMAT_VERSION": "1", **metadata}
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(shapes),
        arrays,
        list(columns),
        layer=layer,
        crs=UTM,
        geometry_type=shapes[0].geom_type,
        dataset_metadata=metadata,
    )


def test_survey_with_its_map_and_check_points(tmp_path):
    stored_map(tmp_path / "maps/a.tif")
    points = [pixel_box(9, 10, col, col + 1).centroid for col in (5, 10, 50, 60)]
    columns = {
        "point": [1, 2, 3, 4],
        "truth": ["red", "red", "red", "green"],
        "date": ["2024-05-14"] * 4,
        "map": ["m8c9b4e2bd"] * 4,
        "part": [0] * 4,
    }
    write_gpkg(tmp_path / "points.gpkg", "check_points", points, columns, {"GREENUP_PARTS": "[]"})
    (tmp_path / "site.toml").write_text(
        'format_version = 1\nname = "Pit"\nmodel = "gone"\nmodel_checksum = "sha256:00"\nresolution_m = 0.5\n'
        '[[flight]]\ndate = "2024-05-14"\nimage = "../archived.tif"\nmap = "maps/a.tif"\nchecked = ["points.gpkg"]\n'
    )
    red = greenup.survey(tmp_path).areas[0]
    assert (red.date, red.name, red.share) == ("2024-05-14", "red", 0.5)
    assert red.estimate_hectares == pytest.approx(1.5 * red.hectares)


def test_painted_labels(tmp_path):
    write_tiff(tmp_path / "ortho.tif", np.full((60, 80, 3), 99, np.uint8))
    strokes = [pixel_box(0, 5, 0, 5), pixel_box(0, 10, 0, 10), pixel_box(0, 10, 0, 2)]
    write_gpkg(
        tmp_path / "labels.gpkg",
        "labels",
        strokes,
        {"class": ["red", "green", "__ignore__"]},
        {"GREENUP_IMAGE": "ortho.tif"},
    )
    assert greenup.inspect(
        tmp_path / "labels.gpkg", sheet=tmp_path / "sheet.png"
    ).labels.pixels == {"green": 80, "red": 0}


def test_map_from_a_later_version_is_refused(refused, tmp_path):
    assert "Upgrade greenup" in refused(
        "measure", stored_map(tmp_path / "a.tif", "2"), "--out", tmp_path / "out"
    )


def test_whole_survey_keeps_its_figures_and_takes_another_flight(tmp_path):
    """With an image, its map, a model that is gone, zones, criteria, points, strokes and tables."""
    site = tmp_path / "site"
    image = write_tiff(
        tmp_path / "a.tif", np.array([(60, 140, 40), (170, 140, 110)], np.uint8)[HALVES]
    )
    write_tiff(site / "maps/a.tif", HALVES, nodata=255)
    with rasterio.open(site / "maps/a.tif", "r+") as raster:
        raster.update_tags(
            GREENUP_FORMAT_VERSION="1",
            GREENUP_LEGEND=json.dumps(
                {"vegetation": "#007A5A", "other": "#E6C98A", "shadow": "#332288"}
            ),
            GREENUP_DATE="2024-05-14",
            GREENUP_MODEL="greenness version:1",
            GREENUP_SOURCE="../../a.tif",
            GREENUP_SOURCE_STAMP="1 1",
            GREENUP_SOURCE_SHA256=hashlib.sha256(image.read_bytes()).hexdigest(),
        )
    write_gpkg(
        tmp_path / "points.gpkg",
        "check_points",
        [pixel_box(9, 10, col, col + 1).centroid for col in (5, 10, 50, 60)],
        {"point": [1, 2, 3, 4], "truth": ["vegetation"] * 3 + ["other"], "date": ["2024-05-14"] * 4, "map": ["m8c9b4e2bd"] * 4, "part": [0] * 4},
        {"GREENUP_PARTS": "[]"},
    )  # fmt: skip
    write_gpkg(
        site / "a.gpkg",
        "labels",
        [pixel_box(0, 5, 0, 5)],
        {"class": ["grass"]},
        {"GREENUP_IMAGE": "../a.tif"},
    )
    parcels = [pixel_box(0, 60, 0, 40), pixel_box(0, 60, 40, 80)]
    write_gpkg(tmp_path / "zones.gpkg", "zones", parcels, {"status": ["rehab"] * 2}, {})
    (tmp_path / "c.toml").write_text(
        '[[criterion]]\nname = "=c"\nmeasure = "share"\nclasses = ["vegetation"]\nat_least = 0.1\nzones = ["site"]'
    )
    (site / "site.toml").write_text(
        'format_version = 1\nzones = "../zones.gpkg"\ncriteria = "../c.toml"\nmodel = "greenness"\n'
        'model_checksum = "version:1"\nresolution_m = 0.5\nrestated = "2024-06-01"\n[[flight]]\n'
        'date = "2024-05-14"\nimage = "../a.tif"\nmap = "maps/a.tif"\nchecked = ["../points.gpkg"]\nlabels = "a.gpkg"\n'
    )
    halves = "".join(
        f"2024-05-14,{z},{c},0.0600480288,0.5,0.09\n"
        for z in ("site", "rehab")
        for c in ("vegetation", "other")
    )
    (site / "areas.csv").write_text(
        f"date,zone,class,hectares,share,estimate_hectares\n{halves}", "utf-8-sig"
    )
    (site / "criteria.csv").write_text(
        "date,zone,criterion,value,threshold,verdict,basis\n2024-05-14,site,'=c,0.75,0.1,pass,checked\n",
        "utf-8-sig",
    )
    made = (site / "maps/a.tif").read_bytes()

    measured = greenup.survey(
        [site, write_tiff(tmp_path / "2025.tif", np.full((60, 80, 3), 99, np.uint8))]
    )

    first = measured.verdicts[0]
    assert (first.value, first.verdict, first.basis) == (pytest.approx(0.75), "pass", "checked")
    assert (site / "maps/a.tif").read_bytes() == made
    # The two parcels had been merged under a guessed name, which is all that is restated anew.
    restated = [(one.date, one.zones, one.verdicts) for one in measured.results.restatements]
    assert restated == [("", [], []), ("2024-05-14", ["rehab"], [])]
    with greenup.studio(site, encoder="none"):
        assert 'labels = "a.gpkg"' in (site / "site.toml").read_text("utf-8")
