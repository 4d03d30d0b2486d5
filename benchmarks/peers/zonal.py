"""Print exactextract's pixels per class and zone. Of two maps on one grid, per pair of classes.

It does less than greenup: no true areas, shift between dates, areas of each date, or report.

    zonal.py ZONES MAP [LATER_MAP]
"""

import json
import sys
from pathlib import Path

import exactextract
import rasterio

zones, counted, *later = sys.argv[1:]
if later:
    with rasterio.open(counted) as before, rasterio.open(later[0]) as after:
        counted = "/vsimem/pairs.tif"
        with rasterio.open(counted, "w", **before.profile | {"compress": None}) as pairs:
            for _, window in before.block_windows():
                pairs.write(
                    16 * before.read(window=window) + after.read(window=window), window=window
                )
features = json.loads(Path(zones).read_bytes())["features"]
found = exactextract.exact_extract(counted, features, ["unique", "frac", "count"])
print(json.dumps([zone["properties"] for zone in found], default=lambda values: values.tolist()))
