"""The speed of `train` and `evaluate`."""

import csv
from itertools import pairwise
from statistics import median

from benchmarks.harness import cli, peer, row, timed


def history(folder):
    return list(csv.DictReader((folder / "history.csv").read_text("utf-8-sig").splitlines()))


def one_round(inputs, base):
    """A recipe that validates only at its end."""
    path = inputs.work / f"{base}.toml"
    path.write_text(f'base = "{base}"\n[validation]\nrounds = 1\n', encoding="utf-8")
    return path


def steps(inputs, device="cpu", count=8):
    """The paper's recipe, with its data loading. The peer's crops are already in memory."""
    import torch

    (train, _, legend), out = inputs.labelled(), inputs.work / "out"
    recipe = one_round(inputs, "msfe")
    options = "--recipe", recipe, "--weights", "none", "--steps", count, "--device", device
    cli("train", train, "--legend", legend, "--out", out, *options, clear=out)
    rows = history(out)[1 :: max(count // 40, 1)]  # less the first step, which warms up
    ours = median(
        (int(b["step"]) - int(a["step"])) / (float(b["seconds"]) - float(a["seconds"]))
        for a, b in pairwise(rows)
    )
    # Without native bf16 the peer is many times faster in float32, so it gets that.
    precision = "bf16" if device != "cpu" or torch.cpu._is_avx512_bf16_supported() else "float32"
    theirs = float(peer("training_steps", device, precision, 8, count // 2).stdout)
    row(
        "`train`, MSFE on MiT-B0, 8 × 512 px",
        f"{ours:.2f} steps/s",
        f"transformers, {precision}",
        f"{theirs:.2f} steps/s",
        f"{ours / theirs:.1f}×",
    )


FIRST_STEP = """
import contextlib, greenup, os, sys
class Stop(greenup.Progress):
    @contextlib.contextmanager
    def task(self, name):
        yield lambda done: name == "Training" and os._exit(0)
greenup.train(*sys.argv[1:], device="cpu", overwrite=True, progress=Stop())
"""


def first_step(inputs):
    ours = timed("-c", FIRST_STEP, inputs.labelme(), inputs.work / "out")
    row("`train` on 2,700 Labelme files, to the end of its first step", ours)


def from_disk(inputs, count=100):
    """The 2,700 images take 11 GB decoded, and the recipe holds 2 GB."""
    out, validation, rates = inputs.work / "out", inputs.labelme(2), []
    for data in (inputs.labelme(), inputs.labelme(100)):
        cli(
            "train",
            data,
            "--val",
            validation,
            "--out",
            out,
            "--recipe",
            one_round(inputs, "quick"),
            "--steps",
            count,
            clear=out,
        )
        first, *_, last = history(out)
        rates.append((count - 1) / (float(last["seconds"]) - float(first["seconds"])))
    ours, held = (f"{rate:.1f} steps/s" for rate in rates)
    row(
        "`train`, `quick`, a set larger than memory",
        ours,
        "one in memory",
        held,
        f"{rates[0] / rates[1]:.0%}",
    )
