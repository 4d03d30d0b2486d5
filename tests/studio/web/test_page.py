"""The studio in Chromium, driven by mouse and keyboard."""

import io
import os
import shutil

import cv2
import numpy as np
import pytest
from making import LOOKS, picture_of, pixel_box, read_csv, read_map, write_geojson, write_image
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import greenup
from greenup.core.legend import rgb
from greenup.geo.features import read_features
from greenup.survey.site import read_site

HOSTILE = "<img src=x onerror=alert(1)>"
ON_SCREEN = """async ([col, row]) => {
  const { map } = await import("./static/view.js");
  const [point, box] = [map.latLngToContainerPoint([row, col]), map.getContainer().getBoundingClientRect()];
  return [point.x + box.x, point.y + box.y];
}"""
IN_THE_MIDDLE = "async () => (await import('./static/view.js')).map.getCenter()"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a tab. No tab may meet a script error, run users' text or ask another server."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 760}), []
    context.set_default_timeout(30_000)

    def call(url):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda d: d.accept() if d.type == "confirm" else faults.append(d.message))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
        page.goto(url)
        settle(page)
        return page

    yield call
    context.close()
    assert faults == []


def settle(page):
    page.wait_for_function("() => document.querySelector('#map').ariaBusy === 'false'")


def at(page, col, row):
    return page.evaluate(ON_SCREEN, [float(col), float(row)])


def heart_of(truth, index):
    depth = cv2.distanceTransform(np.pad(truth == index, 1).astype(np.uint8), cv2.DIST_L2, 3)
    return np.unravel_index(depth.argmax(), depth.shape)[::-1]


def stroke(page, key, col, row):
    page.bring_to_front()
    page.keyboard.press(key)
    page.mouse.move(*at(page, col - 8, row))
    page.mouse.down()
    page.mouse.move(*at(page, col + 8, row + 4), steps=3)
    page.mouse.up()
    settle(page)


def polygon(page, corners):
    for corner in corners:
        page.mouse.click(*at(page, *corner))
    page.keyboard.press("Enter")


def on_screen(page, truth, colours):
    """For each pixel of the image, which of these colours is nearest to what the screen shows."""
    settle(page)
    (left, top), (right, bottom) = at(page, 0, 0), at(page, *truth.shape[::-1])
    shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB").crop((left, top, right, bottom))
    shown = np.asarray(shot.resize(truth.shape[::-1], Image.Resampling.NEAREST), int)
    return np.abs(shown[:, :, None] - np.array(colours)).sum(axis=3).argmin(axis=2)


def shown_classes(page, truth):
    """The map's classes; 3 and up where the imagery shows instead."""
    page.fill("#opacity", "1")
    colours = [rgb(well.input_value()) for well in page.locator("#classes [type=color]").all()]
    return on_screen(page, truth, [*colours[:3], *LOOKS])


def finished(page, name):
    page.locator("#notes", has_text=f"{name}: ").wait_for(timeout=180_000)
    assert f"{name}: finished" in page.inner_text("#notes"), page.text_content("#error")


