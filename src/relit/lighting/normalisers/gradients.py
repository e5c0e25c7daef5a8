"""Normalisers built on ratios of local differences, in which smooth light cancels."""

from collections.abc import Sequence

import cv2
import numpy as np

from relit.arrays import Array
from relit.lighting.normalisers.filters import (
    ROUNDING,
    blur,
    positive_grey,
    unit_grey,
    window_radius,
)


def gradientfaces(grey: Array, *, sigma: float = 0.75) -> Array:
    """GRF: the direction of the smoothed gradient (Zhang et al. 2009).

    In radians from 0 to 2 pi, turning from right to down. Flat areas have no direction and give 0.
    """
    smooth = blur(unit_grey(grey), sigma)
    across, down = (
        cv2.Sobel(smooth, -1, dx, dy, ksize=1, borderType=cv2.BORDER_REPLICATE)
        for dx, dy in ((1, 0), (0, 1))
    )
    for slope in (across, down):
        slope[np.abs(slope) < ROUNDING] = 0
    direction = np.arctan2(down, across)
    return direction + (direction < 0) * np.float32(2 * np.pi)


def weberface(grey: Array, *, sigma: float = 1.0, size: int = 3, alpha: float = 2.0) -> Array:
    """WEB: each pixel's contrast with its window, relative to itself (Wang et al. 2011).

    The image is first blurred by `sigma`. The response is the arctangent of `alpha` times the
    summed contrast, in radians.
    """
    window_radius(size)
    smooth = blur(positive_grey(grey), sigma)
    mean = cv2.blur(smooth, (size, size), borderType=cv2.BORDER_REPLICATE)
    return np.arctan(alpha * size**2 * (1 - mean / smooth))


def multi_scale_weberface(
    grey: Array,
    *,
    scales: Sequence[tuple[float, int, float]] = ((1.0, 3, 2.0), (0.75, 5, 0.2), (0.5, 7, 0.02)),
) -> Array:
    """MSW: the mean of Weberfaces, one for each (sigma, size, alpha) in `scales`."""
    faces = [weberface(grey, sigma=sigma, size=size, alpha=alpha) for sigma, size, alpha in scales]
    return np.mean(faces, axis=0)
