"""A flight's date, from what users type or from the names of their files and folders."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from greenup.core.errors import InputError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Folders that photogrammetry programs make, inside the one that the user named.
PROGRAM_FOLDERS = re.compile(
    r"odm_orthophoto|maps?|2_mosaic|3_dsm_ortho|(out|export|result)(put)?s?"
)

YEAR, NUMBER, GAP = r"(?P<year>19[89]\d|20\d\d)", r"\d\d?", r"[-_./ ]"
NAME = r"(?<![a-z])(?P<name>jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t(ember)?)?|oct(ober)?|nov(ember)?|dec(ember)?)(?![a-z])"  # noqa: E501
DAY = rf"(?P<day>{NUMBER})(st|nd|rd|th)?"
END = r"(?!\d| ?(cm|mm|m|px|ha)(?![a-z]))"
PATTERNS = [
    rf"{YEAR}(?P<gap>{GAP})(?P<month>{NUMBER})(?P=gap){DAY}{END}",
    rf"{YEAR}年(?P<month>{NUMBER})月({DAY})?",
    rf"{YEAR}(?P<month>\d\d)(?P<day>\d\d)(\d\d\d\d(\d\d)?)?(?!\d)",
    rf"(?P<one>{NUMBER})(?P<gap>{GAP})(?P<other>{NUMBER})(?P=gap){YEAR}{END}",
    rf"{DAY}{GAP}?{NAME},?{GAP}?{YEAR}{END}",
    rf"{NAME}{GAP}?{DAY},?{GAP}{YEAR}{END}",
    rf"{YEAR}{GAP}?{NAME}({GAP}?{DAY}{END})?",
    rf"{NAME}{GAP}?{YEAR}{END}",
    rf"{YEAR}[-_./]?(?P<month>\d\d){END}",
    rf"{YEAR}{END}",
]


class AmbiguousDateError(InputError):
    """Day and month could be either way round."""


def find_date(text: str, source: object) -> str | None:
    """'2024-05-14', '2024-05' or '2024': as much as the text says."""
    for pattern in PATTERNS:
        for match in re.finditer(rf"(?<!\d){pattern}", text.lower()):
            if found := _date_of(match, source):
                return found
    return None


def _date_of(match: re.Match[str], source: object) -> str | None:
    parts = {key: value for key, value in match.groupdict().items() if value}
    if "one" in parts:
        low, high = sorted((int(parts["one"]), int(parts["other"])))
        if 1 <= low < high <= 12:
            raise AmbiguousDateError(
                f"{source} has the date {match[0]}, whose day and month could be either way round. "
                "Give it with --date as year-month-day."
            )
        parts |= {"month": str(low), "day": str(high)}
    if "name" in parts:
        parts["month"] = str(MONTHS.index(parts["name"][:3]) + 1)
    numbers = [int(parts[key]) for key in ("year", "month", "day") if key in parts]
    try:
        found = date(*[*numbers, 1, 1][:3])
    except ValueError:
        return None
    # A number such as 2048 in a name is a size, not a year.
    if len(numbers) == 1 and found.year > date.today().year + 10:
        return None
    return found.isoformat()[: 1 + 3 * len(numbers)]


def typed_date(text: object, source: object = "--date") -> str:
    found = find_date(str(text), source) or ""
    most_digits = {0: -1, 4: 4, 7: 6, 10: 14}[len(found)]  # a whole date may have a time after it
    if len(re.findall(r"\d", str(text))) > most_digits:
        raise InputError(f"{source} has '{text}', which is not a date. Write it like 2024-05-14.")
    return found


def date_in_path(path: Path) -> str | None:
    """From the file's name, else its folder's. Timestamps say when it was processed, not flown."""
    path = path.absolute()
    folder = next(
        (p for p in path.parents if not PROGRAM_FOLDERS.fullmatch(p.name.lower())), path.parent
    )
    name = path.name if path.is_dir() else path.stem
    return find_date(name, path) or find_date(folder.name, path)


def flight_dates(paths: Sequence[Path], given: Sequence[object]) -> list[str | None]:
    if not given:
        return [date_in_path(path) for path in paths]
    if len(given) != len(paths):
        raise InputError(
            f"There are {len(paths)} inputs and {len(given)} dates. "
            "Give one --date for each input, in the same order."
        )
    return [typed_date(text) for text in given]


def in_date_order(labels: Sequence[str], paths: Sequence[Path]) -> list[int]:
    """The order of flights by their dates; or as given, if any has only a name."""
    for index, label in enumerate(labels):
        if (first := labels.index(label)) != index:
            raise InputError(
                f"{paths[first]} and {paths[index]} both have the date {label}. Give each flight "
                "its own with --date. Blocks of one flight go in one folder, given as the input."
            )
    dated = all(re.fullmatch(r"\d{4}(-\d\d){0,2}", label) for label in labels)
    return sorted(range(len(labels)), key=labels.__getitem__) if dated else list(range(len(labels)))
