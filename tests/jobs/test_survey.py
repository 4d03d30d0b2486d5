import shutil

import numpy as np
import pytest
import rasterio
from making import (
    REAL_DATA,
    blobs,
    files_in,
    needs_real_data,
    north_up,
    picture_of,
    pixel_box,
    read_csv,
    read_map,
    write_criteria,
    write_geojson,
    write_tiff,
)

import greenup
from greenup.runtime.greenness import classify
from greenup.survey.site import read_site


def flight(folder, year, pixel_m=0.5):
    classes = blobs((200, 260))
    classes[: 30 * (year - 2024)] = 0
    zoom = round(0.5 / pixel_m)
    return write_tiff(
        folder / f"{year}/result.tif",
        picture_of(classes.repeat(zoom, 0).repeat(zoom, 1)),
        transform=north_up(pixel_m),
    )


def test_next_years_flight_is_one_command_even_after_the_folder_moves(cli, tmp_path):
    home = tmp_path / "矿 site"
    flights = [flight(home, 2025), flight(home, 2024)]
    zones = write_geojson(home / "zones.geojson", {"Dump": pixel_box(0, 60, 0, 100)})
    criteria = write_criteria(home / "criteria.toml", {"classes": ["vegetation"], "at_least": 0.95})
    terms = "--zones", zones, "--criteria", criteria, "--model", "greenness"
    assert cli("survey", *flights, "--out", home / "survey", *terms)[0] == 0
    first_report = (home / "survey/report.html").read_bytes()

    home = shutil.copytree(home, tmp_path / "moved", copy_function=shutil.copyfile)
    folder = home / "survey"
    (home / "2024/result.tif").unlink()  # archived
    site = (
        (folder / "site.toml")
        .read_text("utf-8")
        .replace('permit = ""', "# ask the office\nPermit = 77")
    )
    (folder / "site.toml").write_text(site, "utf-8-sig")
    made = {path: path.stat().st_mtime_ns for path in folder.glob("maps/*/result.tif")}
    assert cli("survey", folder, flight(home, 2026, pixel_m=0.25))[0] == 0

    assert len(made) == 2
    assert made == {path: path.stat().st_mtime_ns for path in made}
    assert read_map(folder / "maps/2026/result.tif").shape == (200, 260)
    verdicts = [(row["date"], row["verdict"]) for row in read_csv(folder / "criteria.csv")]
    assert verdicts == [("2024", "fail"), ("2025", "fail"), ("2026", "pass")]
    assert [path.read_bytes() for path in folder.glob("earlier/*/report.html")] == [first_report]
    assert "# ask the office" in (folder / "site.toml").read_text("utf-8")
    assert read_site(folder).permit == "77"


def test_another_model_restates_earlier_dates_only_on_request(refused, model, tmp_path):
    greenup.survey(flight(tmp_path, 2024), tmp_path / "out")
    before = {name: (tmp_path / "out" / name).read_bytes() for name in files_in(tmp_path / "out")}
    assert "--restate" in refused(
        "survey", tmp_path / "out", flight(tmp_path, 2025), "--model", model
    )
    assert before == {
        name: (tmp_path / "out" / name).read_bytes() for name in files_in(tmp_path / "out")
    }
    measured = greenup.survey([tmp_path / "out", flight(tmp_path, 2025)], model=model, restate=True)
    assert {area.name for area in measured.areas} == {"plants", "soil", "water"}
    assert "were restated" in measured.report.read_text("utf-8")
    assert (
        next(tmp_path.glob("out/earlier/*/maps/result.tif")).read_bytes()
        == before["maps/result.tif"]
    )


def test_image_that_was_exported_again_is_mapped_again_on_request(tmp_path):
    first = (
        greenup.survey(flight(tmp_path, 2024), tmp_path / "out", model="greenness")
        .areas[0]
        .hectares
    )
    flight(tmp_path, 2029).replace(tmp_path / "2024/result.tif")
    assert greenup.survey(tmp_path / "out", restate=True).areas[0].hectares > 1.5 * first


def test_faults_show_before_any_map_is_made(refused, tmp_path):
    ortho, out = flight(tmp_path, 2024), tmp_path / "out"
    away = write_geojson(tmp_path / "away.geojson", {"A": pixel_box(9000, 9100, 0, 100)})
    assert "misses the imagery" in refused("survey", ortho, "--out", out, "--zones", away)
    assert "unknown class" in refused(
        "survey",
        ortho,
        "--out",
        out,
        "--criteria",
        write_criteria(tmp_path / "c.toml", {"at_least": 0.5}),
    )
    assert "both have the date 2024" in refused(
        "survey", ortho, shutil.copy(ortho, ortho.with_name("b.tif")), "--out", out
    )
    assert not out.exists()


def test_flights_without_dates_keep_their_order(tmp_path):
    paths = [flight(tmp_path, 2024).rename(tmp_path / name) for name in ("wet.tif", "dry.tif")]
    assert list(greenup.survey(paths, tmp_path / "out").maps) == ["wet", "dry"]
    assert list(greenup.survey(tmp_path / "out").maps) == ["wet", "dry"]


@pytest.mark.parametrize(
    ("colour", "noise", "expected"),
    [
        ((60, 140, 50), 0, 0),  # a lawn
        ((70, 100, 62), 12, 0),  # grey-green shrubs
        ((70, 115, 72), 1, 1),  # a still, green pit lake
        ((60, 110, 100), 12, 1),  # a choppy, green sea
        ((200, 180, 120), 8, 1),  # yellow soil
        ((10, 14, 12), 2, 2),
    ],
)
def test_greenness_tells_plants_from_green_water_and_shadow(colour, noise, expected):
    rgb = (
        (colour + np.random.default_rng(0).normal(0, noise, (60, 60, 1)))
        .clip(0, 255)
        .astype(np.uint8)
    )
    assert np.mean(classify(rgb, None) == expected) > 0.95


def test_greenness_has_no_seams_and_uses_near_infrared(tmp_path):
    rgb = np.random.default_rng(0).integers(60, 110, (700, 2300, 3), np.uint8) // np.uint8(
        [8, 6, 8]
    ) + np.uint8([60, 95, 60])
    greenup.predict("greenness", write_tiff(tmp_path / "rgb.tif", rgb), tmp_path / "a.tif")
    assert np.array_equal(read_map(tmp_path / "a.tif"), classify(rgb, None))
    ndvi = np.where(blobs((700, 2300)) == 0, 0.25, 0.15)
    nir = (rgb[..., 0] * (1 + ndvi) / (1 - ndvi)).round().astype(np.uint8)
    greenup.predict(
        "greenness", write_tiff(tmp_path / "nir.tif", np.dstack([rgb, nir])), tmp_path / "b.tif"
    )
    assert np.array_equal(read_map(tmp_path / "b.tif") == 0, ndvi > 0.2)


@needs_real_data
def test_nine_beach_dates_run_in_order_and_the_sea_is_not_vegetation(tmp_path):
    measured = greenup.survey(
        sorted(REAL_DATA.glob("beach-orthos/*.tif"), reverse=True), tmp_path, model="greenness"
    )
    assert len(measured.maps) == 9
    assert list(measured.maps) == sorted(measured.maps)
    for path in measured.maps.values():
        with rasterio.open(path) as raster:
            classes = raster.read(1)
        sea = classes[len(classes) // 3 :, classes.shape[1] * 3 // 5 :]
        assert np.sum(sea == 0) < 0.02 * np.sum(classes != 255) < np.sum(classes == 0)
