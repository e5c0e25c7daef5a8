"""Conversions between sRGB, in which pixels are stored, and linear light, in which it adds up."""

from functools import cache

import cv2
import numpy as np

from relit.arrays import Array


def to_unit_range(pixels: Array) -> Array:
    """Return uint8, uint16 or float (0 to 1) pixels as float32 from 0 to 1."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)


def to_linear(pixels: Array) -> Array:
    """Undo the sRGB curve of uint8, uint16 or float (0 to 1) pixels. Returns float32."""
    if pixels.dtype.kind != "f":
        return _linear_table(pixels.dtype).take(pixels)
    values = to_unit_range(pixels)
    return np.where(values > 0.04045, ((np.abs(values) + 0.055) / 1.055) ** 2.4, values / 12.92)


def to_srgb(linear: Array) -> Array:
    """Apply the sRGB curve to linear light, clipped to 0 to 1. Returns float32."""
    values = np.clip(linear, 0, 1, dtype=np.float32)
    return np.where(values > 0.0031308, 1.055 * values ** (1 / 2.4) - 0.055, values * 12.92)


def to_integers(values: Array, dtype: np.dtype | type = np.uint8) -> Array:
    """Round values from 0 to 1 to the whole range of `dtype`."""
    return (np.clip(values, 0, 1) * np.iinfo(dtype).max + 0.5).astype(dtype)


def to_grey(image: Array) -> Array:
    """The intensity of HSI: the mean of an (H, W, 3) float image's channels."""
    return cv2.transform(image, np.full((1, 3), 1 / 3, np.float32))


@cache
def _linear_table(dtype: np.dtype) -> Array:
    return to_linear(np.linspace(0, 1, np.iinfo(dtype).max + 1, dtype=np.float32))
