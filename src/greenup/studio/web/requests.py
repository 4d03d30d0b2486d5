"""What every route needs of its request."""

from typing import Annotated, TypeVar

from flask import abort, current_app, request
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from greenup.core.text import validate
from greenup.studio.painting.workspace import OpenFlight
from greenup.studio.web.session import Session

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^\P{Cc}*$"),
]
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Points = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1, max_length=50_000)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


Filled = TypeVar("Filled", bound=Form)


def filled(form: type[Filled]) -> Filled:
    return validate(form, request.get_json(), "The form")


def session() -> Session:
    return current_app.config["SESSION"]


def flight_at(index: int) -> OpenFlight:
    flights = session().workspace.flights
    return flights[index] if index < len(flights) else abort(404)
