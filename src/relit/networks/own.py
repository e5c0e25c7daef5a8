"""The networks that relit trains itself, in `relit.training`, and ships."""

from functools import cache

import numpy as np

from relit.arrays import Array
from relit.networks.crop import Window, crop, transform_points
from relit.networks.runtime import ASSETS, Network

LANDMARK_SIZE = 64
SIZE = 128
PORTRAIT_REACH, PORTRAIT_RISE = 1.15, 0.065
"""The side of a portrait window, and how far its centre lies above a face window's, in those."""


@cache
def _network(name: str) -> Network:
    return Network(ASSETS / f"{name}.onnx")


def dense_landmarks(pixels: Array, window: Window) -> tuple[Array, Array, float]:
    """Find the template's dense landmarks, hidden ones too, in a rough face window.

    Returns their (N, 2) pixels, their (N,) errors in pixels, and the logit that this is a face.
    """
    points, logit = _network("landmarks")(crop(pixels, window, LANDMARK_SIZE).transpose(2, 0, 1))
    in_crop = (points[:, :2].astype(np.float64) + 1) * LANDMARK_SIZE / 2 - 0.5
    errors = np.exp(points[:, 2].clip(-6, 1).astype(np.float64)) * window.side / 2
    return transform_points(window.to_photo(LANDMARK_SIZE), in_crop), errors, float(logit.item())


def portrait_window(face: Window) -> Window:
    """The window, from the hair to under the chin, in which faces are restored and compared."""
    rise = PORTRAIT_RISE * face.side
    x, y = face.x + rise * np.sin(face.angle), face.y - rise * np.cos(face.angle)
    return Window(float(x), float(y), face.side * PORTRAIT_REACH, face.angle)


def restore(portrait: Array) -> Array:
    """Estimate a (128, 128, 3) portrait window as a good camera would see it in even light.

    This invents plausible detail, so it serves matching and is never shown as a photo.
    """
    restored = _network("restorer")(portrait.transpose(2, 0, 1))[0]
    return np.ascontiguousarray(restored.transpose(1, 2, 0).clip(0, 1))
