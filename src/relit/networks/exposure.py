"""The exposure that the stock detectors expect."""

import cv2
import numpy as np

from relit.arrays import Array


def brighten(image: Array) -> Array:
    """Stretch and gamma-lift a dark float image to the exposure that the stock detectors expect."""
    lit = image[::2, ::2, 1]
    lit = lit[lit > 0]
    if lit.size == 0:
        return image
    middle, top = np.quantile(lit, [0.5, 0.995])
    gamma = np.clip(np.log(0.45) / np.log(np.clip(middle / top, 0.01, 0.99)), 0.4, 1)
    return cv2.pow(np.minimum(image * np.float32(1 / top), 1), float(gamma))
