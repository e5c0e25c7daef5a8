"""The steps that several normalisers begin with."""

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io.colour import to_unit_range
from relit.lighting.checks import checked_grey

ROUNDING = 1e-6
"""Responses smaller than this are float32 rounding, not the image."""

_BLACK_LEVEL = np.float32(1 / 255)


def unit_grey(grey: Array) -> Array:
    """Check a grey image and return it as float32 from 0 to 1."""
    return to_unit_range(checked_grey(grey))


def positive_grey(grey: Array) -> Array:
    """As `unit_grey`, raised by one 8-bit level so that black has a logarithm and a ratio."""
    return unit_grey(grey) + _BLACK_LEVEL


def blur(image: Array, sigma: float) -> Array:
    """Gaussian blur out to four sigmas, repeating the border, as in scikit-image."""
    if not sigma > 0:
        raise InputError(f"A Gaussian's sigma must be above 0 pixels, not {sigma}.")
    size = 2 * int(4 * sigma + 0.5) + 1
    return cv2.GaussianBlur(image, (size, size), sigma, borderType=cv2.BORDER_REPLICATE)


def window_radius(size: int) -> int:
    """The radius of a square window, which must have a centre pixel."""
    if size < 3 or size % 2 == 0:
        raise InputError(f"A window's size must be odd and at least 3 pixels, not {size}.")
    return size // 2
