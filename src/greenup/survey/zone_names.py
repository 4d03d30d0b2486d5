"""What a zone plan calls its parcels. Parcels merge only under a name that was meant as one."""

import re
from collections import Counter
from pathlib import Path

import shapely

from greenup.core.errors import InputError, choices
from greenup.core.text import name_key
from greenup.geo.features import Features, text_of

NAME_FIELDS = ("name", "zone", "zone_name", "zonename", "名称", "分区", "label", "title", "zone_id")
NAME_WORDS = re.compile("name|zone|名称|分区")
BOOKKEEPING = re.compile("handle|subclasses|globalid|guid")
SPOT_HEIGHT = re.compile(r"[-+]?\d+[.,]\d+ ?m?")


def zone_names(areas: Features, everything: Features, field: str) -> tuple[list[str], str]:
    """A name for each of `areas`, and the field that gave them. Those without are numbered."""
    key = name_key(field)
    if key and key not in (known := {name for fields in areas.fields for name in fields}):
        raise InputError(
            f"{areas.path} has no field '{field}' to name its zones. Give another with "
            f"--zones-field. {choices(key, sorted(known))}"
        )
    if not key and areas.path.suffix.lower() == ".dxf":
        names = _drawn_names(areas, everything)
    else:
        key = key or _naming_field(areas)
        names = areas.column(key)
    taken = set(names)
    for number, name in enumerate(names, 1):
        if not name:
            names[number - 1] = f"zone {number}" + (
                "" if f"zone {number}" not in taken else " (unnamed)"
            )
    return names, areas.spelt.get(key, key)


def _naming_field(areas: Features) -> str:
    keys = dict.fromkeys(key for fields in areas.fields for key in fields)
    columns = {key: values for key in keys if any(values := areas.column(key))}
    named = [key for key in NAME_FIELDS if key in columns]
    named += [key for key in columns if NAME_WORDS.search(key) and key not in named]
    texts = [
        key
        for key in columns
        if isinstance(areas.fields[0].get(key), str)
        and not BOOKKEEPING.search(key)
        and areas.path.suffix.lower() not in (".kml", ".kmz")
    ]

    def tells_apart(key: str) -> bool:
        return key in columns and len(set(columns[key]) - {""}) == len(areas.shapes)

    if not named:
        return next(filter(tells_apart, [*texts, "id"]), "")
    best, filled = named[0], list(filter(None, columns[named[0]]))
    if len(set(filled)) == len(filled):
        return best
    is_one_value = len(set(filled)) == 1
    if is_one_value and best not in NAME_FIELDS:  # the mine's name, or its owner's
        varied = [key for key in named if len(set(columns[key])) > 1]
        return next(iter([*varied, *filter(tells_apart, [*texts, "id"])]), "")
    rivals = list(filter(tells_apart, [*named, *texts] if is_one_value else named))
    if rivals:
        raise _which_field(
            areas.path, areas.spelt.get(best, best), areas.spelt.get(rivals[0], rivals[0])
        )
    return best


def _which_field(path: Path, repeating: str, distinct: str) -> InputError:
    return InputError(
        f"{path} has parcels that share a '{repeating}' and differ in '{distinct}'. Add "
        f"--zones-field {distinct} to judge each on its own, or --zones-field {repeating} to join them."
    )


def _drawn_names(areas: Features, everything: Features) -> list[str]:
    """CAD names a parcel with text drawn on it. Text belongs to the smallest parcel that holds it."""
    texts, tree = [""] * len(areas.shapes), shapely.STRtree(areas.shapes)
    for shape, fields in zip(everything.shapes, everything.fields, strict=True):
        text = text_of(fields.get("text"))
        if shape.geom_type == "Point" and text:
            holders = tree.query(shape, predicate="within").tolist()
            if holders:
                smallest = min(holders, key=lambda index: areas.shapes[index].area)
                if not texts[smallest] or SPOT_HEIGHT.fullmatch(texts[smallest]):
                    texts[smallest] = text
    layers = areas.column("layer")
    on_layer, with_text = Counter(layers), Counter(texts)
    return [
        text
        if text and not (SPOT_HEIGHT.fullmatch(text) and with_text[text] > 1)
        else layer
        if on_layer[layer] == 1 and layer != "0"
        else ""
        for text, layer in zip(texts, layers, strict=True)
    ]
