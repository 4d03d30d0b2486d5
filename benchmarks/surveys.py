"""`measure` and `survey`, reports included."""

import json

import numpy as np
import rasterio

import greenup
from benchmarks.harness import cli, peer, race, row, timed
from benchmarks.mapping import DECODE
from greenup.accuracy.points import set_truth
from greenup.core.legend import MINE

GIGAPIXEL = 32_000


def zones(inputs):
    classes, plan, out = inputs.class_map(GIGAPIXEL), inputs.zones(GIGAPIXEL), inputs.work / "out"
    ours = cli("measure", classes, "--legend", "mine", "--zones", plan, "--out", out, clear=out)
    theirs = peer("zonal", plan, classes)
    race("`measure`, 200 zones on 1 Gpx", ours, "exactextract", theirs)
    measured = greenup.measure(classes, out, legend="mine", zones=plan, overwrite=True)
    hectares = np.array([area.hectares for area in measured.areas]).reshape(201, -1)
    pixel_ha, worst = hectares[0].sum() / GIGAPIXEL**2, 0  # exactextract counts pixels
    for own, zone in zip(hectares[1:], json.loads(theirs.stdout), strict=True):
        worst = max(
            worst,
            np.abs(
                own[zone["unique"]] / (np.array(zone["frac"]) * zone["count"] * pixel_ha) - 1
            ).max(),
        )
    row("Its hectares per class and zone", f"within {worst:.4%}", "exactextract")


def many_flights(inputs):
    """Every flight has a footprint of its own, so the common ground shrinks each time."""
    with rasterio.open(inputs.ortho(3072, 3072)) as raster:
        pixels, profile = raster.read(), raster.profile
    flights = []
    for number in range(21):
        inset = pixels.copy()
        inset[:, : 3 * number], inset[:, :, 3072 - 2 * number :] = 0, 0
        flights.append(inputs.work / f"flight-{2004 + number}.tif")
        with rasterio.open(flights[-1], "w", **profile) as raster:
            raster.write(inset)
    times = []
    for count in (2, 20):
        out = inputs.work / "out"
        cli("survey", *flights[:count], "--out", out, "--zones", inputs.zones(3072), clear=out)
        times.append(cli("survey", out, flights[-1]))
    ratio = f"{times[1].seconds / times[0].seconds:.1f}× as long"
    row("Adding a flight of 9 Mpx to 20", times[1], "adding it to 2", times[0], ratio)


def many_zones(inputs):
    classes, out, times = inputs.class_map(4096), inputs.work / "out", []
    criteria, points = inputs.work / "criteria.toml", inputs.work / "points.gpkg"
    criteria.write_text(
        '[[criterion]]\nname = "c"\nmeasure = "share"\nclasses = ["vegetation"]\nat_least = 0.3'
    )
    for count in (100, 1000):
        points.unlink(missing_ok=True)
        plan = inputs.zones(4096, count)
        greenup.sample(classes, points, legend="mine", zones=plan, points=10 * count, seed=0)
        set_truth(points, {n: MINE.names[n % 3] for n in range(1, 10 * count + 1)})
        terms = "--zones", plan, "--criteria", criteria, "--checked", points
        times.append(cli("measure", classes, "--legend", "mine", *terms, "--out", out, clear=out))
    ratio = f"{times[1].seconds / times[0].seconds:.1f}× as long"
    row("`measure`, 1,000 zones with ten check points each", times[1], "100 zones", times[0], ratio)


def surveyed(inputs, height, width, *options):
    out = inputs.work / "out"
    return cli("survey", inputs.ortho(height, width), "--out", out, *options, clear=out)


def greenness(inputs):
    ours = surveyed(inputs, 16_000, 16_000, "--model", "greenness")
    decoding = timed("-c", DECODE, inputs.ortho(16_000, 16_000))
    row(
        "`survey`, `greenness`, 256 Mpx",
        ours,
        "decoding alone",
        decoding,
        f"{ours.seconds / decoding.seconds:.1f}× as long",
    )


def gigapixel(inputs):
    for name, model in (
        ("greenness", "greenness"),
        ("cover", "cover"),
        ("quick", inputs.model("quick")),
    ):
        small = surveyed(inputs, 8192, 8192, "--model", model).seconds / 8192**2 * 1e9
        ours = surveyed(inputs, 10_240, 100_000, "--model", model)
        size = (inputs.work / "out/report.html").stat().st_size / 1e6
        work = f"`survey`, `{name}`, 1 Gpx, 100,000 px wide"
        row(
            work,
            f"{ours}; report {size:.1f} MB",
            "its rate on 67 Mpx",
            f"{small:.0f} s/Gpx",
            f"{ours.seconds / 1.024:.0f} s/Gpx",
        )
