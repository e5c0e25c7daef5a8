"""A face's relief from one photo, by each network or by all that relit knows."""

from collections.abc import Callable

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.networks.depth import CROSS_ENCODER, GENERATOR, PHOTO_STREAM, DepthModels
from relit.shape.face import Face
from relit.shape.landmarks import Landmarks, fit_identity
from relit.shape.range import face_range, range_mask, relief_of
from relit.shape.template import template

DEFAULT_METHOD = "combined"
_NETWORKS: dict[str, tuple[str, Callable[[DepthModels, Array], Array]]] = {
    "cgan": (GENERATOR, DepthModels.generate),
    "cross-encoder": (CROSS_ENCODER, lambda models, photo: models.cross_encode(photo)[0]),
    "two-stream": (PHOTO_STREAM, lambda models, photo: models.describe_photo(photo)[2]),
}
METHODS = (DEFAULT_METHOD, *_NETWORKS, "landmarks")
_SHARES = {"cgan": 0.4, "cross-encoder": 0.2, "two-stream": 0.4}
_NETWORK_WEIGHT, _LANDMARK_WEIGHT = 0.9, 0.1


def recover_relief(
    frontal: Array, landmarks: Landmarks, models: DepthModels, method: str = DEFAULT_METHOD
) -> Array:
    """(128, 128) millimetres, from a `frontal_photo` and the landmarks that it was made with.

    "combined" mixes the fit to the landmarks with whichever networks the folder holds.
    """
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    if method == "landmarks":
        shape = template().shape(fit_identity([landmarks], steps=3)[0])
        return relief_of(face_range(Face(shape, None, Face.average().visibility), models.crop))
    if method in _NETWORKS:
        run = _NETWORKS[method][1]
        return (run(models, frontal) + run(models, frontal[:, ::-1])[:, ::-1]) / 2 * range_mask()
    held = [name for name in _SHARES if (models.folder / _NETWORKS[name][0]).is_file()] or ["cgan"]
    *learned, fitted = (recover_relief(frontal, landmarks, models, m) for m in [*held, "landmarks"])
    mixed = np.average(learned, 0, np.array([_SHARES[name] for name in held], np.float32))
    return _NETWORK_WEIGHT * mixed + _LANDMARK_WEIGHT * fitted
