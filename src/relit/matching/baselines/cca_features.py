"""The classical matchers of photos to depth: LBP or oriented gradient maps, joined by CCA."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import Array, unit
from relit.io.archive import open_arrays, write_arrays
from relit.io.colour import to_grey
from relit.matching.baselines.cca import Projection
from relit.matching.descriptors import DESCRIPTORS
from relit.shape.grid import resample
from relit.shape.range import frame_mask, mean_range, range_mask

SIZE = 64
_ORIENTATIONS, _OGM_CELLS, _LBP_CELLS = 8, 16, 6


def oriented_gradient_maps(image: Array, radius: float = 1.5) -> Array:
    """Equation 2.13: (H, W, 8) smoothed rises in each direction, of unit length at each pixel."""
    angles = np.arange(_ORIENTATIONS) * 2 * np.pi / _ORIENTATIONS
    slopes = [cv2.Sobel(image, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1))]
    rises = np.maximum(np.dstack(slopes) @ np.array([np.cos(angles), np.sin(angles)], "f"), 0)
    return unit(cv2.GaussianBlur(rises, (0, 0), radius))


def _ogm(image: Array, mask: Array) -> Array:
    cells = oriented_gradient_maps(image).reshape(_OGM_CELLS, -1, SIZE, _ORIENTATIONS).mean(1)
    cells = cells.reshape(_OGM_CELLS, _OGM_CELLS, -1, _ORIENTATIONS).mean(2)
    return cells[resample(mask, _OGM_CELLS) > 0.5].ravel()


def _lbp(image: Array, mask: Array) -> Array:
    cells = (_LBP_CELLS, _LBP_CELLS)
    counts = DESCRIPTORS["lbp"].describe(image, grid=cells, mask=resample(mask, SIZE) > 0.5)
    return np.sqrt(counts.reshape(*cells, -1)[resample(mask, _LBP_CELLS) > 0.3]).ravel()


FEATURES: dict[str, Callable[[Array, Array], Array]] = {"lbp": _lbp, "ogm": _ogm}
BASELINES = [f"{feature}-{kind}" for feature in FEATURES for kind in ("cca", "rcca", "kcca")]


def photo_features(feature: str, frontal: Array) -> Array:
    """Describe an (n, n, 4) float32 frontal photo by "lbp" or "ogm"."""
    grey = resample(to_grey(np.ascontiguousarray(frontal[..., :3])), SIZE)
    return FEATURES[feature](grey, frame_mask().astype(np.float32))


def relief_features(feature: str, relief: Array) -> Array:
    """Describe the range image that an (n, n) float32 relief stands for."""
    heights = resample(relief, SIZE) + resample(mean_range(), SIZE)
    return FEATURES[feature](heights, range_mask().astype(np.float32))


def write_baseline(path: Path, photos: Projection, reliefs: Projection) -> None:
    arrays = {
        f"{side}.{name}": value
        for side, projection in enumerate((photos, reliefs))
        for name, value in vars(projection).items()
        if value is not None
    }
    write_arrays(path, arrays)


@cache
def read_baseline(path: Path) -> list[Projection]:
    """The projections of photos and of reliefs."""
    with open_arrays(path) as stored:
        return [
            Projection(**{name[2:]: stored[name] for name in stored if name[0] == side})
            for side in "01"
        ]
