"""Maps of grey levels that depend on the histogram alone."""

import numpy as np

from relit.arrays import Array, kernel
from relit.io.colour import to_integers
from relit.lighting.checks import checked_grey
from relit.lighting.normalisers.filters import ROUNDING


def equalise_histogram(grey: Array) -> Array:
    """HE: the share of pixels at or below each pixel's level, not counting the darkest level.

    From 0 to 1. Times 255 and rounded, it is OpenCV's `equalizeHist`; 16-bit and float images
    keep 65,536 levels. A flat image comes back as it is.
    """
    levels = checked_grey(grey)
    if levels.dtype.kind == "f":
        levels = to_integers(levels.astype(np.float32), np.uint16)
    return _equalise(levels.ravel(), 1 << 8 * levels.itemsize).reshape(grey.shape)


def stretch(response: Array, *, tail: float = 0.002) -> Array:
    """Scale a normaliser's response to a float32 picture from 0 to 1.

    The share `tail` of pixels is clipped at each end. A flat response becomes mid-grey.
    """
    low, high = np.quantile(response, [tail, 1 - tail]).tolist()
    if high - low < ROUNDING:
        return np.full(response.shape, 0.5, np.float32)
    return np.clip((response - low) / (high - low), 0, 1, dtype=np.float32)


@kernel
def _equalise(pixels: Array, levels: int) -> Array:
    # Neighbours often share a level, so one counter for each would stall on its own last write.
    counts = np.zeros((4, levels), np.uint32)
    whole = len(pixels) // 4
    for i in range(whole):
        for lane in range(4):
            counts[lane, pixels[4 * i + lane]] += 1
    for level in pixels[4 * whole :]:
        counts[0, level] += 1
    table = np.empty(levels, np.float32)
    below = darkest = 0
    for level in range(levels):
        below += counts[0, level] + counts[1, level] + counts[2, level] + counts[3, level]
        darkest = darkest or below
        rest = len(pixels) - darkest
        table[level] = (below - darkest) / rest if rest else level / (levels - 1)
    equalised = np.empty(len(pixels), np.float32)
    for i in range(len(pixels)):
        equalised[i] = table[pixels[i]]
    return equalised
