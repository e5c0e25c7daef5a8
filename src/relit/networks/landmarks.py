"""relit's own dense landmark network, trained by `relit.training.landmarks`."""

from functools import cache
from typing import NamedTuple

import numpy as np

from relit.arrays import Array
from relit.geometry.window import Window, crop, transform_points
from relit.networks.runtime import ASSETS, Network

SIZE = 64


class Reading(NamedTuple):
    """(N, 2) pixels with their (N,) errors in pixels and their (N,) chances of being covered; the
    logit that this is a face; and the spread of its blur along the longest axis."""

    points: Array
    errors: Array
    covered: Array
    logit: float
    blur_mm: float


@cache
def _network() -> Network:
    return Network(ASSETS / "landmarks.onnx")


def dense_landmarks(pixels: Array, window: Window) -> Reading:
    """Find the template's dense landmarks, hidden ones too, in a rough face window."""
    points, (logit, log_blur) = _network()(crop(pixels, window, SIZE).transpose(2, 0, 1))
    in_crop = (points[:, :2].astype(np.float64) + 1) * SIZE / 2 - 0.5
    return Reading(
        transform_points(window.to_photo(SIZE), in_crop),
        np.exp(points[:, 2].clip(-6, 1).astype(np.float64)) * window.side / 2,
        (1 + np.tanh(points[:, 3] / 2)) / 2,
        float(logit),
        float(np.exp(min(log_blur, 5))),
    )
