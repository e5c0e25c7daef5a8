"""View-dependent complex wavelet structural similarity (Toderici et al. 2010, equation 2)."""

from functools import lru_cache
from math import factorial

import cv2
import numpy as np

from relit.arrays import Array, floats, kernel
from relit.io.pixels import check_planes

_SMALLEST_SIDE = 12
"""The coarsest bands of a smaller image hold no whole window."""


def coarsest_bands(image: Array, *, scales: int = 3, orientations: int = 10) -> Array:
    """The coarsest oriented bands of a complex steerable pyramid (Portilla and Simoncelli 2000).

    For an (H, W) image, returns complex64 (orientations, h, w): each side over `2 ** (scales - 1)`,
    rounded up. The finer scales are never computed.
    """
    from scipy import fft

    rows, columns, filters = _filters(*image.shape, scales, orientations)
    spectrum = fft.fft(fft.fft(floats(image))[:, columns], axis=0)[rows]
    return fft.ifft2(filters * spectrum, overwrite_x=True)


def cw_ssim(
    first: Array,
    second: Array,
    visibility: Array | None = None,
    *,
    tau: float = 0.5,
    phase_exponent: float = 1.0,
    stability: float = 1e-4,
) -> float:
    """The similarity of two (H, W) images from 0 to 1, over 3 by 3 windows of equal-weight bands.

    A window counts by the share of its texels whose `visibility` is above `tau`, and the sum is
    divided by the visible weight, so hidden texels neither help nor harm. `phase_exponent` and
    `stability` are the paper's `r` and `K`; `K` is relative to the mean energy of a window.
    """
    check_planes(smallest=_SMALLEST_SIDE, first=first, second=second)
    bands = coarsest_bands(first), coarsest_bands(second)
    seen = np.ones(bands[0].shape[1:], np.float32)
    if visibility is not None:
        check_planes(smallest=1, visibility=visibility)
        seen *= cv2.resize(floats(visibility), seen.shape[::-1], interpolation=cv2.INTER_AREA) > tau
    return _mean_similarity(*bands, cv2.blur(seen, (3, 3)), phase_exponent, stability)


@lru_cache(maxsize=8)
def _filters(height: int, width: int, scales: int, orientations: int) -> tuple[Array, Array, Array]:
    """The rows and columns of the spectrum that the last scale holds, and its bands' filters."""
    reduced = np.array([height, width]) / 2 ** (scales - 1)
    counts = np.ceil(reduced).astype(int)
    rows, columns = (np.fft.ifftshift(np.arange(count) - count // 2) for count in counts)
    y, x = np.meshgrid(rows / (reduced[0] / 2), columns / (reduced[1] / 2), indexing="ij")
    octave = np.log2(np.maximum(np.hypot(x, y), 1e-9))
    radial = np.cos(np.pi / 2 * np.clip(octave + 1, -1, 1))
    order = orientations - 1
    gain = 2 * np.sqrt(4**order * factorial(order) ** 2 / (orientations * factorial(2 * order)))
    offsets = np.pi * np.arange(orientations)[:, None, None] / orientations
    angular = gain * np.maximum(np.cos(np.arctan2(y, x) - offsets), 0) ** order
    return rows, columns, ((-1j) ** order * radial * angular).astype(np.complex64)


@kernel
def _mean_similarity(
    first: Array, second: Array, weights: Array, exponent: float, stability: float
) -> float:
    bands, height, width = first.shape
    terms = np.empty((4, height, width), np.float32)
    columns = np.empty((4, width), np.float32)
    summed = total = 0.0
    for band in range(bands):
        for y in range(height):
            for x in range(width):
                p, g = first[band, y, x], second[band, y, x]
                real, imaginary = (
                    p.real * g.real + p.imag * g.imag,
                    p.imag * g.real - p.real * g.imag,
                )
                terms[0, y, x], terms[1, y, x] = real, imaginary
                terms[2, y, x] = np.sqrt(real * real + imaginary * imaginary)
                terms[3, y, x] = p.real**2 + p.imag**2 + g.real**2 + g.imag**2
        k = np.float32(9 * stability * terms[3].mean() + 1e-20)
        for y in range(1, height - 1):
            for t in range(4):
                for x in range(width):
                    columns[t, x] = terms[t, y - 1, x] + terms[t, y, x] + terms[t, y + 1, x]
            for x in range(1, width - 1):
                real = columns[0, x - 1] + columns[0, x] + columns[0, x + 1]
                imaginary = columns[1, x - 1] + columns[1, x] + columns[1, x + 1]
                product = columns[2, x - 1] + columns[2, x] + columns[2, x + 1]
                energy = columns[3, x - 1] + columns[3, x] + columns[3, x + 1]
                phase = (2 * np.sqrt(real * real + imaginary * imaginary) + k) / (2 * product + k)
                phase = phase if exponent == 1 else phase**exponent
                summed += weights[y, x] * (2 * product + k) / (energy + k) * phase
                total += weights[y, x]
    return summed / total if total > 0 else 0.0
