"""`greenup inspect`."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from greenup.core.card import CARD, Card, Model
from greenup.core.errors import InputError
from greenup.core.legend import Legend
from greenup.core.metrics import count_values
from greenup.core.outputs import check_outputs, distinct_names, staged, staged_file
from greenup.core.progress import SILENT, Progress
from greenup.core.text import name_key
from greenup.core.threads import in_threads
from greenup.imagery.bands import NotColourError
from greenup.imagery.finding import (
    Paths,
    checked_source,
    existing,
    files_under,
    imagery_among,
    is_image,
)
from greenup.imagery.gdal import gdal_settings, grid_of, open_raster
from greenup.imagery.grid import Grid, describe_crs
from greenup.imagery.photo import MAX_PIXELS
from greenup.imagery.resample import resampled
from greenup.imagery.scene import Rgb
from greenup.imagery.sources import Source
from greenup.labels.labelset import LabelSet, NoLabelsError, find_labelled
from greenup.labels.sample import Sample
from greenup.mapping.mapfile import write_png
from greenup.mapping.overlay import overlay
from greenup.training.pieces import for_scoring

SHEET_IMAGES = 12


@dataclass(frozen=True)
class ImageFacts:
    path: Path
    width: int
    height: int
    crs: str
    resolution_m: float | None  # for a drone photo, an estimate
    bands: str
    valid_share: float | None
    notes: list[str]


@dataclass(frozen=True)
class LabelFacts:
    images: int
    sides: dict[str, int]
    pixels: dict[str, int]
    ignored_pixels: int
    similar_names: list[tuple[str, str]]
    on_both_sides: list[tuple[Path, Path]]
    sheet: Path


@dataclass(frozen=True)
class Inspection:
    models: dict[Path, Card]
    images: list[ImageFacts]
    labels: LabelFacts | None
    skipped: list[tuple[Path, str]]


def inspect(
    paths: Paths,
    *,
    legend: Path | str | Legend | None = None,
    masks: Path | str | None = None,
    sheet: Path | str | None = None,
    bands: Sequence[int] = (),
    labels_crs: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Inspection:
    """Say what greenup makes of images, labels or models. `masks` gets the labels as index PNGs."""
    given = existing(paths, layers=True)
    models = {path: Model.open(path).card for path in given if (path / CARD).is_file()}
    if not (rest := [path for path in given if path not in models]):
        return Inspection(models, [], None, [])
    with gdal_settings():
        try:
            labelled = find_labelled(rest, bands, labels_crs)
        except NoLabelsError:
            files = [
                file for path in rest for file in (files_under(path) if path.is_dir() else [path])
            ]
            if masks or not any(map(is_image, files)):
                raise
            images, skipped = _describe_images(rest, bands)
            return Inspection(models, images, None, skipped)
        facts = _describe_labels(
            labelled, labelled.legend(legend), rest, masks, sheet, overwrite, progress
        )
    return Inspection(models, [], facts, labelled.skipped)


def _describe_images(
    paths: Sequence[Path], bands: Sequence[int]
) -> tuple[list[ImageFacts], list[tuple[Path, str]]]:
    facts, skipped = [], []
    for path in paths:
        try:
            sources, left = (
                imagery_among(list(files_under(path)), bands)
                if path.is_dir()
                else ([checked_source(path, bands)], [])
            )
        except NotColourError:
            with open_raster(path) as raster:
                kind = f"{raster.count} of {raster.dtypes[0]}"
                facts.append(
                    _facts(
                        path,
                        grid_of(raster, path),
                        kind,
                        None,
                        ["it is not a colour image, so it cannot be mapped"],
                    )
                )
            continue
        facts += in_threads(_describe_image, sources, 2)
        skipped += left
    return facts, skipped


def _facts(
    path: Path,
    grid: Grid,
    bands: str,
    valid: float | None,
    notes: list[str],
    photo_m: float | None = None,
) -> ImageFacts:
    return ImageFacts(
        path,
        grid.width,
        grid.height,
        describe_crs(grid.crs),
        grid.resolution_m() or photo_m,
        bands,
        valid,
        notes,
    )


def _describe_image(source: Source) -> ImageFacts:
    with source.open() as scene:
        strips = scene.grid.window.blocks(scene.block_rows, scene.grid.width)
        valid = sum(np.count_nonzero(scene.read(strip).valid) for strip in strips) / np.prod(
            scene.grid.shape
        )
        notes, bands = list(scene.notes), "red, green, blue"
    if not source.is_photo:
        roles = source.band_roles
        numbers = zip(
            ("red", "green", "blue", "near infrared", "alpha"),
            (*roles.rgb, roles.nir, roles.alpha),
            strict=True,
        )
        bands = ", ".join(f"{name} {number}" for name, number in numbers if number)
    if (camera := source.camera).latitude is not None:
        height = "" if camera.height_m is None else f", {camera.height_m:g} m above take-off"
        notes.append(
            f"{camera.view} view from {camera.latitude:.6f}, {camera.longitude:.6f}{height}"
        )
    return _facts(source.path, scene.grid, bands, float(valid), notes, source.photo_pixel_m)


def _describe_labels(
    labelled: LabelSet,
    legend: Legend,
    roots: Sequence[Path],
    masks: Path | str | None,
    sheet: Path | str | None,
    overwrite: bool,
    progress: Progress,
) -> LabelFacts:
    from greenup.report.examples import spread  # matplotlib loads slowly
    from greenup.report.figures import draw_sheet

    samples = labelled.samples
    names = [f"{name}.png" for name in distinct_names([sample.source.path for sample in samples])]
    inputs = [path for sample in samples for path in (sample.source.path, sample.labels.path)]
    outputs = [Path(masks, name) for name in names] if masks else []
    check_outputs([*outputs, *[Path(sheet or "")] * bool(sheet)], inputs, overwrite)

    def histogram(sample: Sample) -> np.ndarray:
        pieces = for_scoring(sample, sample.source.grid)
        counts = sum(
            (count_values(sample.truth(legend, p.grid, p.window), len(legend)) for p in pieces),
            np.zeros(len(legend), int),
        )
        return np.append(counts, np.prod(sample.source.grid.shape) - counts.sum())

    totals = np.zeros(len(legend) + 1, np.int64)
    with progress.task("Reading labels") as update:
        for done, counts in enumerate(in_threads(histogram, samples), 1):
            totals += counts
            update(done / len(samples))
    if masks:
        _write_masks(Path(masks), samples, names, legend)
    sheet = Path(sheet or Path(tempfile.mkdtemp(prefix="greenup-"), "labels.png"))
    with staged_file(sheet) as scratch:
        shown = spread(list(zip(samples, names, strict=True)), SHEET_IMAGES)
        draw_sheet(
            scratch,
            [(name.removesuffix(".png"), _picture(sample, legend)) for sample, name in shown],
            4,
            legend,
        )

    # Two folders that are given together are taken to be two sides.
    sides = [
        s.side
        or next(
            (
                str(r)
                for r in roots
                if len(roots) > 1 and s.labels.path.is_relative_to(r) and r.is_dir()
            ),
            "",
        )
        for s in samples
    ]
    return LabelFacts(
        images=len(samples),
        sides={side: sides.count(side) for side in dict.fromkeys(sides) if side},
        pixels=dict(zip(legend.names, totals.tolist(), strict=False)),
        ignored_pixels=int(totals[-1]),
        similar_names=[]
        if labelled.is_public
        else _similar({*legend.names, *(n for s in samples for n in s.labels.names)}),
        on_both_sides=_on_both_sides(samples, sides) if len(set(sides)) > 1 else [],
        sheet=sheet,
    )


def _write_masks(
    folder: Path, samples: Sequence[Sample], names: Sequence[str], legend: Legend
) -> None:
    with staged(folder) as scratch:
        for sample, name in zip(samples, names, strict=True):
            if np.prod(sample.source.grid.shape) > 4 * MAX_PIXELS:
                raise InputError(f"{sample.source.path} is too large for a PNG. Leave out --masks.")
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            write_png(scratch / name, sample.truth(legend), legend, {}, transparent=False)


def _small(sample: Sample, side_px: int) -> tuple[Rgb, Grid]:
    grid = sample.source.grid
    grid = grid.resized(
        *(max(round(side * min(side_px / max(grid.shape), 1)), 1) for side in grid.shape)
    )
    with sample.source.open() as scene:
        return np.ascontiguousarray(resampled(scene, grid).read(grid.window).filled()), grid


def _picture(sample: Sample, legend: Legend) -> Rgb:
    rgb, grid = _small(sample, 400)
    return overlay(rgb, np.ascontiguousarray(sample.truth(legend, grid)), legend)


def _similar(names: set[str]) -> list[tuple[str, str]]:
    def alike(one: str, other: str) -> bool:
        one, other = name_key(one), name_key(other)
        numbered = one.rstrip("0123456789") == other.rstrip("0123456789") and one != other
        return not numbered and SequenceMatcher(None, one, other).ratio() >= 0.85

    return [pair for pair in combinations(sorted(names), 2) if alike(*pair)]


def _on_both_sides(samples: Sequence[Sample], sides: Sequence[str]) -> list[tuple[Path, Path]]:
    """Images that look the same, even if one was saved again or at another size."""

    def look(sample: Sample) -> np.ndarray:
        return (
            cv2.resize(_small(sample, 128)[0], (12, 12), interpolation=cv2.INTER_AREA)
            .ravel()
            .astype(np.float32)
        )

    looks, by_side = np.array(list(in_threads(look, samples))), defaultdict(list)
    for index, side in enumerate(sides):
        by_side[side].append(index)
    norms, pairs = (looks**2).sum(axis=1), []
    for one, other in combinations(by_side.values(), 2):
        squared = norms[one, None] + norms[other] - 2 * looks[one] @ looks[other].T
        limit = (
            np.minimum(2.0, 0.1 * looks[one].std(axis=1, keepdims=True)) ** 2 * looks.shape[1] + 8
        )
        pairs += [
            (samples[one[i]].source.path, samples[other[j]].source.path)
            for i, j in np.argwhere(squared <= limit)
        ]
    return pairs
