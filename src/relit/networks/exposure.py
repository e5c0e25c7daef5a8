"""The exposure that the stock detectors and the adapted embeddings expect."""

import cv2
import numpy as np

from relit.arrays import Array

_SKIN_LEVEL, _LEAST_GAMMA = 0.4, 0.25


def brighten(image: Array) -> Array:
    """Stretch and gamma-lift a dark float image to the exposure that the stock detectors expect."""
    lit = image[::2, ::2, 1]
    lit = lit[lit > 0]
    if lit.size == 0:
        return image
    middle, top = np.quantile(lit, [0.5, 0.995])
    gamma = np.clip(np.log(0.45) / np.log(np.clip(middle / top, 0.01, 0.99)), 0.4, 1)
    return cv2.pow(np.minimum(image * np.float32(1 / top), 1), float(gamma))


def lift_shadows(face: Array) -> Array:
    """Raise a dark aligned face by a gamma alone. A stretch would make too much of its noise."""
    return cv2.pow(np.maximum(face, 0), lifting_gamma(face))


def lifting_gamma(face: Array) -> float:
    """The power that takes the middle of a dark (112, 112, 3) aligned face to the usual grey."""
    middle = cv2.blur(face[28:104, 24:88], (4, 4))[::4, ::4].mean(2)
    level = np.clip(np.median(middle), 0.005, _SKIN_LEVEL)
    return max(float(np.log(_SKIN_LEVEL) / np.log(level)), _LEAST_GAMMA)
