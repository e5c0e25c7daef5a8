"""FaceMesh (Kartynnik et al. 2019): 468 landmarks, precise on clear faces seen from the front."""

from functools import cache

import numpy as np

from relit.arrays import Array
from relit.geometry.window import Window, crop, transform_points
from relit.networks.exposure import brighten
from relit.networks.manifest import FACEMESH, ModelFolder
from relit.networks.runtime import Network

_SIZE = 192
_SIDE_PER_FACE_WINDOW = 1.3


@cache
def _network() -> Network:
    return Network(ModelFolder.from_environment().checked(FACEMESH))


def facemesh(pixels: Array, face: Window) -> tuple[Array, float]:
    """Return the (468, 2) landmarks in the photo's pixels, and the logit that this is a face."""
    window = face.scaled(_SIDE_PER_FACE_WINDOW)
    points, logit = _network()(brighten(crop(pixels, window, _SIZE)))
    in_crop = points.reshape(-1, 3)[:, :2].astype(np.float64) - 0.5
    return transform_points(window.to_photo(_SIZE), in_crop), float(logit.item())
