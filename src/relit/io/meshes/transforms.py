"""The placement of a node in a scene file."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from relit.arrays import Array, unit


def placement(
    *, shift: ArrayLike = 0, turn: ArrayLike = (0, 0, 1, 0), scale: ArrayLike = 1
) -> Array:
    """The 4 x 4 matrix that scales, turns (axis x, y, z, then radians) and last shifts."""
    axis_and_angle = np.asarray(turn, float)
    matrix = np.eye(4)
    matrix[:3, :3] = cv2.Rodrigues(unit(axis_and_angle[:3]) * axis_and_angle[3])[0] * np.asarray(
        scale
    )
    matrix[:3, 3] = shift
    return matrix
