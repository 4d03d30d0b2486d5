"""Finding a window of one flight in another, by edges that do not move with the sun."""

from math import dist

import cv2
import numpy as np
from numpy.typing import NDArray

from greenup.imagery.scene import Rgb, Valid

Edges = NDArray[np.float32]  # (H, W, 2 per cue): each edge's direction, of length 0 to 1
Plane = NDArray[np.float32]  # (H, W)
COLOUR, SHADING = slice(0, 2), slice(2, 4)  # the cues' channels; a map has only the first

LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 4)  # the 4 calms the noise of near-black
# From the logarithms of red, green and blue. Shade is darker and bluer, but hardly greener.
BRIGHTNESS, GREENNESS = np.array([[0.3, 0.5, 0.2]]), np.array([[-0.5, 1, -0.5]])
SHADOW_CONTRAST = 0.2  # the least step in log brightness that may be a shadow's edge
SHADOW_TINT = 0.25  # the most that a shadow changes greenness, per change in brightness
FAINT_SLOPE = 0.004  # per pixel; about the noise of 8-bit values
RIVAL_SHARE = 0.75  # of the best correlation: another place that reaches it makes a match unclear
MIN_CORRELATION_PX = 8  # over a window's side; unrelated windows stay below it


def image_edges(rgb: Rgb, valid: Valid) -> Edges:
    """Edges of colour, and those edges of brightness that are too weak to be a shadow's."""
    logs = cv2.GaussianBlur(cv2.LUT(rgb, LOGARITHM), (5, 5), 0.9)
    brightness = cv2.transform(logs, BRIGHTNESS)
    *bright, bright_slope = _gradient(brightness)
    *green, green_slope = _gradient(cv2.transform(logs, GREENNESS))
    inside = _well_inside(valid)

    contrast = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    # Rough ground, such as gravel, has strong edges everywhere and keeps its weaker half.
    usual = np.median(contrast[::3, ::3])
    lit = inside & (contrast <= max(SHADOW_CONTRAST, usual))
    bright_weight = lit / (bright_slope + FAINT_SLOPE)
    colour_slope = np.maximum(green_slope - SHADOW_TINT * bright_slope, 0)
    green_weight = inside * colour_slope / (colour_slope + FAINT_SLOPE) / (green_slope + 1e-9)
    channels = [part * green_weight for part in green] + [part * bright_weight for part in bright]
    return np.asarray(cv2.merge(channels), np.float32)


def map_edges(tones: NDArray[np.uint8], valid: Valid) -> Edges:
    """Edges between classes, from a picture with a grey for each."""
    *gradient, slope = _gradient(cv2.GaussianBlur(tones.astype(np.float32) / 255, (5, 5), 0.9))
    weight = _well_inside(valid) / (slope + 5 * FAINT_SLOPE)
    return np.asarray(cv2.merge([part * weight for part in gradient]), np.float32)


def _gradient(values: cv2.typing.MatLike) -> tuple[Plane, Plane, Plane]:
    """Across, down, and its length."""
    across = cv2.Sobel(values, cv2.CV_32F, 1, 0, scale=1 / 8).astype(np.float32, copy=False)
    down = cv2.Sobel(values, cv2.CV_32F, 0, 1, scale=1 / 8).astype(np.float32, copy=False)
    return across, down, np.sqrt(across * across + down * down)


def _well_inside(valid: Valid) -> Valid:
    """Where the data ends is no edge on the ground."""
    return cv2.erode(valid.view(np.uint8), np.ones((7, 7), np.uint8)) > 0


def locate(window: Edges, around: Edges) -> tuple[float, float] | None:
    """The columns and rows from the middle of `around` to where `window` lies in it.

    None unless one place alone fits. Repeating rows fit at many places, a straight front of
    regrowth fits along a line, and plants that grew all round fit on a ring.
    """
    surfaces = [
        cv2.matchTemplate(around[..., cue], window[..., cue], cv2.TM_CCORR)
        for cue in (COLOUR, SHADING)[: window.shape[2] // 2]
    ]
    by_colour = _lone_peak(surfaces[0], window[..., COLOUR], around[..., COLOUR])
    if len(surfaces) == 1:
        return by_colour
    by_both = _lone_peak(cv2.add(*surfaces), window, around)
    # Brightness is the sharper, but soft shadows remain in it, so colour has the last word.
    if by_colour and (by_both is None or dist(by_colour, by_both) > 1):
        return by_colour
    return by_both


def _lone_peak(
    surface: cv2.typing.MatLike, window: Edges, around: Edges
) -> tuple[float, float] | None:
    _, best, _, (col, row) = cv2.minMaxLoc(surface)
    side = len(window)
    there = around[row : row + side, col : col + side]
    if best <= MIN_CORRELATION_PX / side * max(cv2.norm(window) * cv2.norm(there), 1):
        return None
    high = (surface > RIVAL_SHARE * best).view(np.uint8)
    count, _, boxes, centres = cv2.connectedComponentsWithStats(high)
    is_cut_off = np.count_nonzero(high[1:-1, 1:-1]) < np.count_nonzero(high)
    if count != 2 or is_cut_off:  # the background counts as one
        return None
    width = min(boxes[1, cv2.CC_STAT_WIDTH], boxes[1, cv2.CC_STAT_HEIGHT])
    if np.hypot(*(centres[1] - (col, row))) > max(1, width / 6):
        return None
    reach = len(surface) // 2
    return (
        col - reach + _vertex(*surface[row, col - 1 : col + 2].tolist()),
        row - reach + _vertex(*surface[row - 1 : row + 2, col].tolist()),
    )


def _vertex(before: float, peak: float, after: float) -> float:
    """How far past the peak lies the top of a parabola through three values."""
    return (before - after) / (2 * (before - 2 * peak + after) - 1e-12)
