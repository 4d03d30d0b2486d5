import os
import re
import shutil
import string
import tomllib
from importlib.resources import files

import pytest
from making import blobs, picture_of, pixel_box, read_csv, write_criteria, write_geojson, write_tiff
from playwright.sync_api import sync_playwright

import greenup
from greenup.core.legend import MINE, Legend
from greenup.report.colours import MIN_DIFFERENCE, least_difference, readable
from greenup.runtime import greenness
from greenup.survey.overlay import GAIN_LOSS

HOSTILE = "<script>document.title='run'</script>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("report")
    flights = [
        write_tiff(home / f"{year}.tif", picture_of(blobs((300, 400), year)))
        for year in (2023, 2024, 2025)
    ]
    zones = write_geojson(
        home / "z.geojson",
        {HOSTILE: pixel_box(0, 150, 0, 200), "=1+1": pixel_box(150, 300, 0, 200)},
    )
    criteria = write_criteria(
        home / "c.toml", {"name": "<b>Cover", "classes": ["vegetation"], "at_least": 0.1}
    )
    return greenup.survey(
        flights,
        home / "out",
        zones=zones,
        criteria=criteria,
        name=HOSTILE,
        permit="P-7",
        model="greenness",
    ).folder


@pytest.fixture(scope="module")
def page(folder):
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True)
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("requestfailed", lambda request: page.faults.append(request.url))
        page.goto((folder / "report.html").as_uri())
        yield page
        browser.close()


def test_report_opens_offline_with_verdicts_first_and_users_text_as_text(page):
    assert page.faults == []
    assert page.locator("h1").inner_text() == HOSTILE
    assert "P-7" in page.locator("header").inner_text()
    rows = page.locator("section").first.locator("tbody tr").all_inner_texts()
    assert [row.split("\t")[:2] for row in rows] == [[HOSTILE, "<b>Cover"], ["=1+1", "<b>Cover"]]
    assert all("Unchecked" in row for row in rows)
    assert "dry grass" in page.locator("#method").inner_text()


def test_swipe_shows_one_date_and_then_the_other(page):
    def shown(position):
        page.locator("#swipe").fill(str(position))
        page.evaluate("document.getElementById('divider').style.display = 'none'")
        return page.locator("#swipe-view").screenshot()

    last = shown(0)
    assert shown(1000) != last
    page.select_option("#before-date", label="2025")
    assert page.locator("#before use").last.get_attribute("href") == "#classes-2"


def test_scale_bar_is_true(page):
    metres = float(re.search(r"([\d.]+) m", page.locator("#furniture").text_content())[1])
    length = page.evaluate("document.querySelector('.scale-bar').getTotalLength()")
    width = page.evaluate("document.getElementById('swipe-view').viewBox.baseVal.width")
    assert metres * width / length == pytest.approx(200, rel=0.005)


def test_report_prints_on_a4_with_nothing_cut_off(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 900})  # A4 less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert re.search(rb"/MediaBox \[0 0 59[45]\.\d+ 84[12]", page.pdf(prefer_css_page_size=True))


def test_formula_in_a_name_stays_text_in_a_spreadsheet(folder):
    assert {row["zone"] for row in read_csv(folder / "areas.csv")} == {
        "site",
        "common",
        HOSTILE,
        "'=1+1",
    }


def test_chinese_report_has_every_phrase(folder, tmp_path):
    words = tomllib.loads(
        files("greenup.report").joinpath("templates/words.toml").read_text("utf-8")
    )
    for phrase in words.values():
        english, chinese = (
            {name for _, name, _, _ in string.Formatter().parse(phrase[key]) if name}
            for key in ("en", "zh")
        )
        assert english == chinese
    text = greenup.measure(folder / "maps", tmp_path, language="zh").report.read_text("utf-8")
    assert "未经核查" in text
    assert "Unchecked" not in text


def test_colours_are_safe_for_colour_blind_readers():
    assert all(readable(legend) == legend for legend in (MINE, GAIN_LOSS, greenness.LEGEND))
    traffic_lights = Legend({"plants": "#4C8C2B", "soil": "#B0642B", "water": "#0000FF"})
    assert (
        least_difference(traffic_lights)
        < MIN_DIFFERENCE
        <= least_difference(readable(traffic_lights))
    )
