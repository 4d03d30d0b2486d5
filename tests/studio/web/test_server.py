import json
import subprocess
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from making import command, files_in, pixel_box, read_csv, write_geojson

import greenup
from greenup.survey.site import read_site

DAB = {"label": "vegetation", "points": [[50, 50]], "width_px": 12}


def ask(url, method, path, body=None, **headers):
    """The status and the text of the answer. A `path` that starts with / leaves out the token."""
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=30)
    data = body if isinstance(body, bytes | None) else json.dumps(body)
    target = path if path.startswith("/") else address.path + path
    connection.request(method, target, data, {"Content-Type": "application/json", **headers})
    response = connection.getresponse()
    answer = response.status, response.read().decode(errors="replace")
    connection.close()
    return answer


def call(url, method, path, body=None):
    status, text = ask(url, method, f"api/{path}", body)
    assert status == 200, text
    return json.loads(text)


def settled(url):
    """The pulse, once all work has ended."""
    for _ in range(1200):
        pulse = call(url, "GET", "pulse")
        if all(not w or w["outcome"] != "running" for w in [pulse["work"], *pulse["chores"]]):
            return pulse
        time.sleep(0.05)
    raise TimeoutError


def test_only_its_own_page_with_the_token_gets_in(studio):
    url, classes = studio.url, {"name": "mine"}
    assert urlsplit(url).hostname == "127.0.0.1"
    for path in ("/", "/api/classes", "/guess/api/classes", urlsplit(url).path[:-2] + "/"):
        assert ask(url, "GET", path)[0] == 403
    assert ask(url, "PUT", "api/classes", classes, Host="rebound.invalid")[0] == 403
    for origin in ("http://other.invalid", "null", "http://127.0.0.1:1"):
        assert ask(url, "PUT", "api/classes", classes, Origin=origin)[0] == 403
    assert call(url, "GET", "classes") == {"classes": []}
    assert (
        ask(url, "PUT", "api/classes", classes, Origin=f"http://{urlsplit(url).netloc}")[0] == 200
    )


def test_it_serves_no_other_file(studio):
    assert ask(studio.url, "GET", "static/main.js")[0] == 200
    for path in ("site.toml", "static/../app.py", "static/..%2Fapp.py", "leaflet/leaflet-src.js"):
        assert ask(studio.url, "GET", path)[0] == 404


@pytest.mark.parametrize(
    ("method", "path", "body", "message"),
    [
        ("POST", "flights/0/strokes", DAB | {"label": "vegetaton"}, "Did you mean 'vegetation'"),
        ("POST", "flights/0/strokes", DAB | {"points": [[-90, 5]]}, "misses 2024-05-01.tif"),
        ("POST", "flights/0/strokes", DAB | {"points": [[float("nan"), 5]]}, "bad value"),
        ("POST", "classes", {"name": "a\nb"}, "bad value for 'name'"),
        ("POST", "model", {"minutes": 1}, "fewer than two classes"),
        ("POST", "flights/0/check", {}, "Run the survey first"),
        ("PUT", "areas/zones?name=plan.gpkg", b"not a plan", "plan.gpkg cannot be read"),
        ("PUT", "areas/zones?name=plan.shp", b"", "zip of all the files"),
        ("POST", "criteria", {"criterion": {"name": "A", "measure": "share", "classes": ["x"], "at_least": 0.5}}, "unknown class 'x'"),
    ],
)  # fmt: skip
def test_bad_input_is_explained_and_changes_nothing(studio, method, path, body, message):
    call(studio.url, "PUT", "classes", {"name": "mine"})
    settled(studio.url)
    before = files_in(studio.folder), read_site(studio.folder)
    status, text = ask(studio.url, method, f"api/{path}", body)
    assert (status, message in text) == (400, True), text
    assert (files_in(studio.folder), read_site(studio.folder)) == before


def test_killing_the_command_loses_no_stroke(flights, tmp_path):
    words = "studio", *flights, "--encoder", "none", "--legend", "mine", "--no-browser"
    with subprocess.Popen(
        command(*words), stdout=subprocess.PIPE, text=True, cwd=tmp_path
    ) as server:
        try:
            call(server.stdout.readline().strip(), "POST", "flights/1/strokes", DAB)
        finally:
            server.kill()
    with greenup.studio(tmp_path / "2024-05-01-survey", encoder="none") as again:
        assert call(again.url, "GET", "classes")["classes"][1]["strokes"] == 1


