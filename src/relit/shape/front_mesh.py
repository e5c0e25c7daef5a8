"""The part of a face that shows from the front, as a mesh with a smooth rim."""

from functools import cache

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.shape.grid import CONTROL_SIZE, grid_normals, grid_triangles, grid_uv, sample_uv
from relit.shape.template import face_mask, template

_LEAST_FACING = 0.25
_ROUNDING_TEXELS = 4


@cache
def front_mesh() -> tuple[Array, Array]:
    """(V, 2) UV and (T, 3) triangles, which any face's shape turns into its own outline."""
    facing = grid_normals(cv2.GaussianBlur(template().mean, (0, 0), 4))[..., 2]
    shown = floats((facing > _LEAST_FACING) & (face_mask(CONTROL_SIZE) > 0.5))
    level = cv2.GaussianBlur(shown, (0, 0), _ROUNDING_TEXELS, borderType=cv2.BORDER_CONSTANT) - 0.5
    triangles = grid_triangles(CONTROL_SIZE)
    used, corners = np.unique(triangles[(level.ravel()[triangles] > 0).any(1)], return_inverse=True)

    # Corners past the rim slide back onto it, which would otherwise follow the grid's steps.
    uv = grid_uv(CONTROL_SIZE).reshape(-1, 2)[used]
    slopes = sample_uv(np.dstack(np.gradient(level, 1 / CONTROL_SIZE, axis=(1, 0))), uv)
    past = np.minimum(level.reshape(-1, 1)[used], 0)
    uv = uv - past * slopes / ((slopes**2).sum(1, keepdims=True) + 1e-9)
    return floats(uv), corners.reshape(-1, 3).astype(np.int32)
