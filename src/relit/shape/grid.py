"""Geometry images: surfaces and their textures as square arrays over the template's UV layout.

UV runs from 0 to 1, with its origin at the top left as a viewer sees the face. The texel in row
`j` and column `i` of an `n` by `n` grid lies at `((i + 0.5) / n, (j + 0.5) / n)`.
"""

from functools import cache

import cv2
import numpy as np

from relit.arrays import Array, kernel, unit

CONTROL_SIZE = 128
"""Control points along a side of a stored shape."""
TEXTURE_SIZE = 256


@cache
def grid_uv(size: int) -> Array:
    """(size, size, 2) float32 UV of every texel."""
    return np.ascontiguousarray((np.mgrid[:size, :size].T + 0.5) / size, np.float32)


@cache
def grid_triangles(size: int) -> Array:
    """(T, 3) int32 triangles over a grid's texels, anticlockwise from outside."""
    corner = np.arange(size * size, dtype=np.int32).reshape(size, size)[:-1, :-1].reshape(-1, 1)
    offsets = np.array([0, size, 1, 1, size, size + 1], np.int32)
    return (corner + offsets).reshape(-1, 3)


def resample(grid: Array, size: int) -> Array:
    """The same grid at another size: averaged down, or interpolated up."""
    if len(grid) == size:
        return grid
    method = cv2.INTER_AREA if size < len(grid) else cv2.INTER_LINEAR
    return cv2.resize(grid, (size, size), interpolation=method)


def grid_normals(positions: Array) -> Array:
    """Outward unit normals of an (n, n, 3) surface."""
    down, across = np.gradient(positions, axis=(0, 1))
    return unit(np.cross(down, across)).astype(np.float32)


def sample(image: Array, xy: Array) -> Array:
    """Read an (H, W, C) image bilinearly at (..., 2 or more) pixels, clamped to its edge."""
    flat = np.ascontiguousarray(xy, np.float32).reshape(-1, xy.shape[-1])
    values = _sample(np.ascontiguousarray(image, np.float32), flat)
    return values.reshape(*xy.shape[:-1], image.shape[2])


def sample_uv(grid: Array, uv: Array) -> Array:
    """Read an (H, W, C) grid or texture at (..., 2) UV."""
    return sample(grid, uv * np.array([grid.shape[1], grid.shape[0]], np.float32) - 0.5)


def fill_gaps(values: Array, weights: Array) -> Array:
    """Continue an (H, W, C) image smoothly into where its (H, W) weights fall from one to zero."""
    weights = weights.astype(np.float32)
    if min(weights.shape) <= 1:
        total = (values * weights[..., None]).sum((0, 1)) / max(float(weights.sum()), 1e-12)
        return np.broadcast_to(total, values.shape).astype(np.float32)
    half = ((weights.shape[1] + 1) // 2, (weights.shape[0] + 1) // 2)
    small_weights = cv2.resize(weights, half, interpolation=cv2.INTER_AREA)
    summed = cv2.resize(values * weights[..., None], half, interpolation=cv2.INTER_AREA)
    small = summed.reshape(*half[::-1], -1) / np.maximum(small_weights, 1e-12)[..., None]
    filled = fill_gaps(small, np.minimum(4 * small_weights, 1))
    around = cv2.resize(filled, weights.shape[::-1]).reshape(values.shape)
    return around + weights[..., None] * (values - around)


@kernel
def _sample(image: Array, xy: Array) -> Array:
    height, width, channels = image.shape
    out = np.empty((len(xy), channels), np.float32)
    for i in range(len(xy)):
        # Written so that NaN lands on the edge instead of outside the array.
        x = min(xy[i, 0], np.float32(width - 1)) if xy[i, 0] > 0 else np.float32(0)
        y = min(xy[i, 1], np.float32(height - 1)) if xy[i, 1] > 0 else np.float32(0)
        left, top = int(x), int(y)
        right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
        across, down = x - np.float32(left), y - np.float32(top)
        for k in range(channels):
            upper = image[top, left, k] + across * (image[top, right, k] - image[top, left, k])
            low = image[bottom, left, k]
            lower = low + across * (image[bottom, right, k] - low)
            out[i, k] = upper + down * (lower - upper)
    return out
