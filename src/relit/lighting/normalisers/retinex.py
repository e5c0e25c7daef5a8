"""Normalisers that estimate the light by smoothing the image, and divide it out."""

from collections.abc import Sequence

import cv2
import numpy as np

from relit.arrays import Array, kernel
from relit.lighting.normalisers.filters import blur, positive_grey, window_radius


def single_scale_retinex(grey: Array, *, surround: float = 15.0) -> Array:
    """SSR: the logarithm of the image over its blur (Jobson et al. 1997).

    The blur is `exp(-r^2 / surround^2)`, as in the paper, so its sigma is `surround / sqrt(2)`.
    """
    image = positive_grey(grey)
    return np.log(image / blur(image, surround / 2**0.5))


def multi_scale_retinex(grey: Array, *, surrounds: Sequence[float] = (7.0, 15.0, 21.0)) -> Array:
    """MSR: the mean of single-scale retinex over `surrounds` (Jobson et al. 1997)."""
    return np.mean([single_scale_retinex(grey, surround=width) for width in surrounds], axis=0)


def self_quotient(grey: Array, *, size: int = 5, sigma: float = 1.0) -> Array:
    """SQI: the logarithm of the image over an edge-aware blur of itself (Wang et al. 2004).

    Each window is split at its mean, and only the larger part is averaged, with Gaussian weights.
    So a shadow's edge leaves no halo.
    """
    image = positive_grey(grey)
    padded = np.pad(image, window_radius(size), mode="symmetric")
    # Rounding must not decide the side of a pixel that equals its window's mean.
    split = cv2.blur(image, (size, size), borderType=cv2.BORDER_REFLECT) * np.float32(1 - 1e-6)
    weights = cv2.getGaussianKernel(size, sigma, cv2.CV_32F).ravel()
    return np.log(image / _blur_larger_part(padded, split, weights))


def multi_scale_self_quotient(
    grey: Array,
    *,
    scales: Sequence[tuple[int, float]] = ((3, 1.0), (5, 1.2), (11, 1.4), (15, 1.6)),
) -> Array:
    """MSQ: the mean of self-quotient images, one for each (size, sigma) in `scales`."""
    return np.mean([self_quotient(grey, size=size, sigma=sigma) for size, sigma in scales], axis=0)


@kernel
def _blur_larger_part(padded: Array, split: Array, weights: Array) -> Array:
    height, width = split.shape
    size = len(weights)
    zero, one = np.float32(0), np.float32(1)
    smooth = np.empty_like(split)
    for y in range(height):
        level = split[y]
        lead = np.zeros(width, np.float32)  # Pixels above the split, less those below it.
        for dy in range(size):
            for dx in range(size):
                row = padded[y + dy, dx:]
                for x in range(width):
                    lead[x] += one if row[x] >= level[x] else -one
        total, mass = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for dy in range(size):
            for dx in range(size):
                row, weight = padded[y + dy, dx:], weights[dy] * weights[dx]
                for x in range(width):
                    share = weight if (row[x] >= level[x]) == (lead[x] > zero) else zero
                    total[x] += share * row[x]
                    mass[x] += share
        for x in range(width):
            smooth[y, x] = total[x] / mass[x]
    return smooth
