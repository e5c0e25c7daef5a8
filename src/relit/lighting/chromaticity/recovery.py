"""Poisson recovery of the colour image (thesis, section 3.4.3)."""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from relit.arrays import Array, kernel
from relit.errors import InputError
from relit.io.colour import to_linear, to_srgb

_LIT_SHARE = 0.3
_MOST_GAIN = 16.0
_CURVE_STEPS = 1 << 14


def solve_poisson(laplacian: Array) -> Array:
    """The (..., H, W) images with mean 0 that have this Laplacian and no slope at their border.

    Cosines are the eigenvectors of that Neumann problem, so one transform solves it exactly.
    """
    down, across = (
        (2 * np.cos(np.pi * np.arange(length) / length) - 2).astype(laplacian.dtype)
        for length in laplacian.shape[-2:]
    )
    eigenvalues = down[:, None] + across
    eigenvalues[0, 0] = np.inf
    spectrum = fft.dctn(laplacian, axes=(-2, -1))
    spectrum /= eigenvalues
    return fft.idctn(spectrum, axes=(-2, -1), overwrite_x=True)


def recover_gain(log_rgb: Array, edges: Array, skin: Array) -> Array:
    """The (H, W, 3) float32 factors on linear light that take out its steps at `edges`.

    Integrating the gradients of the (H, W, 3) `log_rgb` on the boolean (H, W) `edges` gives the
    shadow. Dividing it out equals integrating all the other gradients, as in equation 3.23. The
    brightest pixels of the boolean mask `skin` keep their level, and nothing gets darker.
    """
    if log_rgb.shape != (*edges.shape, 3) or skin.shape != edges.shape or not skin.any():
        raise InputError("Expected an (H, W, 3) image and two (H, W) masks, with some skin.")
    height, width = edges.shape
    # A little flat padding makes the transforms several times faster at awkward sizes.
    padded = [fft.next_fast_len(length, real=True) for length in edges.shape]
    laplacian = np.zeros((3, *padded), np.float32)
    _add_laplacian(log_rgb, edges, laplacian)
    shadow = solve_poisson(laplacian)

    places = np.flatnonzero(skin)
    rows, columns = np.divmod(places[:: max(1, len(places) // 1024)], width)
    shaded = int((1 - _LIT_SHARE) * len(rows))
    lit = np.argpartition(log_rgb[rows, columns, 1], shaded)[shaded:]
    level = np.sort(shadow[:, rows[lit], columns[lit]])[:, len(lit) // 2]
    lift = np.subtract(level[:, None, None], shadow, out=shadow)
    gain = np.exp(np.clip(lift, 0, float(np.log(_MOST_GAIN)), out=lift), out=lift)
    return cv2.merge(list(gain[:, :height, :width]))


def apply_gain(image: Array, gain: Array) -> Array:
    """Multiply the linear light of an (H, W, 3) sRGB image by an (h, w, 3) gain, resized to fit.

    The result has the image's type. Where the gain is 1, pixels come back exactly.
    """
    if not image.shape[2:] == gain.shape[2:] == (3,):
        raise InputError(f"Image and gain need 3 channels, not {image.shape} and {gain.shape}.")
    is_float = image.dtype.kind == "f"
    result = image.astype(np.float32 if is_float else image.dtype, order="C")
    white, rounding = (1, 0) if is_float else (np.iinfo(image.dtype).max, 0.5)
    linear, gain = to_linear(result), cv2.resize(gain, image.shape[1::-1])
    _encode(linear.ravel(), gain.ravel(), _srgb_curve(white, rounding), result.ravel())
    return result.astype(image.dtype, copy=False)


@cache
def _srgb_curve(white: int, rounding: float) -> Array:
    return to_srgb(np.arange(_CURVE_STEPS + 2) / _CURVE_STEPS) * white + rounding


@kernel
def _encode(linear: Array, gain: Array, curve: Array, pixels: Array) -> None:
    zero, steps = np.float32(0), np.float32(_CURVE_STEPS)
    # Two passes, so that the compiler can vectorise each.
    encoded = np.empty(len(pixels), np.float32)
    for i in range(len(pixels)):
        place = linear[i] * gain[i] * steps
        place = min(place if place > zero else zero, steps)
        step = np.uint32(place)
        low, high = curve[step], curve[step + np.uint32(1)]
        encoded[i] = low + (place - np.float32(step)) * (high - low)
    for i in range(len(pixels)):
        new, old = encoded[i], np.float32(pixels[i])
        pixels[i] = old if gain[i] == 1 else new


@kernel
def _add_laplacian(image: Array, edges: Array, laplacian: Array) -> None:
    """Add the divergence of those gradients that touch a pixel of `edges`, a plane a channel."""
    height, width = edges.shape
    for down, right in ((0, 1), (1, 0)):
        for y in range(height - down):
            for x in range(width - right):
                if edges[y, x] or edges[y + down, x + right]:
                    for channel in range(3):
                        step = image[y + down, x + right, channel] - image[y, x, channel]
                        laplacian[channel, y, x] += step
                        laplacian[channel, y + down, x + right] -= step
