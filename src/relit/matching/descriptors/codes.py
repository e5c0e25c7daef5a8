"""The code that LBP, LPQ and LGBP give each pixel of an (H, W) image of any real type."""

from collections.abc import Iterator
from functools import cache, lru_cache

import cv2
import numba
import numpy as np
from scipy import fft

from relit.arrays import Array
from relit.errors import InputError

BORDER = 2
"""How far a code looks, in pixels. Codes nearer the image's edge than this see padding."""
UNIFORM_PATTERNS = 59

_DIAGONAL = 1.41421  # The offset of the diagonal points, rounded as scikit-image rounds it.
_GABOR_WAVELENGTHS = 4 * np.sqrt(2) ** np.arange(4)
_GABOR_ANGLES = np.arange(6) * np.pi / 6
_LPQ_CORRELATION = 0.9


def lbp_codes(grey: Array) -> Array:
    """Uniform local binary patterns of 8 points at radius 2 (Ahonen et al. 2006).

    Returns (H, W) uint8 from 0 to 58, equal to scikit-image's `nri_uniform`.
    """
    return _lbp(_checked(grey))


def lpq_codes(grey: Array) -> Array:
    """Local phase quantisation in a 5 x 5 window, decorrelated (Ahonen et al. 2008).

    Returns (H, W) uint8: one bit for the sign of each of eight filters. Flat areas give 0.
    """
    image = _checked(grey)
    image = image - image.min()
    rounding = 4e-6 * float(image.max())
    codes = np.zeros(image.shape, np.uint8)
    for bit, weights in enumerate(_lpq_filters()):
        codes += (cv2.filter2D(image, -1, weights) > rounding) * np.uint8(1 << bit)
    return codes


def lgbp_codes(grey: Array) -> Array:
    """Local Gabor binary patterns (Zhang et al. 2005): LBP of each of 24 Gabor magnitudes.

    Returns (24, H, W) uint8 from 0 to 58.
    """
    return np.stack([_lbp(magnitude) for magnitude in gabor_magnitudes(grey)])


def gabor_magnitudes(grey: Array) -> Iterator[Array]:
    """Yield (H, W) float32 magnitudes at 4 scales, finest first, each at 6 orientations.

    Wavelengths are 4 pixels times the powers of sqrt(2), and each envelope's sigma is one
    wavelength. The image is mirrored at its edges.
    """
    image = _checked(grey)
    image = image - image.min()
    height, width = image.shape
    for wavelength in _GABOR_WAVELENGTHS:
        margin = round(4 * wavelength)
        padding = [(margin, fft.next_fast_len(n + 2 * margin) - n - margin) for n in image.shape]
        spectrum = fft.fft2(np.pad(image, padding, mode="symmetric"))
        for angle in _GABOR_ANGLES:
            down = _gabor_response(spectrum.shape[0], wavelength, np.sin(angle))
            across = _gabor_response(spectrum.shape[1], wavelength, np.cos(angle))
            # Each filter passes few columns, so the first transform can skip the others.
            passed = np.flatnonzero(across > 1e-6)
            columns = fft.ifft(spectrum[:, passed] * down[:, None] * across[passed], axis=0)
            rows = np.zeros((height, spectrum.shape[1]), np.complex64)
            rows[:, passed] = columns[margin : margin + height]
            yield np.abs(fft.ifft(rows, overwrite_x=True)[:, margin : margin + width])


def _checked(grey: Array) -> Array:
    if grey.ndim != 2 or grey.size == 0 or grey.dtype.kind not in "uif":
        raise InputError(f"Expected an (H, W) image of numbers, not {grey.dtype} {grey.shape}.")
    if grey.dtype.kind == "f" and not np.isfinite(grey).all():
        raise InputError("The image holds NaN or infinity. Set those pixels to 0 and mask them.")
    return np.ascontiguousarray(grey, np.float32)


