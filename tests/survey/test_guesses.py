"""Names of zones and classes of cover, where the files leave them to be worked out."""

import json

import numpy as np
import pytest
from making import UTM, north_up, pixel_box, write_criteria, write_tiff
from rasterio.crs import CRS
from scipy import ndimage

import greenup
from greenup.core.legend import Legend, legend_of
from greenup.geo.grid import Grid
from greenup.measures.share import Share
from greenup.survey.cover_classes import proposed_cover
from greenup.survey.zones import read_zones


def plan(path, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    features = [
        {
            "type": "Feature",
            "properties": row,
            "geometry": pixel_box(0, 9, 10 * n, 10 * n + 9).__geo_interface__,
        }
        for n, row in enumerate(rows)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def names(path, field=None):
    grids = {path: Grid(100, 100, north_up(), CRS.from_string(UTM))}
    return list(read_zones(path, None, "map", grids, field).shapes)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"id": [1, 2], "status": ["rehab", "rehab"]}, ["1", "2"]),
        ({"id": [1, 2, 3], "status": ["rehab", "rehab", "active"]}, ["1", "2", "3"]),
        ({"矿山名称": ["东矿", "东矿"], "分区名称": ["甲", "乙"]}, ["甲", "乙"]),
        ({"Layer": ["PARCELS", "PARCELS"], "EntityHandle": ["2A", "2B"]}, ["zone 1", "zone 2"]),
        ({"owner_name": ["Quarry Ltd", "Quarry Ltd"], "plot": ["A", "B"]}, ["A", "B"]),
        ({"Id": [0, 0]}, ["zone 1", "zone 2"]),
        ({"name": ["Dump", "Dump", "Pit"], "id": [1, 2, 3]}, ["Dump", "Pit"]),
        ({"name": ["zone 2", None]}, ["zone 2", "zone 2 (unnamed)"]),
    ],
)
def test_parcels_join_only_under_a_name_that_was_meant_as_one(tmp_path, columns, expected):
    assert names(plan(tmp_path / "z.geojson", **columns)) == expected


def test_two_plausible_fields_are_a_question(tmp_path):
    path = plan(tmp_path / "z.geojson", name=["East mine", "East mine"], plot=["A", "B"])
    with pytest.raises(greenup.InputError, match="--zones-field plot to judge each"):
        names(path)
    assert (names(path, "Plot"), names(path, "name")) == (["A", "B"], ["East mine"])
    with pytest.raises(greenup.InputError, match="Did you mean 'plot'"):
        names(path, "plots")


@pytest.mark.parametrize(
    ("classes", "asked", "expected"),
    [
        ("processing plant, street, understorey vegetation, Native woodland regrowth", "", [2, 3]),
        ("pond, grass, non-vegetated, no trees", "pond", [1]),
        ("soil, trees, grass", "trees", [1]),
        ("soil, spinifex", "spinifex", [1]),
        ("水体, 林地, 非林地, 草地", "", [1, 3]),
    ],
)
def test_cover_is_proposed_from_whole_words(classes, asked, expected):
    legend = legend_of(classes.split(", "))
    criteria = [Share(name="a", measure="share", classes=[asked], at_least=0.1)] if asked else []
    assert legend.ids(proposed_cover(legend, criteria)) == expected


def test_very_ragged_patches_are_all_counted_and_quickly_outlined(tmp_path):
    classes = (np.random.default_rng(0).random((900, 900)) < 0.5).astype(np.uint8)
    rule = {"measure": "largest_sparse_patch_m2", "cell_m": 0.5, "sparse_below": 0.3, "at_most": 9}
    measured = greenup.measure(
        write_tiff(tmp_path / "2024.tif", classes),
        tmp_path / "out",
        legend=Legend({"plants": "#00AA00", "soil": "#AA8800"}),
        criteria=write_criteria(tmp_path / "c.toml", rule),
    )
    sizes = np.bincount(ndimage.label(classes, np.ones((3, 3)))[0].ravel())[1:]
    assert measured.verdicts[0].value == pytest.approx(sizes.max() * 0.25, rel=1e-3)
    assert measured.report.stat().st_size < 3e6
