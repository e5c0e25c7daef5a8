"""View-dependent complex wavelet structural similarity (Toderici et al. 2010, equation 2)."""

from functools import cache
from math import factorial

import cv2
import numpy as np

from relit.arrays import Array, floats, kernel


def coarsest_bands(image: Array, *, scales: int = 3, orientations: int = 10) -> Array:
    """The coarsest oriented bands of a complex steerable pyramid (Portilla and Simoncelli 2000).

    For an (n, n) image, returns complex64 (orientations, m, m), with `m = n / 2 ** (scales - 1)`.
    The finer scales are never computed.
    """
    from scipy import fft

    size = len(image)
    if image.shape != (size, size) or size % 2**scales:
        raise ValueError(f"the image must be square, with a side that {2**scales} divides")
    kept, filters = _filters(size, scales, orientations)
    spectrum = fft.fft(fft.fft(image.astype(np.float32, copy=False))[:, kept], axis=0)[kept]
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
    """The similarity of two (n, n) images from 0 to 1, over 3 by 3 windows of equal-weight bands.

    A window counts by the share of its texels whose `visibility` is above `tau`, and the sum is
    divided by the visible weight, so hidden texels neither help nor harm. `phase_exponent` and
    `stability` are the paper's `r` and `K`; `K` is relative to the mean energy of a window.
    """
    bands = coarsest_bands(first), coarsest_bands(second)
    size = bands[0].shape[1]
    seen = np.ones((size, size), np.float32)
    if visibility is not None:
        seen *= cv2.resize(floats(visibility), seen.shape, interpolation=cv2.INTER_AREA) > tau
    return _mean_similarity(*bands, cv2.blur(seen, (3, 3)), phase_exponent, stability)


@cache
def _filters(size: int, scales: int, orientations: int) -> tuple[Array, Array]:
    """The indices of the frequencies that the last scale holds, and its bands' filters there."""
    kept = np.fft.fftfreq(small := size // 2 ** (scales - 1), 1 / small).astype(int)
    y, x = np.meshgrid(kept / (small / 2), kept / (small / 2), indexing="ij")
    octave = np.log2(np.maximum(np.hypot(x, y), 1e-9))
    radial = np.cos(np.pi / 2 * np.clip(octave + 1, -1, 1))
    order = orientations - 1
    gain = 2 * np.sqrt(4**order * factorial(order) ** 2 / (orientations * factorial(2 * order)))
    offsets = np.pi * np.arange(orientations)[:, None, None] / orientations
    angular = gain * np.maximum(np.cos(np.arctan2(y, x) - offsets), 0) ** order
    return kept, ((-1j) ** order * radial * angular).astype(np.complex64)


@kernel
def _mean_similarity(
    first: Array, second: Array, weights: Array, exponent: float, stability: float
) -> float:
    bands, size, _ = first.shape
    terms = np.empty((4, size, size), np.float32)
    columns = np.empty((4, size), np.float32)
    summed = total = 0.0
    for band in range(bands):
        for y in range(size):
            for x in range(size):
                p, g = first[band, y, x], second[band, y, x]
                real, imaginary = (
                    p.real * g.real + p.imag * g.imag,
                    p.imag * g.real - p.real * g.imag,
                )
                terms[0, y, x], terms[1, y, x] = real, imaginary
                terms[2, y, x] = np.sqrt(real * real + imaginary * imaginary)
                terms[3, y, x] = p.real**2 + p.imag**2 + g.real**2 + g.imag**2
        k = np.float32(9 * stability * terms[3].mean() + 1e-20)
        for y in range(1, size - 1):
            for t in range(4):
                for x in range(size):
                    columns[t, x] = terms[t, y - 1, x] + terms[t, y, x] + terms[t, y + 1, x]
            for x in range(1, size - 1):
                real = columns[0, x - 1] + columns[0, x] + columns[0, x + 1]
                imaginary = columns[1, x - 1] + columns[1, x] + columns[1, x + 1]
                product = columns[2, x - 1] + columns[2, x] + columns[2, x + 1]
                energy = columns[3, x - 1] + columns[3, x] + columns[3, x + 1]
                phase = (2 * np.sqrt(real * real + imaginary * imaginary) + k) / (2 * product + k)
                phase = phase if exponent == 1 else phase**exponent
                summed += weights[y, x] * (2 * product + k) / (energy + k) * phase
                total += weights[y, x]
    return summed / total if total > 0 else 0.0
