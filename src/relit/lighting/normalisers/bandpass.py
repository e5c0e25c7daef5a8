"""Normalisers that keep the band of detail between noise and shading."""

import numpy as np

from relit.arrays import Array
from relit.lighting.normalisers.filters import ROUNDING, blur, unit_grey


def difference_of_gaussians(grey: Array, *, inner: float = 1.0, outer: float = 2.0) -> Array:
    """DOG: the image blurred with sigma `inner`, minus the image blurred with sigma `outer`."""
    return _band(unit_grey(grey), inner, outer)


def tan_triggs(
    grey: Array,
    *,
    gamma: float = 0.2,
    inner: float = 1.0,
    outer: float = 2.0,
    alpha: float = 0.1,
    tau: float = 10.0,
) -> Array:
    """TT: gamma, difference of Gaussians, then contrast equalisation (Tan and Triggs 2010).

    `alpha` is the exponent of the robust mean that sets the contrast. The response lies between
    `-tau` and `tau`.
    """
    band = _band(unit_grey(grey) ** gamma, inner, outer)
    # Flat areas, such as padding, would drive the robust mean to zero and saturate the rest.
    detail = np.abs(band) > ROUNDING
    if not detail.any():
        return np.zeros_like(band)
    powers = np.abs(band[detail]) ** alpha
    first = powers.mean()
    second = np.minimum(powers / first, tau**alpha).mean()
    return tau * np.tanh(band / (tau * (first * second) ** (1 / alpha)))


def _band(image: Array, inner: float, outer: float) -> Array:
    band = blur(image, inner)
    band -= blur(image, outer)
    return band
