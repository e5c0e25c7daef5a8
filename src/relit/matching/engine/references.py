"""What a photo's embedding is compared with: embeddings of a person, as cameras might show them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.networks import embedding
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

REFERENCES = ("photos", "blurred", "view", "smeared")
PROFILE_YAW = 75
RENDERED_VIEWS = (
    *((yaw, 0) for yaw in (0, 35, -35, PROFILE_YAW, -PROFILE_YAW)),
    (0, 30),
    (0, -30),
)
_RENDERED_FROM = floats([Pose.looking(1, yaw=y, pitch=p).to_camera for y, p in RENDERED_VIEWS])
# Gaussians, in pixels of the aligned face: a slight blur, a heavy one, and a shake's two axes.
_BLUR, _DEFOCUS, _ALONG_SHAKE, _ACROSS_SHAKE = 2.0, 3.5, 5.0, 1.4
_SHAKES_DEGREES = 0, 45, 90, 135
_BLEND_STIFFNESS = 0.7
"""Holds the blend of smeared copies near their mean, so that impostors gain little from it."""


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One model's unit vectors, each (any, D): of the enrolment's `photos`, of `renders` of the
    face from fixed directions, and of the `blurred` and `smeared` copies that poor photos are like.
    """

    photos: Array
    renders: Array
    blurred: Array
    smeared: Array = field(default_factory=lambda: np.empty(0))

    @cached_property
    def overall(self) -> Array:
        """The mean of the photos, or of the renders for someone enrolled from a scan."""
        return unit((self.photos if len(self.photos) else self.renders).sum(0))

    @cached_property
    def overall_blurred(self) -> Array:
        return unit(self.blurred.sum(0)) if len(self.blurred) else self.overall

    @cached_property
    def references(self) -> References:
        return References([self])

    @property
    def soundness(self) -> float:
        is_known = len(self.photos) and len(self.blurred)
        return float(self.overall @ self.overall_blurred) if is_known else np.nan


class References:
    """The `Embeddings` of N people by one model, stacked to meet a photo all at once."""

    def __init__(self, people: Sequence[Embeddings]) -> None:
        self._fixed = np.array([(each.overall, each.overall_blurred) for each in people])
        self._renders = np.array([each.renders for each in people])
        smeared = np.array([each.smeared for each in people])
        mean = smeared.mean(1)
        self._smeared, self._spokes = unit(mean), smeared - mean[:, None]
        stiffness = floats(_BLEND_STIFFNESS * np.eye(smeared.shape[1]))
        self._steering = np.linalg.solve(self._spokes @ self._spokes.mT + stiffness, self._spokes)

    def cosines(self, vector: Array, to_camera: Array) -> Array:
        """(N, 4), with the `REFERENCES`: the photos, their blurred copies, the renders nearest to
        the photo's direction, and the blend of smeared copies that is likest the photo."""
        view = np.exp(3 * _RENDERED_FROM @ floats(to_camera)) @ self._renders
        blend = self._smeared + np.vecmat(self._steering @ vector, self._spokes)
        return np.column_stack([self._fixed @ vector, unit(view) @ vector, unit(blend) @ vector])


def aligned_render(face: Face, yaw: float = 0, pitch: float = 0) -> Array:
    """The face from a direction, in the (112, 112, 3) crop that 2D recognisers take."""
    pose = Pose.looking(embedding.SIZE, yaw=yaw, pitch=pitch)
    window = embedding.aligned_window(pose.project(face.landmarks("multipie")), pose.to_camera[0])
    view = View(pose.transformed(window.to_crop(embedding.SIZE)))
    return render(face, view, (embedding.SIZE, embedding.SIZE))


def blurred(face: Array) -> Array:
    return cv2.GaussianBlur(face, (0, 0), _BLUR)


def smears(face: Array) -> list[Array]:
    """An aligned face far out of focus, and shaken in each of several directions."""
    shaken = (cv2.filter2D(face, -1, _shake(each)) for each in _SHAKES_DEGREES)
    return [cv2.GaussianBlur(face, (0, 0), _DEFOCUS), *shaken]


@cache
def _shake(degrees: float) -> Array:
    reach = round(2 * _ALONG_SHAKE)
    line = np.arange(-reach, reach + 1)
    places = (line + 1j * line[:, None]) * np.exp(-1j * np.radians(degrees))
    kernel = np.exp(-0.5 * ((places.real / _ALONG_SHAKE) ** 2 + (places.imag / _ACROSS_SHAKE) ** 2))
    return floats(kernel / kernel.sum())
