"""Telling which flight an image is, and settling the dates and scales of new flights."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from greenup.core.dates import AmbiguousDateError, in_date_order, is_date, typed_date
from greenup.core.errors import InputError
from greenup.core.outputs import distinct_names, unused_name
from greenup.imagery.sources import Source
from greenup.mapping.mapfile import map_suffix
from greenup.survey.flight import Flight, is_within
from greenup.survey.site import SITE_FILE

MAPS = "maps"
ONE_CAMERA = 3  # scales within this ratio could be guesses for the same kind of file


def known_flight(given: Flight, flights: Sequence[Flight], restate: bool) -> Flight | None:
    """The flight that `given` is, if it is not a new one. Its date is only what the user typed."""
    at_its_path = [one for one in flights if one.image_path == given.image_path]
    for flight in at_its_path:
        if flight.mapped_from in ("", given.found_checksum if flight.mapped_from else ""):
            return flight
    for flight in flights:
        if _has_moved(flight, given):
            return flight
    if not at_its_path or (given.date and given.date not in [one.date for one in at_its_path]):
        return None
    flight = next((one for one in at_its_path if one.date == given.date), at_its_path[-1])
    if not restate:
        raise another_image(flight)
    flight.entry.sha256 = given.found_checksum or ""
    return flight


def _has_moved(flight: Flight, given: Flight) -> bool:
    if not flight.mapped_from:  # so only its name is known
        return flight.found is None and flight.image_path.name == given.image_path.name
    if flight.mapped_from != given.found_checksum:
        return False
    # A copy under another date, while the first is still there, is meant as another flight.
    assert given.found is not None
    try:
        date = given.date or given.found.date
    except AmbiguousDateError:
        date = None
    return flight.imagery is None or not date or flight.date.startswith(date)


def another_image(flight: Flight) -> InputError:
    return InputError(
        f"{flight.image_path} is not the image that {flight.date} was mapped from. If it is a new "
        f'flight, add it with its date: greenup survey "{flight.folder}" "{flight.image_path}" '
        f"--date YYYY-MM-DD. If it is a corrected export of {flight.date}, add --restate."
    )


def require_order(given: Sequence[Path], undated: Sequence[Path], flights: int) -> None:
    """Flights with no dates are taken in the order named. A folder or a pattern has none."""
    unnamed = [path for path in undated if path not in given]
    if unnamed and flights > 1:
        raise InputError(
            f"{unnamed[0]} has no date in its name, so the order of the flights is unknown. "
            "Name each file with its date, or give the files one by one with a --date for each."
        )


def settle_dates(flights: Sequence[Flight]) -> list[Flight]:
    """Give each flight a date, or else its name, and a file for its map. Returns them in order."""
    images, taken = (
        [one.image_path for one in flights],
        {one.entry.map.casefold() for one in flights},
    )
    names = [name.as_posix() for name in distinct_names(images)]
    for flight, name in zip(flights, names, strict=True):
        entry, is_photo = flight.entry, flight.grid.crs is None
        if not entry.date:
            entry.date = (flight.found and flight.found.date) or name
        elif entry.date[:1].isdecimal() and entry.date != name and not is_photo:
            entry.date = typed_date(entry.date, flight.folder / SITE_FILE)
        if not entry.map:
            stem = (
                name
                if images.count(flight.image_path) == 1
                else f"{entry.date}/{flight.image_path.stem}"
            )
            entry.map = unused_name(f"{MAPS}/{stem}", map_suffix(flight.grid), taken)
            taken.add(entry.map.casefold())
            del flight.map  # which was looked for without a name
    shared = Counter(flight.date.partition(" ")[0] for flight in flights)
    for flight, name in zip(flights, names, strict=True):
        is_reported = flight.map is not None and not flight.is_new
        if (
            flight.grid.crs is None
            and is_date(flight.date)
            and shared[flight.date] > 1
            and not is_reported
        ):
            flight.entry.date += f" {name}"  # photos of one day
    return [flights[index] for index in in_date_order([one.date for one in flights], images)]


def settle_scales(flights: Sequence[Flight]) -> None:
    """Files of one type share one scale, since a guess for each would show change that is not."""
    for flight in flights:
        flight.entry.full_scale = flight.scale
    guessed = {
        flight: source
        for flight in flights
        if not flight.entry.full_scale
        and not flight.map
        and (source := flight.found)
        and source.guessed_scale
    }
    settled = [one for one in flights if one.entry.full_scale]
    for flight, source in guessed.items():
        own = source.guessed_scale or 1
        recorded = [
            one.entry.full_scale
            for one in settled
            if one.entry.full_scale and is_within(one.entry.full_scale, own, ONE_CAMERA)
        ]
        if recorded and own > max(recorded):
            raise InputError(
                f"{source.path} has values up to {own:g}, and earlier flights were read up to "
                f"{max(recorded):g}. Say which is its full brightness, with --full-scale."
            )
        flight.entry.full_scale = max(recorded or _alike(own, list(guessed.values())))


def _alike(scale: float, sources: Sequence[Source]) -> list[float]:
    guesses = [source.guessed_scale or 1 for source in sources]
    return [guess for guess in guesses if is_within(guess, scale, ONE_CAMERA)]
