"""Short unit vectors that shortlist a large gallery where there is no embedding."""

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.shape.grid import resample
from relit.shape.template import layout

TEXELS = 64
_SIDE = 22
_BROAD_MODES = 24


def of_texture(texture: Array, weights: Array) -> Array:
    """Which parts of a (64, 64, 3) texture are darker than those around them, in any light."""
    log = np.log(texture.mean(2) + 0.02)
    around = cv2.GaussianBlur(np.dstack([log * weights, weights]), (0, 0), 3)
    detail = np.tanh(6 * (log - around[..., 0] / (around[..., 1] + 1e-4))) * np.sqrt(weights)
    # A turned face shows one half, so each half stands in for the other.
    half = (detail + detail[:, ::-1])[6:-6, 6:32]
    return unit(resample(floats(np.repeat(half, 2, axis=1)), _SIDE).ravel())


def of_identity(identity: Array) -> Array:
    """From the template's identity weights, of which a photo shows only the broadest."""
    return unit(floats(identity[:_BROAD_MODES]))


def of_shape(landmarks: Array) -> Array:
    """From a face's (N, 3) dense landmarks, whatever its size."""
    dense = layout("dense")
    modes = np.moveaxis(dense.identity, 1, 2).reshape(landmarks.size, -1)
    sized = landmarks * np.linalg.norm(dense.mean) / np.linalg.norm(landmarks)
    damped = modes.T @ modes + 25 * np.eye(modes.shape[1])
    return of_identity(np.linalg.solve(damped, modes.T @ (sized - dense.mean).ravel()))
