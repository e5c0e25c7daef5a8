"""3D to 3D: compare two faces by their shapes alone, as the paper's baseline does.

That baseline is UR3D (Kakadiaris et al. 2007), which compares the wavelet coefficients of a fitted
face's geometry image and normal map. This is its Haar metric: a weighted L1 distance over the
broadest packets. Its weights are by region here, and its steerable pyramid is left out.
"""

from functools import cache

import cv2
import numpy as np
import pywt

from relit.arrays import Array, floats, unit
from relit.shape.face import Face
from relit.shape.grid import CONTROL_SIZE, grid_normals, resample
from relit.shape.pose import nearest_rotation
from relit.shape.range import face_range, range_mask, relief_of
from relit.shape.template import Region, template

_KEPT = 32
"""The broadest packets of a Haar transform together hold the image averaged down to this size."""
# Expressions move the lips, the chin and the cheeks most, and scanners fail on the eyes.
_REGION_WEIGHTS = {
    Region.OUTSIDE: 0.0,
    Region.CHEEK: 0.4,
    Region.FOREHEAD: 0.6,
    Region.BROW: 1.0,
    Region.EYE: 0.3,
    Region.NOSE: 1.0,
    Region.LIPS: 0.1,
    Region.CHIN: 0.3,
}
_MM_PER_RADIAN = 20.0
_LEAST_SHARED = 0.25


def shape_similarity(probe: Face, enrolled: Face) -> float:
    """Zero for one shape, and lower the more two differ; NaN if they share too little of a face.

    Only what both scans saw counts, and neither size nor pose does.
    """
    if (weights := _shared(probe, enrolled)) is None:
        return float("nan")
    first, second = (_onto_template(each.shape, weights) for each in (probe, enrolled))
    gaps = np.dstack(
        [first - second, _MM_PER_RADIAN * (grid_normals(first) - grid_normals(second))]
    )
    packets = _haar_packets(resample(gaps * weights[..., None], _KEPT))
    return -float(np.abs(packets).mean() / weights.mean())


def shape_correlation(first: Face, second: Face) -> float:
    """From -1 to 1, how alike two faces depart from the mean face; NaN if they share too little.

    Unlike a distance, it stays positive for one person however rough either shape is.
    """
    if (weights := _shared(first, second)) is None:
        return float("nan")
    mean = _onto_template(template().mean, weights)
    normals = grid_normals(cv2.GaussianBlur(mean, (0, 0), 2)) * np.sqrt(weights)[..., None]
    one, other = (
        unit(((_onto_template(each.shape, weights) - mean) * normals).sum(2).ravel())
        for each in (first, second)
    )
    return float(one @ other)


def fineness(face: Face) -> float:
    """The millimetres of fine relief by which a face departs from the mean."""
    relief = relief_of(face_range(face))
    detail = cv2.GaussianBlur(relief, (0, 0), 1) - cv2.GaussianBlur(relief, (0, 0), 3)
    return float(detail[range_mask() > 0].std())


def _shared(first: Face, second: Face) -> Array | None:
    weights = _importance() * first.weights(CONTROL_SIZE) * second.weights(CONTROL_SIZE)
    return weights if weights.sum() > _LEAST_SHARED * _importance().sum() else None


def _onto_template(shape: Array, weights: Array) -> Array:
    shares = (weights / weights.sum()).reshape(-1, 1)
    own, usual = (each.reshape(-1, 3).astype(float) for each in (shape, template().mean))
    own, usual = own - shares.T @ own, usual - shares.T @ usual
    products = (usual * shares).T @ own
    rotation = nearest_rotation(products)
    scale = (rotation * products).sum() / (shares * own**2).sum()
    return floats(scale * own @ rotation.T).reshape(shape.shape)


def _haar_packets(image: Array) -> Array:
    return np.stack(list(pywt.dwtn(image, "haar", axes=(0, 1)).values()))


@cache
def _importance() -> Array:
    by_region = floats([_REGION_WEIGHTS[region] for region in Region])
    return resample(by_region[template().regions], CONTROL_SIZE)
