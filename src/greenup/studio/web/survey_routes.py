"""From strokes to a checked report: the model, the site's terms, the survey and its check points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Literal

from flask import Blueprint, request
from pydantic import Field

from greenup.accuracy.points import MAX_POINTS
from greenup.studio.painting import areas, rules
from greenup.studio.painting.checks import Check
from greenup.studio.painting.project import Project
from greenup.studio.painting.strokes import outline
from greenup.studio.web import steps
from greenup.studio.web.requests import Form, Name, Points, desk, filled, sheet_at

blueprint = Blueprint("survey", __name__, url_prefix="/api")
AREAS = "/areas/<any(zones, exempt):kind>"


class Training(Form):
    minutes: Annotated[float, Field(gt=0, le=600)]


class Details(Form):
    name: str = ""
    permit: str = ""
    language: Literal["en", "zh"] = "en"


class OldArea(Form):
    name: str


class NewArea(Form):
    name: Name
    flight: Annotated[int, Field(ge=0)]
    points: Points


class Rule(Form):
    rule: dict[str, Any]


class Surveying(Form):
    restate: bool = False


class Sampling(Form):
    points: Annotated[int, Field(ge=1, le=MAX_POINTS)] | None = None


class Answer(Form):
    number: Annotated[int, Field(ge=1, le=MAX_POINTS)]
    truth: str


@contextmanager
def _idle() -> Iterator[Project]:
    with desk().lock:
        desk().require_idle()
        yield desk().project


@blueprint.post("/model")
def keep_model() -> dict[str, Any]:
    minutes, live = filled(Training).minutes, desk().learning()
    live.ready()
    desk().start(
        "Training", partial(steps.keep_model, desk().project, live, desk().recipe, minutes)
    )
    return {}


@blueprint.delete("/work")
def cancel() -> dict[str, Any]:
    if work := desk().work:
        work.cancel()
    return {}


@blueprint.patch("/site")
def change_details() -> dict[str, Any]:
    with _idle() as project, project.changing() as site:
        for key, value in filled(Details).model_dump(exclude_unset=True).items():
            setattr(site, key, value)
    return {}


@blueprint.post(AREAS)
def draw_area(kind: areas.Kind) -> dict[str, Any]:
    form = filled(NewArea)
    with _idle() as project:
        areas.draw_area(project, kind, form.name, sheet_at(form.flight), outline(form.points, None))
    return {}


@blueprint.put(AREAS)
def import_areas(kind: areas.Kind) -> dict[str, Any]:
    name, crs = request.args.get("name", ""), request.args.get("crs", "").strip()
    with _idle() as project:
        areas.import_areas(project, kind, name, request.get_data(), crs)
    return {}


@blueprint.delete(AREAS)
def remove_area(kind: areas.Kind) -> dict[str, Any]:
    with _idle() as project:
        areas.remove_area(project, kind, filled(OldArea).name)
    return {}


@blueprint.route("/criteria", methods=["POST", "DELETE"])
def change_criteria() -> dict[str, Any]:
    change = rules.add_rule if request.method == "POST" else rules.remove_rule
    with _idle() as project:
        change(project, filled(Rule).rule)
    return {}


@blueprint.post("/survey")
def run_survey() -> dict[str, Any]:
    desk().start("Surveying", partial(steps.run_survey, desk().project, filled(Surveying).restate))
    return {}


@blueprint.get("/flights/<int:flight>/check")
def describe_check(flight: int) -> dict[str, Any]:
    """Nothing in it tells what the map says at a point."""
    check = Check.of(desk().project, sheet_at(flight))
    return {
        "points": list(map(asdict, check.points())),
        "classes": list(check.made.legend.classes.items()),
        "counted": check.is_counted,
    }


@blueprint.post("/flights/<int:flight>/check")
def draw_points(flight: int) -> dict[str, Any]:
    project, points = desk().project, filled(Sampling).points
    check = Check.of(project, sheet_at(flight))
    if not check.path.is_file():  # another tab may have been quicker
        desk().start("Drawing points", partial(steps.draw_points, project, check, points))
    return {}


@blueprint.patch("/flights/<int:flight>/check")
def answer(flight: int) -> dict[str, Any]:
    form = filled(Answer)
    with _idle() as project:
        Check.of(project, sheet_at(flight)).answer(form.number, form.truth)
    return {}


@blueprint.post("/flights/<int:flight>/verdicts")
def count_points(flight: int) -> dict[str, Any]:
    check = Check.of(desk().project, sheet_at(flight))
    check.require_complete()
    desk().start("Counting the points", partial(steps.count_points, desk().project, check))
    return {}
