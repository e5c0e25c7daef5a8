"""Polygons cut into triangles that cover them exactly, concave ones too."""

import numpy as np

from relit.arrays import Array
from relit.io import limits
from relit.io.meshes.part import check_indices


def triangulate(vertices: Array, corners: Array, sizes: Array) -> tuple[Array, Array]:
    """Cut polygons of the given `sizes`, whose joined `corners` index (V, 3) `vertices`.

    Returns (T, 3) positions in `corners`, and each triangle's polygon.
    """
    if (sizes == 3).all():
        return np.arange(3 * len(sizes)).reshape(-1, 3), np.arange(len(sizes))
    counts = np.maximum(sizes - 2, 0)
    polygon = np.repeat(np.arange(len(sizes)), counts)
    starts, rows = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    second = starts[polygon] + 1 + np.arange(len(polygon)) - rows[polygon]
    triangles = np.stack([starts[polygon], second, second + 1], axis=1)
    if (most := sizes.max(initial=0)) > limits.MAX_POLYGON_CORNERS:
        raise ValueError(f"a polygon has {most:,} corners; triangulate it")
    if most > 3:
        from relit.io.meshes.ears import clip_ears

        check_indices(corners, len(vertices))
        clip_ears(vertices.astype(float), corners.astype(np.int64), starts, sizes, rows, triangles)
    return triangles, polygon
