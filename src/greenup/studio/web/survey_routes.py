"""From strokes to a checked report: the model, the site's terms, the survey and its check points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Literal

from flask import Blueprint, request
from pydantic import Field

from greenup.accuracy.answers import offered_answers
from greenup.accuracy.points import MAX_POINTS
from greenup.studio.painting import criteria, outlines
from greenup.studio.painting.checks import Check
from greenup.studio.painting.strokes import outline
from greenup.studio.painting.workspace import Workspace
from greenup.studio.web import steps
from greenup.studio.web.requests import Form, Name, Points, filled, flight_at, session

blueprint = Blueprint("survey", __name__, url_prefix="/api")
AREAS = "/areas/<any(zones, exempt):kind>"


class Training(Form):
    minutes: Annotated[float, Field(gt=0, le=600)]


class Details(Form):
    name: str = ""
    permit: str = ""
    language: Literal["en", "zh"] = "en"


class OldOutline(Form):
    name: str


class NewOutline(Form):
    name: Name
    flight: Annotated[int, Field(ge=0)]
    points: Points


class CriterionForm(Form):
    criterion: dict[str, Any]


class Surveying(Form):
    restate: bool = False


class Sampling(Form):
    points: Annotated[int, Field(ge=1, le=MAX_POINTS)] | None = None


class Answer(Form):
    number: Annotated[int, Field(ge=1, le=MAX_POINTS)]
    truth: str


@contextmanager
def _idle() -> Iterator[Workspace]:
    with session().lock:
        session().require_idle()
        yield session().workspace


@blueprint.post("/model")
def keep_model() -> dict[str, Any]:
    minutes, live = filled(Training).minutes, session().learning()
    live.ready()
    session().start(
        "Training", partial(steps.keep_model, session().workspace, live, session().recipe, minutes)
    )
    return {}


@blueprint.delete("/work")
def cancel() -> dict[str, Any]:
    if work := session().work:
        work.cancel()
    return {}


@blueprint.patch("/site")
def change_details() -> dict[str, Any]:
    with _idle() as workspace, workspace.changing() as site:
        for key, value in filled(Details).model_dump(exclude_unset=True).items():
            setattr(site, key, value)
    return {}


@blueprint.post(AREAS)
def draw_outline(kind: outlines.Kind) -> dict[str, Any]:
    form = filled(NewOutline)
    with _idle() as workspace:
        outlines.draw_outline(
            workspace, kind, form.name, flight_at(form.flight), outline(form.points, None)
        )
    return {}


@blueprint.put(AREAS)
def import_outlines(kind: outlines.Kind) -> dict[str, Any]:
    name, crs = request.args.get("name", ""), request.args.get("crs", "").strip()
    with _idle() as workspace:
        outlines.import_outlines(workspace, kind, name, request.get_data(), crs)
    return {}


@blueprint.delete(AREAS)
def remove_outline(kind: outlines.Kind) -> dict[str, Any]:
    with _idle() as workspace:
        outlines.remove_outline(workspace, kind, filled(OldOutline).name)
    return {}


@blueprint.route("/criteria", methods=["POST", "DELETE"])
def change_criteria() -> dict[str, Any]:
    change = criteria.add_criterion if request.method == "POST" else criteria.remove_criterion
    with _idle() as workspace:
        change(workspace, filled(CriterionForm).criterion)
    return {}


@blueprint.post("/survey")
def run_survey() -> dict[str, Any]:
    session().start(
        "Surveying", partial(steps.run_survey, session().workspace, filled(Surveying).restate)
    )
    return {}


@blueprint.get("/flights/<int:index>/check")
def describe_check(index: int) -> dict[str, Any]:
    """Nothing in it tells what the map says at a point."""
    check = Check.of(session().workspace, flight_at(index))
    legend, colours = check.made.legend, check.made.legend.classes
    return {
        "points": list(map(asdict, check.points())),
        "classes": [(name, colours.get(name, "#FFFFFF")) for name in offered_answers(legend)],
        "counted": check.is_counted,
    }


@blueprint.post("/flights/<int:index>/check")
def draw_points(index: int) -> dict[str, Any]:
    workspace, points = session().workspace, filled(Sampling).points
    check = Check.of(workspace, flight_at(index))
    if not check.path.is_file():  # another tab may have been quicker
        session().start("Drawing points", partial(steps.draw_points, workspace, check, points))
    return {}


@blueprint.patch("/flights/<int:index>/check")
def answer(index: int) -> dict[str, Any]:
    form = filled(Answer)
    with _idle() as workspace:
        Check.of(workspace, flight_at(index)).answer(form.number, form.truth)
    return {}


@blueprint.post("/flights/<int:index>/verdicts")
def count_points(index: int) -> dict[str, Any]:
    check = Check.of(session().workspace, flight_at(index))
    check.require_complete()
    session().start("Counting the points", partial(steps.count_points, session().workspace, check))
    return {}