@pytest.mark.usefixtures("steady_clock")
def test_from_an_unlabelled_flight_to_a_checked_report(studio, visit, truth, tmp_path):
    page = visit(studio.url)
    expect(page.get_by_text("First, choose the classes")).to_be_visible()
    for name in ("plants", HOSTILE, "water"):
        page.get_by_label("New class").fill(name)
        page.keyboard.press("Enter")
        page.locator("#classes .pick[aria-pressed=true]", has_text=name).wait_for()

    stroke(page, "1", *heart_of(truth, 0))
    assert (shown_classes(page, truth) >= 3).mean() > 0.95
    stroke(page, "2", *heart_of(truth, 1))
    assert (shown_classes(page, truth) == 2).mean() < 0.01
    stroke(page, "3", *heart_of(truth, 2))
    assert (shown_classes(page, truth) == truth).mean() > 0.9
    page.reload()
    settle(page)
    assert (shown_classes(page, truth) == truth).mean() > 0.9

    page.click("[data-step=keep]")
    page.get_by_label("Minutes to train").fill("0.1")
    page.click("text=Train the model")
    finished(page, "Training")

    page.click("[data-step=survey]")
    page.get_by_label("Site name").fill("North pit")
    page.fill("#area [name=name]", HOSTILE)
    page.click("text=Draw it")
    polygon(page, [(20, 20), (420, 20), (420, 400), (20, 400)])
    expect(page.locator(".leaflet-tooltip")).to_have_text(HOSTILE)
    page.select_option("#area [name=kind]", "exempt")
    roads = write_geojson(tmp_path / "roads.geojson", {"road": pixel_box(0, 420, 100, 110)})
    page.set_input_files("#area [name=file]", roads)
    expect(page.locator("#areas li")).to_have_count(2)
    page.click("text=Add a criterion")
    page.fill("#criterion [name=name]", "Cover")
    page.locator("[data-list=classes]").get_by_label("plants").check()
    page.fill("[name=threshold]", "95")
    page.get_by_role("button", name="Add criterion").click()
    expect(page.locator("#criteria")).to_contain_text("plants: at least 95 %")
    page.click("#run")
    finished(page, "Surveying")
    assert (read_map(studio.folder / "maps/2025-05-01.tif") == truth).mean() > 0.85
    assert (shown_classes(page, truth) == truth).mean() > 0.8

    page.click("[data-step=check]")
    page.fill("#sample [name=points]", "30")
    page.click("text=Draw check points")
    for number in range(1, 31):
        page.locator("#place", has_text=f"Point {number} of 30").wait_for()
        if number == 12:
            page.reload()
            page.locator("#place", has_text="Point 12 of 30").wait_for()
            assert page.locator(".leaflet-classes-pane canvas").count() == 0
        middle = page.evaluate(IN_THE_MIDDLE)
        page.keyboard.press(str(truth[int(middle["lat"]), int(middle["lng"])] + 1))
    expect(page.locator("#results")).to_be_hidden()
    page.click("text=Show the verdicts")
    finished(page, "Counting the points")
    expect(page.locator("#verdicts")).to_contain_text(f"Cover: {HOSTILE}")
    expect(page.locator("#verdicts b")).to_have_text("fail")
    expect(page.locator("#estimates tr")).to_have_count(3)

    with page.expect_popup() as opened:
        page.click("#results .report")
    expect(opened.value.locator("h1")).to_have_text("North pit")
    site = read_site(studio.folder)
    assert all([site.zones, site.exempt, site.criteria, site.model == "models/painted-1"])
    assert [row["basis"] for row in read_csv(studio.folder / "criteria.csv")] == ["map", "checked"]
    points = read_features(studio.folder / site.flight[1].checked[0], "Point")
    beneath = [truth[int((5e6 - p.y) * 2), int((p.x - 5e5) * 2)] for p in points.shapes]
    assert [f["truth"] for f in points.fields] == [("plants", HOSTILE, "water")[k] for k in beneath]


def test_two_tabs_each_undo_only_their_own_strokes(studio, visit):
    def labels():
        return [f["class"] for f in read_features(studio.folder / "painted/2025-05-01.gpkg").fields]

    one, other = visit(studio.url), visit(studio.url)
    one.click("text=Rehabilitation")
    for page in (one, other):
        page.wait_for_selector("#classes li")
    stroke(one, "4", 100, 100)
    stroke(other, "5", 200, 100)
    one.bring_to_front()
    one.keyboard.press("p")
    one.keyboard.press("6")
    polygon(one, [(300, 200), (400, 200), (400, 300)])
    stroke(one, "e", 100, 100)
    assert labels() == ["rock", "water", "built", "__ignore__"]

    for _ in range(4):
        one.keyboard.press("Control+z")
    settle(one)
    assert labels() == ["water"]
    other.get_by_label("Rename water").click()
    other.keyboard.type("pond 1\n")
    expect(one.locator("#classes")).to_contain_text("pond 1")
    one.click("#redo")
    settle(one)
    assert labels() == ["pond 1", "rock"]


def test_the_swipe_shows_the_other_date_on_its_right(studio, visit, truth):
    page = visit(studio.url)
    page.select_option("#other", label="2024-05-01")
    handle = page.locator("#swipe i").bounding_box()
    page.mouse.move(handle["x"] + 14, handle["y"] + 14)
    page.mouse.down()
    page.mouse.move(*at(page, 200, 200))
    page.mouse.up()

    shown = on_screen(page, truth, LOOKS)

    assert (shown == truth)[:, :180].mean() > 0.95
    assert (shown == truth[::-1])[:, 220:].mean() > 0.95


def test_a_photo_learns_too_and_a_stopped_server_is_reported(visit, truth, tmp_path):
    photo = write_image(tmp_path / "photo.jpg", picture_of(truth), quality=95)
    with greenup.studio(photo, tmp_path / "site", legend="mine", encoder="none") as studio:
        page = visit(studio.url)
        for index in range(3):
            stroke(page, str(index + 1), *heart_of(truth, index))
        assert (shown_classes(page, truth) == truth).mean() > 0.9
        before = page.evaluate(IN_THE_MIDDLE)
        page.click("#doubt")
        page.wait_for_selector(".leaflet-overlay-pane path")
        page.wait_for_timeout(400)
        assert page.evaluate(IN_THE_MIDDLE) != before
    expect(page.locator("#error")).to_contain_text("The studio is not running")
