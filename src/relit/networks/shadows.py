"""relit's own network for cast shadows, trained by `relit.training.shadows`."""

from functools import cache

import cv2
import numpy as np

from relit.arrays import Array
from relit.networks.runtime import ASSETS, Network

REACH = 1.25
"""The side of the window that the network sees, in face windows."""
MOST_LOG_GAIN = float(np.log(32))


@cache
def _network() -> Network:
    return Network(ASSETS / "shadows.onnx")


def input_size() -> int:
    return _network().input_shape[-1]


def shadow_log_gain(portrait: Array) -> Array:
    """The log of the gain in linear light that takes the cast shadows off an upright face.

    `portrait` is (S, S, 3) float32 sRGB: the crop of a face window scaled by 1.1 to 1.35, black
    outside the photo. The result has its shape and is zero or more. It is the mean of a plain
    and a mirrored pass.
    """
    size = input_size()
    planes = cv2.resize(portrait, (size, size), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    gain = (_network()(planes)[0] + _network()(planes[..., ::-1])[0][..., ::-1]) / 2
    return cv2.resize(gain.transpose(1, 2, 0), portrait.shape[1::-1])
