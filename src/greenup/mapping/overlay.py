"""A map laid over its image, for people to look at."""

import cv2
import numpy as np

from greenup.core.classes import Classes
from greenup.core.legend import Legend
from greenup.imagery.scene import Rgb

OPACITY = 0.45


def overlay(rgb: Rgb, classes: Classes, legend: Legend) -> Rgb:
    """Pixels without a class show the image alone."""
    colours = cv2.applyColorMap(classes, legend.palette()[:, None])
    blended = cv2.addWeighted(rgb, 1 - OPACITY, colours, OPACITY, 0)
    if (bare := classes >= len(legend)).any():
        cv2.copyTo(rgb, bare.view(np.uint8), blended)
    return blended