def test_a_folder_has_one_studio_at_a_time(studio, refused):
    assert "another greenup" in refused("studio", studio.folder, "--no-browser")


def test_without_its_encoder_it_says_so_and_still_learns(flights, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with greenup.studio(flights, tmp_path / "site", legend="mine") as studio:
        assert "colour and texture alone" in settled(studio.url)["chores"][1]["messages"][0]
        call(studio.url, "POST", "flights/1/strokes", DAB)
        call(
            studio.url, "POST", "flights/1/strokes", DAB | {"label": "mine", "points": [[300, 90]]}
        )
        assert ask(studio.url, "GET", "tiles/live/1/0/0/0")[0] == 200


def test_cancelled_training_leaves_no_model(studio):
    call(studio.url, "PUT", "classes", {"name": "mine"})
    for label, row in (("vegetation", 50), ("ground", 300)):
        call(studio.url, "POST", "flights/1/strokes", DAB | {"label": label, "points": [[50, row]]})
    settled(studio.url)
    before = files_in(studio.folder)
    call(studio.url, "POST", "model", {"minutes": 10})
    while (work := call(studio.url, "GET", "pulse")["work"])["step"] != "Training" or not work[
        "done"
    ]:
        assert work["outcome"] == "running", work
        time.sleep(0.05)
    assert "still running" in ask(studio.url, "POST", "api/survey", {})[1]

    call(studio.url, "DELETE", "work")

    assert settled(studio.url)["work"]["outcome"] == "cancelled"
    assert (files_in(studio.folder), read_site(studio.folder).model) == (before, "cover")


def test_drawing_on_a_users_plan_leaves_their_file_alone(flights, tmp_path):
    plan = write_geojson(tmp_path / "plan.geojson", {"West": pixel_box(0, 400, 0, 200)})
    before = plan.read_bytes()
    folder = greenup.survey(flights, tmp_path / "site", zones=plan).folder
    with greenup.studio(folder, encoder="none") as studio:
        corners = [[300, 0], [500, 0], [500, 100], [300, 100]]
        call(studio.url, "POST", "areas/zones", {"name": "East", "flight": 0, "points": corners})
    greenup.survey(folder)

    rows = [row for row in read_csv(folder / "areas.csv") if row["date"] == "2025-05-01"]
    hectares = {
        z: sum(float(r["hectares"]) for r in rows if r["zone"] == z) for z in ("West", "East")
    }
    assert hectares == pytest.approx({"West": 2, "East": 0.5}, rel=0.01)
    assert plan.read_bytes() == before


def test_points_count_only_when_complete_and_then_stand(studio, model):
    url = studio.url

    def work(path, body):
        call(url, "POST", path, body)
        return settled(url)["work"]

    def answer(number):
        return ask(
            url,
            "PATCH",
            "api/flights/1/check",
            {"number": number, "truth": "water" if number % 2 else "can't tell"},
        )

    work("survey", {})
    work("flights/1/check", {"points": 8})
    *early, last = [point["number"] for point in call(url, "GET", "flights/1/check")["points"]]
    assert {answer(number)[0] for number in early} == {200}
    assert "1 points unanswered" in ask(url, "POST", "api/flights/1/verdicts")[1]
    work("survey", {})
    assert not call(url, "GET", "flights/1/site")["checked"]

    answer(last)
    assert work("flights/1/verdicts", {})["outcome"] == "finished"
    assert call(url, "GET", "flights/1/site")["checked"]
    assert "its answers stand" in answer(last)[1]

    # Another model restates the maps only on request, and the old points are not of the new maps.
    site = studio.folder / "site.toml"
    site.write_text(site.read_text().replace('model = "cover"', f'model = "{model.as_posix()}"'))
    assert "another model" in work("survey", {})["error"]
    assert work("survey", {"restate": True})["outcome"] == "finished"
    assert call(url, "GET", "flights/1/check")["points"] == []
    assert not call(url, "GET", "flights/1/site")["checked"]
