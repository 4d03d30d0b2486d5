"""`measure` and `survey`, reports included."""

import json

import numpy as np

import greenup
from benchmarks.harness import cli, peer, race, row, timed
from benchmarks.mapping import DECODE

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
