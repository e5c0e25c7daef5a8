"""A face's relief from one photo, by each network or by all that relit knows."""

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.networks.depth import DepthModels
from relit.shape.face import Face
from relit.shape.landmarks import Landmarks, fit_identity
from relit.shape.range import face_range, range_mask, relief_of
from relit.shape.template import template

DEFAULT_METHOD = "combined"
COMBINED = {"cgan": 0.4, "cross-encoder": 0.3, "landmarks": 0.2}
"""They add up to less than one: on real faces it pays to stay nearer the mean face."""
METHODS = (DEFAULT_METHOD, *COMBINED)


def recover_relief(
    frontal: Array, landmarks: Landmarks, models: DepthModels, method: str = DEFAULT_METHOD
) -> Array:
    """(128, 128) millimetres, from a `frontal_photo` and the landmarks that it was made with."""
    if method == DEFAULT_METHOD:
        parts = [w * recover_relief(frontal, landmarks, models, k) for k, w in COMBINED.items()]
        return np.sum(parts, 0)
    if method == "landmarks":
        shape = template().shape(fit_identity([landmarks], steps=3)[0])
        return relief_of(face_range(Face(shape, None, Face.average().visibility), models.crop))
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")

    def once(photo: Array) -> Array:
        return models.generate(photo) if method == "cgan" else models.cross_encode(photo)[0]

    return (once(frontal) + once(frontal[:, ::-1])[:, ::-1]) / 2 * range_mask()
