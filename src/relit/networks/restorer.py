"""relit's own network for damaged faces, trained by `relit.training.restorer`."""

from functools import cache

import numpy as np

from relit.arrays import Array
from relit.networks.runtime import ASSETS, Network


@cache
def _network(exact: bool) -> Network:
    return Network(ASSETS / "restorer.onnx", exact=exact)


def restore(face: Array, *, exact: bool) -> Array:
    """Estimate an aligned (112, 112, 3) sRGB face as a good camera would see it in even light.

    This may invent detail, so it serves matching and is never shown as a photo.
    """
    planes = _network(exact)(face.transpose(2, 0, 1))[0]
    return np.ascontiguousarray(planes.transpose(1, 2, 0)).clip(0, 1)
