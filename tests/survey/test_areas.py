import zipfile

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from affine import Affine
from exactextract import exact_extract
from hypothesis import given
from hypothesis import strategies as st
from making import LEGEND, UTM, blobs, north_up, pixel_box, read_csv, write_geojson, write_tiff
from rasterio.crs import CRS

import greenup
from greenup.geo.coverage import Coverage
from greenup.geo.grid import Grid
from greenup.survey.zones import read_zones

GEOD = pyproj.Geod(ellps="WGS84")


def moved(shape, source, target):
    transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    return shapely.transform(
        shape, lambda points: np.column_stack(transformer.transform(*points.T))
    )


def geodesic_ha(shape, crs):
    degrees = moved(shape.segmentize(shape.length / 400), crs, 4326)
    return abs(GEOD.geometry_area_perimeter(shapely.orient_polygons(degrees))[0]) / 1e4


def hectares(measured, zone):
    return np.array([area.hectares for area in measured.areas if area.zone == zone])


GRIDS = {
    "UTM zone edge": (UTM, north_up(0.5, 820_000, 100_000)),
    "rotated": (UTM, north_up() @ Affine.rotation(33)),
    "US feet": ("EPSG:2232", north_up(2, 3_000_000, 1_420_000)),
    "degrees": ("EPSG:4326", north_up(5e-6, 113, 28)),
    "coarse degrees": ("EPSG:4326", north_up(0.01, 10, 62)),
    "Web Mercator": ("EPSG:3857", north_up(0.5, 12_579_000, 4_865_000)),
    "coarse Web Mercator": ("EPSG:3857", north_up(100, 1_000_000, 8_400_000)),
    "northing first": ("EPSG:4526", north_up(0.1, 38_401_635, 3_098_844)),
}


@pytest.mark.parametrize("name", GRIDS)
def test_hectares_match_the_geodesic_truth(tmp_path, name):
    crs, transform = GRIDS[name]
    classes = np.zeros((600, 500), np.uint8)
    classes[200:], classes[:, 450:] = 1, 255
    zone = pixel_box(50.3, 700, 20.7, 300.2, transform).difference(
        pixel_box(100, 150.5, 90, 130, transform)
    )
    zones = write_geojson(
        tmp_path / "z.geojson", {"A": moved(zone.segmentize(zone.length / 400), crs, 4326)}, None
    )
    path = write_tiff(tmp_path / "map.tif", classes, crs, transform)
    measured = greenup.measure(path, tmp_path / "out", legend=LEGEND, zones=zones)
    parts = [pixel_box(*rows, 0, 450, transform) for rows in ((0, 200), (200, 600))]
    assert hectares(measured, "site")[:2] == pytest.approx(
        [geodesic_ha(part, crs) for part in parts], rel=2e-5
    )
    assert hectares(measured, "A")[:2] == pytest.approx(
        [geodesic_ha(part & zone, crs) for part in parts], rel=2e-5
    )
    unmapped = float(read_csv(tmp_path / "out/coverage.csv")[1]["unmapped_hectares"])
    assert unmapped == pytest.approx(
        geodesic_ha(pixel_box(600, 700, 20.7, 300.2, transform), crs), rel=2e-4
    )


def test_local_grid_is_measured_in_its_own_unit(tmp_path):
    local = 'LOCAL_CS["Mine grid",UNIT["foot",0.3048]]'
    path = write_tiff(
        tmp_path / "map.tif", np.zeros((100, 200), np.uint8), local, north_up(1, 10, 500)
    )
    measured = greenup.measure(path, tmp_path / "out", legend=LEGEND)
    assert hectares(measured, "site")[0] == pytest.approx(2 * 0.3048**2)


@given(
    st.lists(
        st.tuples(*[st.one_of(st.integers(-3, 14), st.floats(-3, 14, width=16))] * 2),
        min_size=3,
        max_size=9,
    )
)
def test_each_pixel_gets_the_share_that_shapely_finds(points):
    shape = shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)
    grid = Grid(9, 12, Affine.identity(), flat_crs())
    shares = np.zeros(grid.shape)
    if covered := Coverage(shape, grid).within(grid.window):
        shares[covered.window.index] = covered.whole
        shares[covered.window.index][covered.edge] += covered.shares
    rows, cols = np.indices(grid.shape)
    assert np.allclose(
        shares,
        shapely.area(shapely.intersection(shapely.box(cols, rows, cols + 1, rows + 1), shape)),
        atol=1e-9,
    )


def flat_crs():
    return CRS.from_wkt('LOCAL_CS["pixels",UNIT["metre",1]]')


def test_overlapping_zones_agree_with_exactextract(tmp_path):
    path = write_tiff(tmp_path / "map.tif", blobs((1100, 900), size=25), nodata=255)
    shapes = {
        str(n): shapely.Point(500_060 + 70 * n, 4_999_900 - 90 * n).buffer(130) for n in range(6)
    }
    measured = greenup.measure(
        path, tmp_path / "out", legend=LEGEND, zones=write_geojson(tmp_path / "z.json", shapes)
    )
    features = [
        {"type": "Feature", "properties": {}, "geometry": s.__geo_interface__}
        for s in shapes.values()
    ]
    for name, result in zip(
        shapes, exact_extract(str(path), features, ["unique", "frac", "count"]), strict=True
    ):
        found = result["properties"]
        expected = (
            np.array(found["frac"])[np.argsort(found["unique"])] * found["count"] * 0.25 / 0.9996**2
        )
        assert hectares(measured, name) == pytest.approx(expected / 1e4, rel=1e-5)


