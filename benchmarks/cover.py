"""The built-in model on real ground that took no part in its training or tuning."""

from xml.etree import ElementTree

import cv2
import numpy as np
import rasterio

import greenup
from benchmarks.harness import row
from cover_model.points import Points
from cover_model.sites import sites_for
from greenup.imagery.scene import Picture, Pixels
from greenup.imagery.sources import Source
from greenup.mapping.models import MapSettings, open_mapper
from greenup.runtime.cover import DRY, LEGEND, UNSURE, WATER

PLANTS = LEGEND.roles.cover
# Pictures of about 5 cm or finer, and how many of their pixels make 5 cm.
FINE_SITES = {"india-nitr": 1.25, "finland-conifers": 1.1, "australia-beach": 2.5, "caliterra": 0.7}


def out_of(found, among):
    return f"{(found & among).sum()} of {among.sum()}" if among.any() else ""


def cover_sites(inputs):
    cover, greenness = (open_mapper(MapSettings(name)) for name in ("cover", "greenness"))
    over, under = cover.margins.of(PLANTS), cover.margins.of(set(LEGEND.names[:UNSURE]) - {*PLANTS})
    print()
    row(
        "Site",
        "Plants found",
        "by `greenness`",
        "False plants",
        "by `greenness`",
        "Water found",
        "`unsure`",
        "True cover",
        "Unchecked range",
    )
    row(*["---"] * 9)

    def counts(truth, ours, theirs):
        plants = truth <= DRY
        found = [
            out_of(as_plant, real)
            for real in (plants, ~plants)
            for as_plant in (ours <= DRY, theirs == 0)
        ]
        return *found, out_of(ours == WATER, truth == WATER)

    everything, inside = [], 0
    for site in sites_for("benchmark"):
        points = Points.read(inputs.imagery, site)
        ours, theirs = points.mapped(cover), points.mapped(greenness)
        everything.append((points.truth, ours.at_points, theirs.at_points))
        shares, true = ours.pixels / ours.pixels.sum(), np.mean(points.truth <= DRY)
        mapped = shares[: DRY + 1].sum()
        low, high = max(mapped - over, 0), min(mapped + shares[UNSURE] + under, 1)
        inside += low <= true <= high
        span = f"{low:.0%} to {high:.0%}" + ("" if low <= true <= high else ", **outside**")
        row(site.name, *counts(*everything[-1]), f"{shares[UNSURE]:.0%}", f"{true:.0%}", span)
    pooled = map(np.concatenate, zip(*everything, strict=True))
    row("All", *counts(*pooled), "", "", f"holds at {inside} of {len(everything)}")
    print()


def cover_crowns(inputs):
    """The middle half of each box that people drew round a tree."""
    for name, last_plant in (("cover", DRY), ("greenness", 0)):
        mapper, shares = open_mapper(MapSettings(name)), []
        for boxes in sorted(inputs.imagery.glob("crowns/*.xml")):
            with Source(boxes.with_suffix(".tif")).open() as scene:
                classes = mapper.classes(scene)
            for box in ElementTree.parse(boxes).iter("bndbox"):
                left, top, right, bottom = (
                    int(box.findtext(k)) for k in ("xmin", "ymin", "xmax", "ymax")
                )
                down, across = (bottom - top) // 4, (right - left) // 4
                middle = classes[top + down : bottom - down, left + across : right - across]
                shares.append(np.mean(middle <= last_plant))
        found = np.mean(np.array(shares) > 0.5)
        row(f"{len(shares)} conifer crowns, `{name}`", f"{found:.0%} found")


def cover_dates(inputs):
    flights = sorted(inputs.imagery.glob("beach-orthos/*.tif"))
    for name, plants in (("cover", PLANTS), ("greenness", ["vegetation"])):
        measured = greenup.survey(flights, inputs.work / "out", model=name, overwrite=True)
        shares = np.zeros(len(flights))
        for area in measured.areas:
            if area.zone == "common" and area.name in plants:
                shares[list(measured.maps).index(area.date)] += area.share
        row(
            f"Nine beach flights, `{name}`",
            f"cover {shares.min():.1%} to {shares.max():.1%}",
            verdict=f"range {np.ptp(shares) / shares.mean():.2f} of the mean",
        )


def cover_scales(inputs):
    mapper = open_mapper(MapSettings("cover"))
    for site in (site for site in sites_for("benchmark") if site.name in FINE_SITES):
        pictures, shares = [], []
        for source in Points.read(inputs.imagery, site).sources:
            with rasterio.open(source.path) as raster:
                pictures.append(raster.read().transpose(1, 2, 0))
        for coarser in (1, 2, 4):
            zoom, classes = 1 / (FINE_SITES[site.name] * coarser), []
            for picture in pictures:
                rgb = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
                scene = Picture(inputs.work, Pixels(rgb, np.ones(rgb.shape[:2], bool)))
                classes.append(mapper.classes(scene).ravel())
            shares.append(f"{np.mean(np.concatenate(classes) <= DRY):.1%}")
        row(f"Cover at 5, 10 and 20 cm, {site.name}", "; ".join(shares))
