"""FaceMesh's points as landmarks of the template, with errors that say where to trust them."""

from functools import cache

import numpy as np

from relit.arrays import Array
from relit.geometry.window import Window
from relit.networks.facemesh import facemesh
from relit.shape.grid import grid_normals, resample, sample_uv
from relit.shape.landmarks import Landmarks, rough_view
from relit.shape.template import layout, template

_ERROR_MM = 2.0


@cache
def _broad_normals() -> Array:
    return sample_uv(grid_normals(resample(template().mean, 16)), layout("facemesh").uv)


def facemesh_landmarks(pixels: Array, window: Window) -> Landmarks | None:
    """The landmarks of the face in a face window, or None if FaceMesh sees none there."""
    points, logit = facemesh(pixels, window)
    if logit < 0:
        return None
    even = Landmarks("facemesh", points, np.ones(len(points)))
    pose = rough_view(even, layout("facemesh").mean).pose
    # FaceMesh guesses at the side that is turned away.
    turned_away = np.clip(0.6 - _broad_normals() @ pose.to_camera, 0, 1)
    return Landmarks("facemesh", points, _ERROR_MM * pose.scale * (1 + 5 * turned_away))
