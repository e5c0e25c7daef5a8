"""Global similarity (Toderici et al. 2010, equation 4)."""

import numpy as np

from relit.arrays import Array, kernel
from relit.io.pixels import check_planes

_FLAT = 1e-5


def global_similarity(first: Array, second: Array, weights: Array | None = None) -> float:
    """The weighted mean cosine between two (H, W) images' gradient directions, from -1 to 1.

    A flat spot in either image has no direction, and counts as zero. So does no weight at all.
    """
    given = {} if weights is None else {"weights": weights}
    check_planes(smallest=3, first=first, second=second, **given)
    if weights is None:
        weights = np.ones(first.shape, np.float32)
    return _mean_cosine(
        *(np.ascontiguousarray(each, np.float32) for each in (first, second, weights))
    )


@kernel
def _mean_cosine(first: Array, second: Array, weights: Array) -> float:
    summed = total = 0.0
    flat = np.float32(_FLAT**2)
    for y in range(1, first.shape[0] - 1):
        row = row_weight = np.float32(0)
        for x in range(1, first.shape[1] - 1):
            ax, ay = first[y, x + 1] - first[y, x - 1], first[y + 1, x] - first[y - 1, x]
            bx, by = second[y, x + 1] - second[y, x - 1], second[y + 1, x] - second[y - 1, x]
            lengths = np.sqrt((ax * ax + ay * ay + flat) * (bx * bx + by * by + flat))
            row += weights[y, x] * (ax * bx + ay * by) / lengths
            row_weight += weights[y, x]
        summed += float(row)
        total += float(row_weight)
    return summed / total if total > 0 else 0.0