def test_other_tools_maps_in_other_encodings_give_the_same_hectares(tmp_path):
    classes, results = blobs((80, 90)), []
    classes[:10] = 255
    forms = [
        (classes, {}),
        (np.where(classes == 255, -9999, classes.astype(np.int16)), {"nodata": -9999}),
        (np.where(classes == 255, np.nan, classes).astype(np.float32), {}),
        (LEGEND.palette()[classes], {"mask": classes != 255}),
    ]
    for number, (values, options) in enumerate(forms):
        path = write_tiff(tmp_path / f"{number}.tif", values, **options)
        results.append(
            hectares(greenup.measure(path, tmp_path / str(number), legend=LEGEND), "site")
        )
    assert np.allclose(results, np.bincount(classes.ravel())[:3] * 0.25 / 0.9996**2 / 1e4)
    with pytest.raises(greenup.InputError, match="holds the value 3"):
        greenup.measure(
            write_tiff(tmp_path / "from 1.tif", blobs((80, 90)) + 1), tmp_path / "x", legend=LEGEND
        )


ZONES = {"北排土场": pixel_box(10, 50, 10, 60), "Pit": pixel_box(60, 90, 20, 80)}
GRID = Grid(100, 100, north_up(), CRS.from_string(UTM))


def write_with_gdal(path, driver, crs=UTM, **options):
    shapes = shapely.to_wkb([moved(shape, UTM, crs) for shape in ZONES.values()])
    pyogrio.raw.write(
        str(path),
        shapes,
        [np.array(list(ZONES), object)],
        ["Name"],
        driver=driver,
        geometry_type="Polygon",
        crs=crs,
        **options,
    )
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, f"plan/{file.name}" if path.suffix == ".zip" else "doc.kml")
    return path


def gbk_shapefile(folder):
    write_with_gdal(folder / "z.shp", "ESRI Shapefile", "EPSG:3857", encoding="GBK")
    (folder / "z.cpg").unlink()
    return folder / "z.shp"


def dxf(folder):
    entities = ""
    for name, shape in ZONES.items():
        corners = "".join(f"10\n{x}\n20\n{y}\n" for x, y in shape.exterior.coords[:-1])
        entities += f"0\nLWPOLYLINE\n8\nPARCELS\n90\n4\n70\n1\n{corners}"
        text = "".join(c if c.isascii() else f"\\U+{ord(c):04X}" for c in name)
        entities += (
            f"0\nTEXT\n8\nNAMES\n10\n{shape.centroid.x}\n20\n{shape.centroid.y}\n40\n1\n1\n{text}\n"
        )
    (folder / "z.DXF").write_text(f"0\nSECTION\n2\nENTITIES\n{entities}0\nENDSEC\n0\nEOF\n")
    return folder / "z.DXF"


FILES = {
    "GeoPackage": lambda folder: write_with_gdal(folder / "z.gpkg", "GPKG", "EPSG:32632"),
    "GBK Shapefile": gbk_shapefile,
    "zipped Shapefile": lambda folder: zipped(
        folder / "all.zip", list(folder.glob(f"{gbk_shapefile(folder).stem}.*"))
    ),
    "GeoJSON in metres": lambda folder: write_geojson(folder / "z.geojson", ZONES, None),
    "KML": lambda folder: write_with_gdal(folder / "z.kml", "KML", "EPSG:4326"),
    "KMZ": lambda folder: zipped(
        folder / "z.kmz", [write_with_gdal(folder / "z.kml", "KML", "EPSG:4326")]
    ),
    "DXF": dxf,
}


@pytest.mark.parametrize("form", FILES)
def test_zones_are_the_same_from_every_format(tmp_path, form):
    zones = read_zones(FILES[form](tmp_path), None, UTM, {tmp_path: GRID}).shapes
    assert list(zones) == list(ZONES)
    assert all(zones[name].symmetric_difference(shape).area < 0.01 for name, shape in ZONES.items())


def test_zone_faults_say_what_to_do(tmp_path):
    def fault(path, grid=GRID):
        with pytest.raises(greenup.InputError) as error:
            read_zones(path, None, None, {tmp_path / "map.tif": grid})
        return str(error.value)

    assert "--zones-crs" in fault(dxf(tmp_path))
    assert "map.tif has no coordinate system" in fault(dxf(tmp_path), Grid(100, 100))
    swapped = {"A": shapely.transform(ZONES["Pit"], lambda points: points[:, ::-1])}
    assert "x and y are swapped" in fault(write_geojson(tmp_path / "z.json", swapped))
    assert "x 500000 to 500050" in fault(
        write_geojson(tmp_path / "z.json", {"A": shapely.box(0, 0, 9, 9)})
    )
    for layer in ("old", "new"):
        write_with_gdal(tmp_path / "plan.gpkg", "GPKG", layer=layer)
    assert "several layers: old, new" in fault(tmp_path / "plan.gpkg")
    assert (
        len(read_zones(f"{tmp_path / 'plan.gpkg'}:new", None, None, {tmp_path: GRID}).shapes) == 2
    )
