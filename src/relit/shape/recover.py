"""A face's relief from one photo, by each network or by all that relit knows."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError
from relit.networks.depth import CROSS_ENCODER, GENERATOR, PHOTO_STREAM, DepthModels
from relit.shape.face import Face
from relit.shape.grid import sample
from relit.shape.landmarks import Landmarks, fit_identity
from relit.shape.range import FRAME, face_range, placed, placement, range_mask, relief_of
from relit.shape.template import template

DEFAULT_METHOD = "combined"
_NETWORKS: dict[str, tuple[str, Callable[[DepthModels, Array], Array]]] = {
    "cgan": (GENERATOR, DepthModels.generate),
    "cross-encoder": (CROSS_ENCODER, lambda models, photo: models.cross_encode(photo)[0]),
    "two-stream": (PHOTO_STREAM, lambda models, photo: models.describe_photo(photo)[2]),
}
METHODS = (DEFAULT_METHOD, *_NETWORKS, "landmarks")
_NETWORK_WEIGHT, _LANDMARK_WEIGHT = 0.8, 0.35
"""On real faces it pays to hold the networks back a little; see benchmarks/depth_mix.py."""
_FADE_PIXELS = 3


def recover_relief(
    frontal: Array, landmarks: Landmarks, models: DepthModels, method: str = DEFAULT_METHOD
) -> Array:
    """(128, 128) millimetres, from a `frontal_photo` and the landmarks that it was made with.

    "combined" mixes the fit to the landmarks with whichever networks the folder holds.
    """
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    if method == "landmarks":
        return relief_of(face_range(_fitted(landmarks), models.crop))
    if method in _NETWORKS:
        run = _NETWORKS[method][1]
        return (run(models, frontal) + run(models, frontal[:, ::-1])[:, ::-1]) / 2 * range_mask()
    held = [name for name, (file, _) in _NETWORKS.items() if (models.folder / file).is_file()]
    # The cross-encoder adds nothing to the other two.
    used = [name for name in held if name != "cross-encoder"] or held or ["cgan"]
    *learned, fitted = (recover_relief(frontal, landmarks, models, m) for m in [*used, "landmarks"])
    return _NETWORK_WEIGHT * np.mean(learned, 0) + _LANDMARK_WEIGHT * fitted


def recover_face(
    frontal: Array, landmarks: Landmarks, models: DepthModels, method: str = DEFAULT_METHOD
) -> Face:
    """A bare face of the average size, with its landmarks' outline and a method's relief."""
    fitted = _fitted(landmarks)
    relief = recover_relief(frontal, landmarks, models, method)
    change = relief - recover_relief(frontal, landmarks, models, "landmarks")
    # Faded out within the relief's mask, or its edge would be stamped on the cheeks.
    fade = 2 * cv2.GaussianBlur(floats(range_mask()), (0, 0), _FADE_PIXELS) - 1
    change = cv2.GaussianBlur(change * fade.clip(0), (0, 0), 1)
    points = fitted.landmarks("dense")
    in_frame = FRAME.project(placed(fitted.shape, placement(points, models.crop)))
    shape = placed(fitted.shape, placement(points))
    shape[..., 2:] += sample(change[..., None], in_frame)
    return replace(fitted, shape=shape)


def _fitted(landmarks: Landmarks) -> Face:
    return replace(Face.average(), shape=template().shape(fit_identity([landmarks], steps=2)[0]))
