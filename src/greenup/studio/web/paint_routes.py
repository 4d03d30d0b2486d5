"""Strokes and classes. Each request is one small change, so two tabs cannot overwrite each other."""

from typing import Annotated, Any, Literal

from flask import Blueprint
from pydantic import Field

from greenup.labels.labelled import IGNORE
from greenup.studio.painting.class_list import SETS
from greenup.studio.painting.strokes import outline
from greenup.studio.web.requests import Form, Name, Points, filled, flight_at, session

blueprint = Blueprint("paint", __name__, url_prefix="/api")


class NewStroke(Form):
    label: str | None  # None erases
    points: Points
    width_px: Annotated[float, Field(gt=0, le=1e6)] | None = None  # None for a polygon


class NewClass(Form):
    name: Name


class OldClass(Form):
    old: str


class ChangedClass(NewClass, OldClass):
    colour: str


class ClassSet(Form):
    name: Literal["rehabilitation", "mine"]


@blueprint.post("/flights/<int:index>/strokes")
def add_stroke(index: int) -> dict[str, Any]:
    form, class_list = filled(NewStroke), session().workspace.class_list
    shape = outline(form.points, form.width_px)
    with class_list.lock:
        if form.label is not None:
            class_list.require(form.label)
        return {"key": flight_at(index).strokes.add(form.label or IGNORE, shape)}


@blueprint.delete("/flights/<int:index>/strokes/<key>")
def remove_stroke(index: int, key: str) -> dict[str, Any]:
    flight_at(index).strokes.remove(key)
    return {}


@blueprint.get("/flights/<int:index>/least-sure")
def least_sure(index: int) -> dict[str, Any]:
    return {"point": session().learning().least_sure(flight_at(index).imagery)}


@blueprint.put("/classes")
def use_set() -> dict[str, Any]:
    session().workspace.class_list.use(SETS[filled(ClassSet).name])
    return {}


@blueprint.post("/classes")
def add_class() -> dict[str, Any]:
    session().workspace.class_list.add(filled(NewClass).name)
    return {}


@blueprint.patch("/classes")
def change_class() -> dict[str, Any]:
    form = filled(ChangedClass)
    session().workspace.class_list.change(form.old, form.name, form.colour)
    return {}


@blueprint.delete("/classes")
def remove_class() -> dict[str, Any]:
    session().workspace.class_list.remove(filled(OldClass).old)
    return {}
