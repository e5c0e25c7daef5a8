"""How far an estimated range image lies from the true one."""

import cv2
import numpy as np

from relit.arrays import Array, unit
from relit.errors import InputError
from relit.shape.grid import sample
from relit.shape.pose import rotation_from
from relit.shape.range import FRAME, PIXEL_MM, fill_holes, frame_points, range_mask

_FEWEST_POINTS = 100


def depth_error(estimate: Array, truth: Array, *, steps: int = 8) -> float:
    """The mean absolute difference in depth, in millimetres, after rigid alignment and scale.

    Both are (128, 128) range images; the truth is NaN where unknown. Every second pixel of
    `range_mask` is a point, moved onto the truth by robust point-to-plane ICP.
    """
    points = frame_points(estimate)[::2, ::2][range_mask()[::2, ::2]].astype(np.float64)
    filled = fill_holes(truth)
    down, across = np.gradient(cv2.GaussianBlur(filled, (0, 0), 1), PIXEL_MM)
    normals = unit(np.dstack([-across, down, np.ones_like(filled)]))
    surface = np.dstack([filled, np.isfinite(truth), normals])
    for _ in range(steps + 1):
        met = sample(surface, FRAME.project(points))
        known = met[:, 1] > 0.99
        if known.sum() < _FEWEST_POINTS:
            raise InputError("The true range image covers too little of the face.")
        gaps, normal, at = (met[:, 0] - points[:, 2])[known], met[known, 2:], points[known]
        weights = (1 + (gaps * normal[:, 2] / 2) ** 2) ** -0.25
        rows = np.column_stack([np.cross(at, normal), (at * normal).sum(1), normal])
        step = np.linalg.lstsq(rows * weights[:, None], gaps * normal[:, 2] * weights)[0]
        points = points @ rotation_from(step[:3]).T * np.exp(step[3]) + step[4:]
    return float(np.abs(gaps).mean())
