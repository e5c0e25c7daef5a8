"""Normalisers that part light from texture in a cosine or wavelet basis."""

from functools import lru_cache

import numpy as np
import pywt

from relit.arrays import Array, unit
from relit.lighting.normalisers.filters import positive_grey, unit_grey
from relit.lighting.normalisers.levels import equalise_histogram


def log_dct(grey: Array, *, coefficients: int = 50) -> Array:
    """DCT: the log image without its lowest cosines (Chen, Er and Wu 2006).

    It drops the mean and the next `coefficients` in zigzag order.
    """
    log = np.log(positive_grey(grey))
    log -= log.mean()
    down, across, dropped = _lowest_cosines(*log.shape, coefficients)
    # Two thin products find these few coefficients faster than a whole transform.
    return log - down.T @ (dropped * (down @ log @ across.T)) @ across


def wavelet_equalisation(grey: Array, *, emphasis: float = 1.5, wavelet: str = "db1") -> Array:
    """WA: equalise a wavelet approximation and scale its details (Du and Ward 2005).

    The response runs from about 0 to 1.
    """
    image = unit_grey(grey)
    approximation, details = pywt.dwt2(image, wavelet, mode="constant")
    # An orthonormal transform doubles the level of the approximation.
    # Means of 8-bit pixels fall on whole steps of this scale, so rounding cannot split a level.
    levels = np.rint(np.clip(approximation / 2, 0, 1) * (255 * 256)).astype(np.uint16)
    equalised = 2 * equalise_histogram(levels)
    bands = equalised, tuple(emphasis * band for band in details)
    return pywt.idwt2(bands, wavelet, mode="constant")[: image.shape[0], : image.shape[1]]


def wavelet_denoising(
    grey: Array, *, wavelet: str = "coif1", levels: int = 2, noise_ratio: float = 0.1
) -> Array:
    """WD: what soft thresholding of wavelets takes from the log image (Zhang et al. 2009).

    The texture is treated as noise, with a deviation of the finest diagonal band's mean magnitude
    over `noise_ratio`, the paper's lambda. Each band's threshold is that of BayesShrink.
    """
    approximation = np.log(positive_grey(grey))
    pyramid = []
    for _ in range(levels):
        shape = approximation.shape
        approximation, details = pywt.dwt2(approximation, wavelet)
        pyramid.append((shape, details))
    noise = (float(np.abs(pyramid[0][1][2]).mean()) / noise_ratio) ** 2
    texture = None
    for (height, width), details in reversed(pyramid):
        removed = tuple(_shrinkage(band, noise) for band in details)
        texture = pywt.idwt2((texture, removed), wavelet)[:height, :width]
    return np.asarray(texture)


def _shrinkage(band: Array, noise: float) -> Array:
    """The part of a band that soft thresholding removes, given the noise's variance."""
    signal = float(np.square(band).mean()) - noise
    if signal <= 0:
        return band
    threshold = noise / signal**0.5
    return np.clip(band, -threshold, threshold)


@lru_cache(maxsize=8)
def _lowest_cosines(height: int, width: int, count: int) -> tuple[Array, Array, Array]:
    """Cosines down and across, as rows, and which of their products lead the zigzag."""
    rows, columns = np.indices((min(height, count + 1), min(width, count + 1))).reshape(2, -1)
    diagonal = rows + columns
    lowest = np.lexsort((np.where(diagonal % 2, rows, columns), diagonal))[: count + 1]
    dropped = np.zeros((rows[lowest].max() + 1, columns[lowest].max() + 1), np.float32)
    dropped[rows[lowest], columns[lowest]] = 1
    return _cosines(dropped.shape[0], height), _cosines(dropped.shape[1], width), dropped


def _cosines(count: int, length: int) -> Array:
    waves = np.cos(np.outer(np.arange(count), np.arange(length) + 0.5) * np.pi / length)
    return unit(waves).astype(np.float32)
