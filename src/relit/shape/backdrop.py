"""Tell a face from what lies around it, by colours learned from the one photo."""

import cv2
import numpy as np
import scipy  # loads its parts on first use, which spares `verify` the wait

from relit.arrays import Array, floats
from relit.shape.grid import CONTROL_SIZE
from relit.shape.sight import Sight
from relit.shape.template import face_mask

_BINS = 20
_CHROMA_GAIN = 2.5
_DOUBTFUL_MM = 4.0
"""Either side of a fitted outline, where neither kind of colour is learned."""
_SURROUND_MM = 20.0
_DEEPEST_MM, _FRINGE_MM = 14.0, 1.5
_SURELY_NOT_FACE = -0.7


def face_colours(sight: Sight) -> Array:
    """(n, n) from -1 to 1: whether a pixel's colour belongs to the surround or to the face."""
    covered, usable = sight.raster.covered, sight.image[..., 3] > 0.99
    on_face = sight.raster.interpolate(face_mask(CONTROL_SIZE)[..., None])[..., 0] > 0.5
    inside = _depth_mm(on_face, sight) > _DOUBTFUL_MM
    outside = (_depth_mm(~covered, sight) > _DOUBTFUL_MM) & (
        _depth_mm(~on_face, sight) < _SURROUND_MM
    )
    colours = cv2.cvtColor(np.ascontiguousarray(sight.image[..., :3]), cv2.COLOR_RGB2YCrCb)
    colours = (colours - 0.5) * floats([1, _CHROMA_GAIN, _CHROMA_GAIN]) + 0.5
    bins = np.clip(colours * _BINS, 0, _BINS - 1).astype(np.int32)
    cells = (bins[..., 0] * _BINS + bins[..., 1]) * _BINS + bins[..., 2]

    def shares(where: Array) -> Array:
        counts = np.bincount(cells[where], minlength=_BINS**3) / max(where.sum(), 1)
        return (
            scipy.ndimage.gaussian_filter(counts.reshape(_BINS, _BINS, _BINS), 0.7).ravel() + 1e-5
        )

    face, surround = shares(inside & usable), shares(outside & usable)
    return floats((face - surround) / (face + surround))[cells]


def backdrop(sight: Sight) -> Array:
    """(n, n) bool: what lies past the shape's outline, and where that reaches in over it."""
    covered = sight.raster.covered
    rim = _depth_mm(covered, sight) < _DEEPEST_MM
    foreign = ~covered | (rim & (face_colours(sight) < _SURELY_NOT_FACE))
    _, labels = cv2.connectedComponents(foreign.astype(np.uint8), connectivity=4)
    reaching_in = np.isin(labels, np.unique(labels[~covered]))
    return _depth_mm(~reaching_in, sight) < _FRINGE_MM


def _depth_mm(region: Array, sight: Sight) -> Array:
    """How far each pixel lies inside a region."""
    pixels = cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 3)
    return pixels / np.float32(sight.view.pose.scale)
