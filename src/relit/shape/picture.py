"""Pictures of a face."""

import cv2
import numpy as np

from relit.arrays import Array
from relit.io.colour import to_integers
from relit.shape.face import Face
from relit.shape.finder import FoundFace
from relit.shape.grid import CONTROL_SIZE, sample_uv
from relit.shape.landmarks import Landmarks, View
from relit.shape.pose import Pose
from relit.shape.surface import uv_image

BACKDROP = 0.5
_PORTRAIT_SIZE, _PORTRAIT_MM = 288, 260


def render(
    face: Face,
    view: View,
    shape: tuple[int, ...],
    *,
    texture: Array | None = None,
    backdrop: Array | float = BACKDROP,
) -> Array:
    """Draw a face, antialiased, as (H, W, 3) float32 sRGB over a grey level or an image.

    `texture` replaces the face's own, as a relit one does. A bare shape is plainly shaded.
    """
    if texture is None:
        texture = face.colours()
        if face.texture is None:
            facing = face.surface.normals(len(texture)) @ np.float32(view.pose.to_camera)
            texture = texture * (0.4 + 0.65 * facing[..., None])
    height, width = shape[:2]
    raster = face.surface.draw(view.zoomed(2), (2 * height, 2 * width), CONTROL_SIZE)
    drawn = sample_uv(np.dstack([texture, np.ones(texture.shape[:2], "f")]), uv_image(raster))
    drawn *= raster.covered[..., None]
    drawn = cv2.resize(drawn, (width, height), interpolation=cv2.INTER_AREA)
    return np.clip(drawn[..., :3] + (1 - drawn[..., 3:]) * backdrop, 0, 1, dtype=np.float32)


def frontal_portrait(face: Face) -> tuple[Array, FoundFace]:
    """A uint8 picture of a face from the front, and where the face lies in it."""
    view = View(Pose.looking(_PORTRAIT_SIZE, side_mm=_PORTRAIT_MM))
    points = view.pose.project(face.landmarks("dense"))[:, :2]
    found = FoundFace(Landmarks("dense", points, np.ones(len(points))), view, np.inf)
    return to_integers(render(face, view, (_PORTRAIT_SIZE, _PORTRAIT_SIZE))), found
