"""Completion criteria, as users write them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from greenup.core.errors import InputError, choices
from greenup.core.legend import Legend
from greenup.core.text import name_key, plain_keys, read_toml, validate
from greenup.survey.zones import SITE

PATCH_MEASURES = ("sparse_share", "largest_sparse_patch_m2")
GREEN_WORDS = ("veg", "forest", "tree", "grass", "shrub", "plant", "植", "林", "草")


def _number(value: Any) -> Any:
    """Accept "70%" for 0.7."""
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%").replace(",", ".")) / 100
    return value


def _names(value: Any) -> Any:
    return [str(name) for name in value] if isinstance(value, list | tuple) else [str(value)]


Number = Annotated[float, BeforeValidator(_number), Field(ge=0)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Measure = Literal[
    "share", "hectares", "ratio_to_reference", "sparse_share", "largest_sparse_patch_m2"
]


class Criterion(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    name: str
    measure: Annotated[Measure, BeforeValidator(lambda text: name_key(str(text)))]
    classes: Annotated[Names, Field(min_length=1)]
    at_least: Number | None = None
    at_most: Number | None = None
    zones: Names = ()
    exclude: Names = ()  # classes left out of the denominator
    confidence: Annotated[Number, Field(ge=0.5, lt=1)] = 0.9  # one-sided
    reference_zone: str | None = None
    cell_m: PositiveFloat | None = None
    sparse_below: Annotated[Number, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _fits_its_measure(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("give one of at_least and at_most")
        if self.measure in ("share", "sparse_share") and self.threshold > 1:
            raise ValueError(f"a share runs from 0 to 1, so write {self.threshold / 100:g}")
        needs = {
            "reference_zone": self.measure == "ratio_to_reference",
            "cell_m": self.is_about_patches,
            "sparse_below": self.is_about_patches,
        }
        for key, needed in needs.items():
            if needed != (getattr(self, key) is not None):
                raise ValueError(
                    f"the measure {self.measure} {'needs' if needed else 'takes no'} {key}"
                )
        if both := set(map(name_key, self.classes)) & set(map(name_key, self.exclude)):
            raise ValueError(f"{min(both)} is both counted and excluded")
        return self

    @property
    def threshold(self) -> float:
        return self.at_least if self.at_least is not None else self.at_most or 0

    @property
    def is_about_patches(self) -> bool:
        return self.measure in PATCH_MEASURES


class _File(BaseModel, extra="forbid"):
    criterion: Annotated[list[Criterion], Field(min_length=1)]


def read_criteria(path: Path | str | None, legend: Legend, zones: Sequence[str]) -> list[Criterion]:
    return [] if not path else resolve(plain_keys(read_toml(Path(path))), Path(path), legend, zones)


def resolve(
    data: dict[str, Any], path: Path, legend: Legend, zones: Sequence[str]
) -> list[Criterion]:
    """Criteria whose classes and zones are spelt as the legend and the zone plan spell them."""
    data = {"criterion" if key == "criteria" else key: value for key, value in data.items()}
    if isinstance(data.get("criterion"), dict):  # [criterion] for [[criterion]]
        data["criterion"] = [data["criterion"]]

    def known(
        names: Sequence[str], kind: str, allowed: Sequence[str], owner: str
    ) -> tuple[str, ...]:
        by_key = {name_key(name): name for name in allowed}
        for name in names:
            if name_key(name) not in by_key:
                raise InputError(
                    f"{path}: '{owner}' names the unknown {kind} '{name}'. {choices(name, allowed)}"
                )
        return tuple(dict.fromkeys(n if n in allowed else by_key[name_key(n)] for n in names))

    criteria: list[Criterion] = []
    for one in validate(_File, data, path).criterion:
        if one.name in (
            earlier.name
            for earlier in criteria
            if set(earlier.zones) & set(one.zones or zones or [SITE])
        ):
            raise InputError(
                f"{path} has two criteria named '{one.name}' for one zone. Rename one."
            )
        reference = known(
            [one.reference_zone] if one.reference_zone else [], "zone", [SITE, *zones], one.name
        )
        # A reference zone is undisturbed ground, which is not itself under test.
        usual = [zone for zone in zones if zone not in reference] or [SITE]
        resolved = {
            "classes": known(one.classes, "class", legend.names, one.name),
            "exclude": known(one.exclude, "class", legend.names, one.name),
            "zones": known(one.zones or usual, "zone", [SITE, *zones], one.name),
            "reference_zone": reference[0] if reference else None,
        }
        criteria.append(one.model_copy(update=resolved))
    return criteria


def cover_classes(legend: Legend, criteria: Sequence[Criterion]) -> tuple[str, ...]:
    """What counts as recovered ground in trends and in the map of gains and losses."""
    if legend.roles.cover:
        return legend.roles.cover
    for criterion in criteria:
        if criterion.at_least is not None or criterion.is_about_patches:
            return criterion.classes
    green = [name for name in legend.names if any(word in name.casefold() for word in GREEN_WORDS)]
    return tuple(
        name for name in green if not name_key(name).startswith(("non", "no_", "un", "非"))
    ) or (legend.names[0],)
