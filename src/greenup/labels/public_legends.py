"""The classes of the public datasets, in the order that their makers score them."""

from collections.abc import Iterable

from greenup.core.legend import Legend, hex_colour, legend_of
from greenup.labels.colours import voc_palette


def _coloured(names: Iterable[str], colours: Iterable[Iterable[int]]) -> Legend:
    return Legend(dict(zip(names, map(hex_colour, colours), strict=False)))


AEROSCAPES = legend_of(
    (
        *("background", "person", "bike", "car", "drone", "boat", "animal", "obstacle"),
        *("construction", "vegetation", "road", "sky"),
    )
)

VOC = _coloured(
    (
        *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat"),
        *("chair", "cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant"),
        *("sheep", "sofa", "train", "tvmonitor"),
    ),
    voc_palette(),
)

# By stored id. Every other id is ignored.
CITYSCAPES = {
    7: "road",
    8: "sidewalk",
    11: "building",
    12: "wall",
    13: "fence",
    17: "pole",
    19: "traffic light",
    20: "traffic sign",
    21: "vegetation",
    22: "terrain",
    23: "sky",
    24: "person",
    25: "rider",
    26: "car",
    27: "truck",
    28: "bus",
    31: "train",
    32: "motorcycle",
    33: "bicycle",
}
LOVEDA = dict(
    enumerate(("background", "building", "road", "water", "barren", "forest", "agriculture"), 1)
)

# COCO never used these ids. The names of the others are in each annotation file.
COCO_STUFF_UNUSED = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83, 91)

UAVID = Legend(
    {
        "clutter": "#000000",
        "building": "#800000",
        "road": "#804080",
        "static car": "#C000C0",
        "tree": "#008000",
        "low vegetation": "#808000",
        "human": "#404000",
        "moving car": "#400080",
    }
)
