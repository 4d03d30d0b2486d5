"""Rebuild the built-in model from a folder of imagery, laid out as sites.toml says."""

import argparse
from pathlib import Path

from cover_model.packing import pack
from cover_model.sites import sites_for
from cover_model.training import RECIPE, cover_task, train
from greenup.cli.console import TERMINAL
from greenup.models.card import COVER_FOLDER

parser = argparse.ArgumentParser("python -m cover_model", description=__doc__)
parser.add_argument("imagery", type=Path)
parser.add_argument("--out", type=Path, default=COVER_FOLDER, help="Default: greenup's own copy.")
parser.add_argument("--steps", type=int, default=RECIPE.schedule.steps)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--checkpoint", type=Path, default=Path("build/cover.safetensors"))
options = parser.parse_args()
for site in (*sites_for("training"), *sites_for("calibration")):
    if not (options.imagery / site.folder).is_dir():
        parser.error(f"{options.imagery / site.folder} is missing. It comes from {site.source}.")

recipe = RECIPE.changed({"schedule": {"steps": options.steps}})
task = cover_task(options.imagery, recipe, options.seed)
segmenter, card = train(task, recipe, options.seed, options.checkpoint, TERMINAL)
card = pack(options.out, segmenter, card, task.calibration)
options.checkpoint.unlink(missing_ok=True)
print(f"Wrote {options.out}. Doubt: {card.doubt}.")
