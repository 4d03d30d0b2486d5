"""Strokes and classes. Each request is one small change, so two tabs cannot overwrite each other."""

from typing import Annotated, Any, Literal

from flask import Blueprint
from pydantic import Field

from greenup.labels.sample import IGNORE
from greenup.studio.painting.palette import SETS
from greenup.studio.painting.strokes import outline
from greenup.studio.web.requests import Form, Name, Points, desk, filled, sheet_at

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


@blueprint.post("/flights/<int:flight>/strokes")
def add_stroke(flight: int) -> dict[str, Any]:
    form, palette = filled(NewStroke), desk().project.palette
    shape = outline(form.points, form.width_px)
    with palette.lock:
        if form.label is not None:
            palette.require(form.label)
        return {"key": sheet_at(flight).strokes.add(form.label or IGNORE, shape)}


@blueprint.delete("/flights/<int:flight>/strokes/<key>")
def remove_stroke(flight: int, key: str) -> dict[str, Any]:
    sheet_at(flight).strokes.remove(key)
    return {}


@blueprint.get("/flights/<int:flight>/least-sure")
def least_sure(flight: int) -> dict[str, Any]:
    return {"point": desk().learning().least_sure(sheet_at(flight).plane)}


@blueprint.put("/classes")
def use_set() -> dict[str, Any]:
    desk().project.palette.use(SETS[filled(ClassSet).name])
    return {}


@blueprint.post("/classes")
def add_class() -> dict[str, Any]:
    desk().project.palette.add(filled(NewClass).name)
    return {}


@blueprint.patch("/classes")
def change_class() -> dict[str, Any]:
    form = filled(ChangedClass)
    desk().project.palette.change(form.old, form.name, form.colour)
    return {}


@blueprint.delete("/classes")
def remove_class() -> dict[str, Any]:
    desk().project.palette.remove(filled(OldClass).old)
    return {}
