"""The ways in which photos may change a face: the template's identity modes, then smooth offsets.

An offset is a bump along the mean face's normals. All weights have a unit normal prior.
"""

from functools import cache

import cv2
import numpy as np
import scipy  # loads its parts on first use, which spares `verify` the wait

from relit.arrays import Array, floats
from relit.shape.grid import CONTROL_SIZE, grid_normals, sample_uv
from relit.shape.template import displacement, face_mask, sample_modes, template

# Bumps' width and height in millimetres, and how far from the midline they reach.
_BUMPS = ((14.0, 0.7, 90), (6.0, 0.4, 45), (3.0, 0.35, 8))
_SPACING_IN_WIDTHS = 1.25


def mode_count() -> int:
    return template().identity.shape[2] + _bumps().shape[2]


def modes_at(uv: Array) -> Array:
    """(N, K, 3) millimetres that each weight moves the points at (N, 2) UV."""
    offsets = sample_uv(_bumps(), uv)[..., None] * sample_uv(_normals(), uv)[:, None]
    return np.concatenate([sample_modes(template().identity, uv), offsets], 1)


def change_of(weights: Array) -> Array:
    """The (128, 128, 3) millimetres that (K,) weights add to a shape."""
    identity, offsets = np.split(floats(weights), [template().identity.shape[2]])
    heights = (_bumps().reshape(-1, len(offsets)) @ offsets).reshape(CONTROL_SIZE, -1, 1)
    return displacement(template().identity, identity, CONTROL_SIZE) + heights * _normals()


@cache
def _normals() -> Array:
    # Moves along the true normals would cross in a crease, and fold the surface.
    return grid_normals(cv2.GaussianBlur(template().mean, (0, 0), 3))


@cache
def _bumps() -> Array:
    """(128, 128, M) heights. Each bump has a mirror image, so one side tells of the other."""
    points = template().mean.reshape(-1, 3)
    half = points[(face_mask(CONTROL_SIZE).ravel() > 0.5) & (points[:, 0] > 0)]
    layers = []
    for width, height, reach in _BUMPS:
        centres = _spread_over(half[half[:, 0] < reach], _SPACING_IN_WIDTHS * width)
        squares = floats(
            scipy.spatial.distance.cdist(points, centres, "sqeuclidean") / (2 * width**2)
        )
        # Cut off before float32 turns subnormal, which is slow.
        bumps = (np.exp(-np.minimum(squares, 12)) * (squares < 12)).reshape(
            CONTROL_SIZE, CONTROL_SIZE, -1
        )
        both = bumps + bumps[:, ::-1]
        layers.append(both * (height / both.max((0, 1))))
    return floats(np.dstack(layers))


def _spread_over(points: Array, spacing: float) -> Array:
    """Some of the points, `spacing` apart, taken from the midline outwards."""
    free, chosen = points[np.argsort(points[:, 0], kind="stable")], []
    while len(free):
        chosen.append(free[0])
        free = free[np.linalg.norm(free - free[0], axis=1) > spacing]
    return np.array(chosen)