@lru_cache(maxsize=128)
def _gabor_response(length: int, wavelength: float, cosine: float) -> Array:
    offset = fft.fftfreq(length) * wavelength - cosine
    response = np.exp(-2 * (np.pi * offset) ** 2)
    return np.where(response > 1e-9, response, 0).astype(np.float32)  # Denormals are slow.


@cache
def _lpq_filters() -> Array:
    size = 2 * BORDER + 1
    points = np.indices((size, size)).reshape(2, -1).T - BORDER
    frequencies = np.array([[0, 1], [1, 0], [1, 1], [1, -1]]) / size
    waves = np.exp(2j * np.pi * frequencies @ points.T)
    filters = np.stack([waves.real, waves.imag], axis=1).reshape(8, -1)
    pixel_covariance = _LPQ_CORRELATION ** np.linalg.norm(points[:, None] - points, axis=2)
    # Symmetry repeats eigenvalues. The authors' slight scaling makes the eigenvectors unique.
    scaled = filters * (1 + 1e-6 * np.arange(8)[::-1, None])
    axes = np.linalg.eigh(scaled @ pixel_covariance @ scaled.T).eigenvectors.T[::-1]
    # Their signs are up to the linear algebra library, and must not differ between machines.
    axes = axes * np.sign(axes @ np.sqrt(np.arange(1, 9)))[:, None]
    return (axes @ filters).reshape(8, size, size).astype(np.float32)


@cache
def _uniform_numbers() -> Array:
    numbers = np.full(256, UNIFORM_PATTERNS - 1, np.uint8)
    numbers[[0, 255]] = 0, UNIFORM_PATTERNS - 2
    for ones in range(1, 8):
        for turn in range(8):
            run = ((1 << ones) - 1) << (-turn % 8)
            numbers[(run | run >> 8) & 255] = 1 + 8 * (ones - 1) + turn
    return numbers


def _lbp(image: Array) -> Array:
    padded = cv2.copyMakeBorder(image, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_CONSTANT)
    return cv2.LUT(_binary_patterns(padded), _uniform_numbers())


# Not `kernel`: reordered arithmetic would round ties differently from scikit-image.
@numba.njit(cache=True, nogil=True)
def _binary_patterns(padded: Array) -> Array:
    height, width = padded.shape[0] - 4, padded.shape[1] - 4
    patterns = np.empty((height, width), np.uint8)
    before, after = np.empty(width), np.empty(width)
    for x in range(width):
        before[x], after[x] = (x - _DIAGONAL) % 1, (x + _DIAGONAL) % 1
    for y in range(height):
        top, up, level = padded[y], padded[y + 1], padded[y + 2]
        down, bottom = padded[y + 3], padded[y + 4]
        above, below = (y - _DIAGONAL) % 1, (y + _DIAGONAL) % 1
        for x in range(width):
            centre, left, right = level[x + 2], before[x], after[x]
            north_east = _bilinear(top[x + 3], top[x + 4], up[x + 3], up[x + 4], right, above)
            north_west = _bilinear(top[x], top[x + 1], up[x], up[x + 1], left, above)
            south_west = _bilinear(down[x], down[x + 1], bottom[x], bottom[x + 1], left, below)
            south_east = _bilinear(
                down[x + 3], down[x + 4], bottom[x + 3], bottom[x + 4], right, below
            )
            patterns[y, x] = (
                (level[x + 4] >= centre)
                | (north_east >= centre) << 1
                | (top[x + 2] >= centre) << 2
                | (north_west >= centre) << 3
                | (level[x] >= centre) << 4
                | (south_west >= centre) << 5
                | (bottom[x + 2] >= centre) << 6
                | (south_east >= centre) << 7
            )
    return patterns


@numba.njit(cache=True, nogil=True)
def _bilinear(a: float, b: float, c: float, d: float, across: float, down: float) -> float:
    return (1 - down) * ((1 - across) * a + across * b) + down * ((1 - across) * c + across * d)
