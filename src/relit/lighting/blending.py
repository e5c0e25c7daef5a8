"""A correction that makes lifted skin look like the skin that was lit all along.

All images cover a face window scaled by `relit.networks.shadows.REACH`, and gains are logarithms.
"""

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.io.colour import to_grey
from relit.shape.grid import grid_uv

# Chosen on synthetic shadows. The width is a share of the window, and the rest is in log light.
_TINT_WIDTH, _TINT_SHARE = 0.05, 0.8
_LIT_BELOW, _SHADOWED_FROM = 0.25, 0.5
_SKIN_BY_DARKNESS = (0.6, 1.1), (1, 0)
_AMPLE_LIT_SHARE = 0.1


def log_light(image: Array) -> Array:
    """Of sRGB from 0 to 1. The curve is this power law, but for its darkest few levels."""
    return 2.4 * np.log(image + np.float32(0.055))


def matched_to_lit_skin(log_gain: Array, image: Array) -> Array:
    """Take the tint of the sky off what an (n, n, 3) gain has lifted."""
    result, strength = log_light(image) + log_gain, to_grey(log_gain)
    level = to_grey(result)
    skin = _skin(level) * (image.max(2) < 0.99)
    lit = skin * np.clip(1 - strength / _LIT_BELOW, 0, 1)
    shadowed = np.clip(strength / _SHADOWED_FROM, 0, 1)
    if not (lit > 0.5).any():
        return log_gain
    tint = result - level[..., None]
    excess = _TINT_SHARE * (tint - np.average(tint, (0, 1), lit))
    trust = min(lit.sum() / (_AMPLE_LIT_SHARE * _oval(len(image)).sum()), 1)
    change = _mean_over(excess, skin * shadowed) * (trust * shadowed)[..., None]
    return floats(log_gain - change)


def _oval(size: int) -> Array:
    return floats((((grid_uv(size) - [0.5, 0.48]) / [0.27, 0.36]) ** 2).sum(2) < 1)


def _skin(level: Array) -> Array:
    """The middle of the window, less what is much darker than most of it."""
    oval = _oval(len(level))
    darkness = np.quantile(level[oval > 0], 0.75) - level
    return floats(oval * np.interp(darkness, *_SKIN_BY_DARKNESS))


def _mean_over(values: Array, weights: Array) -> Array:
    """A local mean, which gives way to the overall one where there is little weight."""
    weights, prior = floats(weights)[..., None], np.float32(0.01)
    overall = (values * weights).sum((0, 1)) / (weights.sum() + 1e-3)
    total = _blurred(floats(values * weights)) + prior * overall
    return total / (_blurred(weights)[..., None] + prior)


def _blurred(image: Array) -> Array:
    return cv2.GaussianBlur(image, (0, 0), _TINT_WIDTH * len(image))
