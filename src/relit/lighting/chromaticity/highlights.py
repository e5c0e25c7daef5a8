"""Specular highlights by sparse non-negative matrix factorisation (thesis, section 3.2.2)."""

import numpy as np

from relit.arrays import Array, kernel, unit

_ROUNDS = 3
_LEAST_SHARE = 0.1


def find_highlights(linear: Array, sample: Array, *, sparseness: float = 0.8) -> Array:
    """Mark the pixels that mirror the light.

    `sample` holds (N, 3) linear RGB pixels of the face. They are factorised into a diffuse and a
    specular colour, with the specular weights held at Hoyer's (2004) `sparseness`, from 0 (even)
    to 1 (one pixel). Returns a boolean for each pixel of the (..., 3) array `linear`: true where
    the specular colour gives over a tenth of the light.
    """
    pixels = sample.T.astype(np.float64, order="C")
    diffuse, specular = unit(np.stack([pixels.sum(axis=1), np.ones(3)]))
    for _ in range(_ROUNDS):
        # The two colours are close, so plain alternation crawls. Solving the diffuse weights out
        # leaves the specular ones along the part of their colour that skin cannot explain.
        apart = specular - (specular @ diffuse) * diffuse
        apart /= max(apart @ apart, 1e-6)
        excess = apart @ pixels
        floor = _sparse_floor(np.sort(excess), sparseness)
        shine = np.maximum(excess - floor, 0)
        matte = np.maximum(diffuse @ pixels - (diffuse @ specular) * shine, 0)
        diffuse = _refit(pixels @ matte - specular * (shine @ matte), diffuse)
        specular = _refit(pixels @ shine - diffuse * (shine @ matte), specular)
    return linear @ (apart - _LEAST_SHARE / np.sqrt(3)).astype(np.float32) > floor


def _refit(residual: Array, colour: Array) -> Array:
    """The non-negative unit colour along a residual; the old one if nothing is left to explain."""
    residual = np.maximum(residual, 0)
    return residual / np.sqrt(residual @ residual) if residual.max() > 1e-9 else colour


@kernel
def _sparse_floor(ascending: Array, sparseness: float) -> float:
    """What to take from every value so that those left above 0 have this sparseness."""
    root = np.sqrt(len(ascending))
    ratio = root - sparseness * (root - 1)  # Of the L1 norm to the L2 norm.
    total = squares = 0.0
    for count, value in enumerate(ascending[::-1]):
        l1 = total - count * value
        l2_squared = squares - 2 * value * total + count * value * value
        # A few very bright pixels meet the ratio alone, and must not let half the face in.
        if value <= 0 or count > 2 * ratio * ratio or l1 * l1 > ratio * ratio * l2_squared > 0:
            return max(value, 0.0)
        total += value
        squares += value * value
    return 0.0
