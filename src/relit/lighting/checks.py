"""The check that the lighting toolbox makes of the pixels that it is given."""

import numpy as np

from relit.arrays import Array
from relit.errors import InputError

# Cubic and Lanczos resampling ring past the range by less than this.
_OVERSHOOT = 0.5


def checked_pixels(image: Array) -> Array:
    """Return uint8 and uint16 pixels as they are, and floats clipped to 0 to 1."""
    if image.size == 0:
        raise InputError(f"The image is empty: its shape is {image.shape}.")
    if image.dtype in (np.uint8, np.uint16):
        return image
    if image.dtype.kind != "f":
        raise InputError(f"Pixels must be uint8, uint16 or float, not {image.dtype}.")
    low, high = image.min(), image.max()
    if not (low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT):
        raise InputError(
            f"Float pixels must be finite and run from 0 to 1, but these run from {low:g} to "
            f"{high:g}. Scale them, or pass integers."
        )
    return image if low >= 0 and high <= 1 else np.clip(image, 0, 1)


def checked_grey(grey: Array) -> Array:
    """Check that an image is (H, W), then as `checked_pixels`."""
    if grey.ndim != 2:
        raise InputError(
            f"Expected a grey image of shape (H, W), not {grey.shape}. Convert colour to grey."
        )
    return checked_pixels(grey)
