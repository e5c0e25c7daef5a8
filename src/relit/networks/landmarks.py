"""relit's own dense landmark network, trained by `relit.training.landmarks`."""

from functools import cache

import numpy as np

from relit.arrays import Array
from relit.geometry.window import Window, crop, transform_points
from relit.networks.runtime import ASSETS, Network

SIZE = 64


@cache
def _network() -> Network:
    return Network(ASSETS / "landmarks.onnx")


def dense_landmarks(pixels: Array, window: Window) -> tuple[Array, Array, float]:
    """Find the template's dense landmarks, hidden ones too, in a rough face window.

    Returns their (N, 2) pixels, their (N,) errors in pixels, and the logit that this is a face.
    """
    points, logit = _network()(crop(pixels, window, SIZE).transpose(2, 0, 1))
    in_crop = (points[:, :2].astype(np.float64) + 1) * SIZE / 2 - 0.5
    errors = np.exp(points[:, 2].clip(-6, 1).astype(np.float64)) * window.side / 2
    return transform_points(window.to_photo(SIZE), in_crop), errors, float(logit.item())
