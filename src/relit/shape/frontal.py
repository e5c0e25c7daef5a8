"""A photo in the frame of the range images, turned to the front through the posed mean face."""

from functools import cache

import cv2
import numpy as np

from relit.arrays import Array
from relit.networks.depth import Crop
from relit.shape.face import Face
from relit.shape.grid import grid_normals, grid_triangles, resample
from relit.shape.landmarks import Landmarks, View, fit_view
from relit.shape.lift import lift
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.range import (
    SIZE,
    eye_centres,
    eyes_onto_template,
    frame_mask,
    frame_points,
    frame_uv,
    mean_range,
    placed,
)
from relit.shape.template import layout, sample_modes, template

_RENDER_SIZE = 192
_OCCLUDER_SIZE = 32
_OCCLUDER_SETBACK = np.array([0, 0, 6], np.float32)
"""Keeps a coarse mesh from hiding the steep parts of the surface that it stands for."""


def frontal_photo(
    pixels: Array, landmarks: Landmarks, view: View, crop: Crop = "landmarks"
) -> Array:
    """Returns (128, 128, 4) float32: sRGB, and how squarely the camera saw each pixel.

    `view` is the mean face's fit to the dense `landmarks`. Its expression is undone too. What is
    hidden, outside the photo or off the face is zero.
    """
    points = _surface_seen(landmarks, view, crop)
    occluder = resample(points, _OCCLUDER_SIZE) - _OCCLUDER_SETBACK, grid_triangles(_OCCLUDER_SIZE)
    lifted = lift(pixels, view.pose, points, smooth_normals(), occluder, reach=1.0)
    facing = lifted.facing * _mask()
    return np.dstack([lifted.texture * (facing > 0)[..., None], facing])


def _surface_seen(landmarks: Landmarks, view: View, crop: Crop) -> Array:
    """Each pixel's point, (128, 128, 3), on the mean face in the view's expression."""
    points = _surface() + (np.float32(view.expression) @ _expressions()).reshape(SIZE, SIZE, 3)
    if crop == "eyes":
        return placed(points, np.linalg.inv(eyes_onto_template(_seen_eyes(landmarks, view))))
    return points


def frontal_render(
    face: Face, crop: Crop = "landmarks", *, yaw: float = 0, pitch: float = 0
) -> Array:
    """What `frontal_photo` makes of a picture of an enrolled face."""
    view = View(Pose.looking(_RENDER_SIZE, yaw=yaw, pitch=pitch))
    points = view.pose.project(face.landmarks("dense"))[:, :2]
    landmarks = Landmarks("dense", points, np.full(len(points), 3.0))
    picture = render(face, view, (_RENDER_SIZE, _RENDER_SIZE))
    return frontal_photo(picture, landmarks, fit_view(landmarks, layout("dense").mean), crop)


def _seen_eyes(landmarks: Landmarks, view: View) -> Array:
    """The (2, 3) eye centres of the mean face, slid across it to where the photo shows them."""
    eyes = eye_centres(layout("dense").mean)
    gaps = eye_centres(landmarks.points) - view.pose.project(eyes)[:, :2]
    slides = np.linalg.lstsq(view.pose.rotation[:2, :2] * view.pose.scale, gaps.T, rcond=0.2)[0]
    return eyes + np.pad(slides.T, ((0, 0), (0, 1)))


@cache
def _surface() -> Array:
    # Blurred, or the mean face's own nostrils and lips would be stamped on every turned photo.
    return frame_points(cv2.GaussianBlur(mean_range(), (0, 0), 2))


@cache
def smooth_normals() -> Array:
    """(128, 128, 3): the mean face's broad normals."""
    return grid_normals(cv2.GaussianBlur(_surface(), (0, 0), 3, borderType=cv2.BORDER_REPLICATE))


@cache
def _expressions() -> Array:
    modes = sample_modes(template().expression, frame_uv().reshape(-1, 2))
    return np.ascontiguousarray(modes.transpose(1, 0, 2)).reshape(modes.shape[1], -1)


@cache
def _mask() -> Array:
    """A little wider than the mean face, so that a wider face keeps its outline."""
    return cv2.dilate(frame_mask().astype(np.float32), np.ones((5, 5), np.uint8))
