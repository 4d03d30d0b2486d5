"""All that the maps of a site show: areas, change, verdicts and accuracy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shapely import Geometry

from greenup.accuracy.checks import Checked, map_for
from greenup.accuracy.estimates import Strata
from greenup.accuracy.points import CheckPoints, read_points
from greenup.core.errors import InputError
from greenup.core.legend import NODATA, Legend
from greenup.core.progress import Progress
from greenup.geo.coverage import Areas
from greenup.geo.grid import Grid
from greenup.imagery.finding import split_layer
from greenup.mapping.classmap import ClassMap
from greenup.measures.criteria import Criterion, cover_classes, read_criteria
from greenup.measures.patches import CellRule, Sparse
from greenup.measures.scan import Scan, scan, signature
from greenup.measures.verdicts import Evidence, Verdict, judge, judge_patches
from greenup.survey.change import Comparison, compare_dates, require_overlap
from greenup.survey.zones import SITE, Zones, read_zones

# Where no criterion defines sparse ground, the report still shows where the cover is thin.
USUAL_CELL_M, USUAL_SPARSE_BELOW = 5, 0.3

Region = tuple[str, bool]  # a zone, and whether its exempt areas are taken out


@dataclass(frozen=True)
class Terms:
    """What a site is held to. Reading it checks it, so that faults show before any slow work."""

    zones: Zones
    criteria: list[Criterion]
    points: list[CheckPoints]
    files: list[Path]

    @classmethod
    def read(
        cls,
        grids: dict[Path, Grid],
        legend: Legend,
        zones: Path | str | None = None,
        zones_crs: str | None = None,
        exempt: Path | str | None = None,
        criteria: Path | str | None = None,
        checked: Sequence[Path | str] = (),
    ) -> "Terms":
        plain = [path for path, grid in grids.items() if grid.crs is None]
        if 0 < len(plain) < len(grids):
            raise InputError(
                f"{plain[0]} has no coordinate system, and the others have. "
                "Export it as a georeferenced GeoTIFF, or run it on its own."
            )
        require_overlap(grids)
        plan = read_zones(zones, exempt, zones_crs, grids)
        rules = read_criteria(criteria, legend, list(plan.shapes))
        if plain and (sized := [rule for rule in rules if rule.measure != "share"]):
            raise InputError(
                f"{plain[0]} has no coordinate system, so '{sized[0].name}' in {criteria} cannot "
                "be measured. Export it as a georeferenced GeoTIFF."
            )
        points = [read_points(file, legend, list(grids.values())) for file in checked]
        return cls(
            plan,
            rules,
            points,
            [split_layer(f)[0] for f in (zones, exempt, criteria, *checked) if f],
        )


@dataclass(frozen=True)
class Thin:
    """The sparse patches of one zone under one rule."""

    zone: str
    cell_m: float
    below: float
    sparse: Sparse


@dataclass
class Dated:
    """What one map shows."""

    source: ClassMap
    scanned: Scan
    thin: list[Thin] = field(default_factory=list)
    checked: Checked | None = None
    strata: dict[object, Strata] = field(default_factory=dict)

    @property
    def signature(self) -> str:
        return signature(self.scanned.areas[SITE, False])

    def areas(self, zone: str) -> Areas:
        """m² of each class, and last of unmapped ground. `site` is by definition all mapped."""
        areas = self.scanned.areas[zone, False].copy()
        areas[-1] *= zone != SITE
        return areas


@dataclass(frozen=True)
class Findings:
    terms: Terms
    dates: list[Dated]
    cover: tuple[str, ...]
    comparison: Comparison | None
    verdicts: list[Verdict]
    unused_points: list[Path]  # drawn on a map that has since been restated

    @property
    def legend(self) -> Legend:
        return self.dates[0].source.legend

    @property
    def cover_ids(self) -> list[int]:
        return [self.legend.names.index(name) for name in self.cover]

    @property
    def signatures(self) -> list[str]:
        return [dated.signature for dated in self.dates]

    @property
    def zones(self) -> list[str]:
        return [SITE, *self.terms.zones.shapes]

    @property
    def has_hectares(self) -> bool:
        return self.dates[0].source.grid.crs is not None


def find(
    maps: Sequence[ClassMap], terms: Terms, folder: Path, progress: Progress, restated: bool = False
) -> Findings:
    """Maps of gains and losses are written under `folder`."""
    legend, cover = maps[0].legend, cover_classes(maps[0].legend, terms.criteria)
    work = [_Work(source, terms, cover, is_last=source is maps[-1]) for source in maps]
    dates = [one.scan(progress) for one in work]

    signatures = [dated.signature for dated in dates]
    points_of = defaultdict(list)
    for points in terms.points:
        points_of[map_for(points, maps, signatures)].append(points)
    if (unused := points_of[None]) and not restated:
        raise InputError(
            f"{unused[0].path} was drawn on another "
            f"map{f' of {unused[0].date}' * bool(unused[0].date)}, "
            "so it cannot check these. Add that map, or draw new points with `greenup sample`."
        )
    verdicts = []
    for index, (one, dated) in enumerate(zip(work, dates, strict=True)):
        if points_of[index]:
            dated.checked = Checked.of(points_of[index], dated.source, one.zones)
            if len(dated.checked.points):
                dated.strata = dated.checked.strata(dated.source, dict(one.regions.items()))
        verdicts += one.judge(dated)

    comparison = None
    if len(maps) > 1 and maps[0].grid.crs:
        with progress.task("Comparing dates") as update:
            ids = [legend.names.index(name) for name in cover]
            comparison = compare_dates(maps, terms.zones, ids, folder, update)
    return Findings(terms, dates, cover, comparison, verdicts, [points.path for points in unused])


class _Work:
    """The regions and cell rules that the terms ask of one map."""

    def __init__(self, source: ClassMap, terms: Terms, cover: Sequence[str], is_last: bool) -> None:
        self.source = source
        self.criteria = terms.criteria
        self.zones = terms.zones.in_crs(source.grid.crs)
        self.patch_rules = [
            (
                zone,
                self._rule(zone, one.cell_m or 0, one.classes, one.exclude),
                one.sparse_below or 0,
            )
            for one in self.criteria
            if one.is_about_patches
            for zone in one.zones
        ]
        if is_last and source.grid.crs and not self.patch_rules:
            cell_m = max(USUAL_CELL_M, 4 * (source.grid.resolution_m() or 0))
            self.patch_rules = [(SITE, self._rule(SITE, cell_m, cover, ()), USUAL_SPARSE_BELOW)]
        judged = {
            zone for one in self.criteria for zone in (*one.zones, one.reference_zone) if zone
        }
        judged |= {zone for zone, _, _ in self.patch_rules}
        keys = [
            *((zone, False) for zone in (SITE, *self.zones.shapes)),
            *map(self._counted, sorted(judged)),
        ]
        self.regions: dict[Region, Geometry | None] = {
            (zone, less): self.zones.shape(zone, source.grid, less)
            for zone, less in dict.fromkeys(keys)
        }

    def _counted(self, zone: str) -> Region:
        return zone, self.zones.exempt is not None

    def _rule(
        self, zone: str, cell_m: float, cover: Sequence[str], exclude: Sequence[str]
    ) -> CellRule:
        own, left_out = (
            tuple(map(self.source.legend.names.index, names)) for names in (cover, exclude)
        )
        unknown = tuple(index for index in self.source.unknown if index not in own + left_out)
        margins = self.source.overstated(own), self.source.understated(own + left_out)
        if zone == SITE:  # which ends where the data end
            return CellRule(cell_m, own, (NODATA, *left_out), unknown, *margins)
        return CellRule(cell_m, own, left_out, (NODATA, *unknown), *margins)

    def scan(self, progress: Progress) -> Dated:
        rules = [(self._counted(zone), rule) for zone, rule, _ in self.patch_rules]
        with progress.task(f"Measuring {self.source.path.name}") as update:
            scanned = scan(self.source, self.regions, rules, update)
        dated = Dated(self.source, scanned)
        for zone, rule, below in dict.fromkeys(self.patch_rules):
            region = self._counted(zone)
            sparse = scanned.cells[region, rule].sparse(below, scanned.off_map_m2[region])
            dated.thin.append(Thin(zone, rule.cell_m, below, sparse))
        scanned.cells.clear()
        return dated

    def judge(self, dated: Dated) -> list[Verdict]:
        source = self.source
        thin = dict(zip(dict.fromkeys(self.patch_rules), dated.thin, strict=True))

        def evidence(zone: str) -> Evidence:
            areas = dated.scanned.areas[self._counted(zone)]
            strata = dated.strata.get(self._counted(zone)) or Strata.unchecked(areas[:-1])
            return Evidence(strata, areas[-1] * (zone != SITE), source)

        verdicts = []
        for one in self.criteria:
            for zone in one.zones:
                if one.is_about_patches:
                    key = (
                        zone,
                        self._rule(zone, one.cell_m or 0, one.classes, one.exclude),
                        one.sparse_below or 0,
                    )
                    verdicts.append(judge_patches(source, zone, one, thin[key].sparse))
                else:
                    reference = evidence(one.reference_zone) if one.reference_zone else None
                    verdicts.append(judge(source.date, zone, one, evidence(zone), reference))
        return verdicts
