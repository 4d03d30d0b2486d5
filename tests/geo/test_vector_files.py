import pytest
from making import UTM, write_geojson
from rasterio.crs import CRS
from shapely import box

from greenup.geo.features import read_features
from greenup.geo.geopackage import write_layer


def test_parcels_and_texts_in_a_dxf_block_stay_apart(tmp_path):
    block = ""
    for name, west in (("A", 0), ("B", 60)):
        corners = box(west, 0, west + 50, 40).exterior.coords[:4]
        block += "0\nLWPOLYLINE\n8\n0\n90\n4\n70\n1\n"
        block += "".join(f"10\n{x}\n20\n{y}\n" for x, y in corners)
        block += f"0\nTEXT\n8\n0\n10\n{west + 25}\n20\n20\n40\n2\n1\n{name}\n"
    (tmp_path / "plan.dxf").write_text(
        "0\nSECTION\n2\nHEADER\n0\nENDSEC\n"
        f"0\nSECTION\n2\nBLOCKS\n0\nBLOCK\n2\nPLAN\n{block}0\nENDBLK\n0\nENDSEC\n"
        "0\nSECTION\n2\nENTITIES\n0\nINSERT\n8\n0\n2\nPLAN\n10\n1000\n20\n2000\n0\nENDSEC\n0\nEOF\n"
    )
    features = read_features(tmp_path / "plan.dxf")
    bounds = [shape.bounds for shape in features.polygons().shapes]
    assert bounds == [(1000, 2000, 1050, 2040), (1060, 2000, 1110, 2040)]
    assert [text for text in features.column("text") if text] == ["A", "B"]


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg"])
def test_fields_keep_the_spelling_of_the_file(tmp_path, suffix):
    path, shape = tmp_path / f"plan{suffix}", box(0, 0, 5, 4)
    if suffix == ".gpkg":
        write_layer(
            path, "plan", [shape], {"Zone Name": ["A"]}, CRS.from_user_input(UTM), "Polygon"
        )
    else:
        write_geojson(path, {"A": shape}, field="Zone Name")
    assert read_features(path).polygons().spelt == {"zone_name": "Zone Name"}
