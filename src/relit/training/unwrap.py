"""The template's UV layout on ICT-FaceKit's heads."""

import numpy as np

from relit.arrays import Array
from relit.shape.raster import Raster, rasterise
from relit.training.heads import UV_CENTRE, Heads, bearings

# Knots from bearings to UV. They spend more texels on the eyes, nose and mouth.
_AZIMUTH = np.linspace(-1, 1, 81)
_U_KNOTS = (62 * _AZIMUTH + 26 * _AZIMUTH**3, (_AZIMUTH + 1) / 2)
_ELEVATION = np.linspace(-1, 1, 81)
_V_KNOTS = (-9 + 44 * _ELEVATION + 10 * _ELEVATION**3, (1 - _ELEVATION) / 2)


def uv_of(points: Array) -> Array:
    """The UV of (..., 3) points of the mean head. Past the grid's edge, it goes on linearly."""
    azimuth, elevation = np.moveaxis(bearings(points), -1, 0)
    # Towards the ears the grid ends higher, with the jaw, instead of running down the neck.
    elevation = elevation + np.minimum(elevation, 0) * 0.42 * np.minimum((azimuth / 88) ** 2, 1)
    beyond_u = (azimuth - np.clip(azimuth, *_U_KNOTS[0][[0, -1]])) / 280
    beyond_v = (elevation - np.clip(elevation, *_V_KNOTS[0][[0, -1]])) / 148
    u, v = np.interp(azimuth, *_U_KNOTS) + beyond_u, np.interp(elevation, *_V_KNOTS) - beyond_v
    return np.stack([u, v], -1).astype(np.float32)


def unwrap(heads: Heads, size: int, *, margin: float = 0) -> Raster:
    """Draw the mean head into UV, and a margin around it, keeping the outermost surface."""
    uv = uv_of(heads.mean)
    radius = np.linalg.norm(heads.mean - UV_CENTRE, axis=1)
    off_the_seam = np.ptp(uv[heads.triangles, 0], axis=1) < 0.5
    projected = np.column_stack([(uv + margin) / (1 + 2 * margin) * size - 0.5, -radius])
    return rasterise(projected, heads.triangles[off_the_seam], (size, size))
