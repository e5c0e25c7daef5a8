"""Ear clipping, compiled. It is apart so that only a file with polygons loads the compiler."""

import numpy as np

from relit.arrays import Array, kernel


@kernel
def clip_ears(
    vertices: Array, corners: Array, starts: Array, sizes: Array, rows: Array, triangles: Array
) -> None:
    """Cut off one corner after another, each convex and empty. A convex polygon gives a fan.

    A polygon's `corners` begin at its entry of `starts`, and its `triangles` at that of `rows`.
    """
    flat, after = np.empty((sizes.max(), 2)), np.empty(sizes.max(), np.int64)
    normal = np.empty(3)
    for start, size, row in zip(starts, sizes, rows):  # noqa: B905 (numba takes no `strict`)
        if size < 4:
            continue
        origin = corners[start]
        normal[:] = 0
        for i in range(start + 1, start + size - 1):
            for axis in range(3):
                u, v = (axis + 1) % 3, (axis + 2) % 3
                p, q = corners[i], corners[i + 1]
                normal[axis] += (vertices[p, u] - vertices[origin, u]) * (
                    vertices[q, v] - vertices[origin, v]
                ) - (vertices[p, v] - vertices[origin, v]) * (vertices[q, u] - vertices[origin, u])
        axis = 0
        for other in (1, 2):
            axis = other if abs(normal[other]) > abs(normal[axis]) else axis
        for i in range(size):
            flat[i, 0] = vertices[corners[start + i], (axis + 1) % 3] * np.sign(normal[axis])
            flat[i, 1] = vertices[corners[start + i], (axis + 2) % 3]
            after[i] = (i + 1) % size
        a, left, passed = 0, size, 0
        while left > 2:
            b = after[a]
            c = after[b]
            # After a whole round with no ear, the polygon crosses itself and any cut will do.
            if left == 3 or passed >= left or _is_ear(flat, after, a, b, c):
                triangles[row + size - left] = start + a, start + b, start + c
                after[a], left = c, left - 1
                passed = passed if passed > left else 0
            else:
                a, passed = b, passed + 1


@kernel
def _is_ear(flat: Array, after: Array, a: int, b: int, c: int) -> bool:
    def turn(p: int, q: int, r: int) -> float:
        return (flat[q, 0] - flat[p, 0]) * (flat[r, 1] - flat[p, 1]) - (flat[q, 1] - flat[p, 1]) * (
            flat[r, 0] - flat[p, 0]
        )

    def same(p: int, q: int) -> bool:
        return flat[p, 0] == flat[q, 0] and flat[p, 1] == flat[q, 1]

    if turn(a, b, c) < 0:
        return False
    other = after[c]
    while other != a:
        # The bridge to a hole visits its two ends twice.
        is_corner = same(other, a) or same(other, b) or same(other, c)
        if not is_corner and min(turn(a, b, other), turn(b, c, other), turn(c, a, other)) >= 0:
            return False
        other = after[other]
    return True
