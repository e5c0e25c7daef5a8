"""relit's own network for dark, shadowed and noisy faces, trained by `relit.training.restorer`."""

from functools import cache

import numpy as np

from relit.arrays import Array
from relit.networks.runtime import ASSETS, Network

SIZE = 64
SIDE_MM, RISE_MM = 230.0, 13.0
"""The side of a portrait, and how far its centre lies above the face's origin."""


@cache
def _network() -> Network:
    return Network(ASSETS / "restorer.onnx")


def restore(portrait: Array) -> Array:
    """Estimate a (64, 64, 3) sRGB portrait as a good camera would see it in even light.

    This may invent detail, so it serves matching and is never shown as a photo. It is the mean of
    a plain and a mirrored pass.
    """
    planes = portrait.transpose(2, 0, 1)
    both = _network()(planes)[0] + _network()(planes[..., ::-1])[0][..., ::-1]
    return np.ascontiguousarray(both.transpose(1, 2, 0) / 2).clip(0, 1)
