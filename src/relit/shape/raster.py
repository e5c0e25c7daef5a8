"""The one renderer: a Z-buffer for pictures, visibility, shadows and training data."""

from dataclasses import dataclass

import numpy as np

from relit.arrays import Array, kernel, unit

NOTHING = np.float32(1e9)
"""The depth of a pixel that no triangle covers."""


@dataclass(frozen=True)
class Raster:
    """For each pixel, the nearest triangle (or -1), its two last corner weights, and its depth."""

    triangles: Array
    index: Array
    weights: Array
    depth: Array

    @property
    def covered(self) -> Array:
        return self.index >= 0

    def interpolate(self, values: Array) -> Array:
        """Spread (..., C) vertex values over the image. Returns (H, W, C), zero where empty."""
        flat = np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[-1])
        return _interpolate(flat, self.triangles, self.index, self.weights)

    def sees(self, projected: Array, *, slack: float) -> Array:
        """Whether (..., 3) projected points are in frame and within `slack` mm of the front."""
        flat = np.ascontiguousarray(projected, np.float32).reshape(-1, 3)
        return _sees(flat, self.depth, slack).reshape(projected.shape[:-1])


def rasterise(projected: Array, triangles: Array, shape: tuple[int, ...]) -> Raster:
    """Draw (T, 3) int32 triangles of (..., 3) vertices, given as pixel x, pixel y and depth."""
    flat = np.ascontiguousarray(projected, np.float32).reshape(-1, 3)
    return Raster(triangles, *_rasterise(flat, triangles, shape[0], shape[1]))


def vertex_normals(vertices: Array, triangles: Array) -> Array:
    """Area-weighted unit normals, (V, 3), outward for anticlockwise triangles."""
    return unit(_summed_normals(np.ascontiguousarray(vertices, np.float32), triangles))


def light_reaches(
    receivers: Array, vertices: Array, triangles: Array, direction: Array, *, texel_mm: float = 2.5
) -> Array:
    """Shadow mapping: whether a far light in a unit `direction` reaches (..., 3) face points.

    Lift the receivers off their surface by about a texel, or it will shadow itself.
    """
    across = unit(np.cross(direction, np.eye(3)[np.argmin(np.abs(direction))]))
    axes = np.stack([across / texel_mm, np.cross(direction, across) / texel_mm, -direction], 1)
    size = int(320 / texel_mm)
    axes, centre = axes.astype(np.float32), np.array([size / 2, size / 2, 0], np.float32)
    shadow_map = rasterise(vertices.reshape(-1, 3) @ axes + centre, triangles, (size, size))
    projected = receivers.reshape(-1, 3) @ axes + centre
    return shadow_map.sees(projected, slack=texel_mm / 2).reshape(receivers.shape[:-1])


@kernel
def _rasterise(
    vertices: Array, triangles: Array, height: int, width: int
) -> tuple[Array, Array, Array]:
    index = np.full((height, width), -1, np.int32)
    weights = np.zeros((height, width, 2), np.float32)
    depth = np.full((height, width), NOTHING, np.float32)
    slack = np.float32(1e-4)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, bx, cx = vertices[a, 0], vertices[b, 0], vertices[c, 0]
        left = max(np.ceil(min(ax, bx, cx)), np.float32(0))
        right = min(np.floor(max(ax, bx, cx)), np.float32(width - 1))
        if not left <= right:
            continue
        ay, by, cy = vertices[a, 1], vertices[b, 1], vertices[c, 1]
        top = max(np.ceil(min(ay, by, cy)), np.float32(0))
        bottom = min(np.floor(max(ay, by, cy)), np.float32(height - 1))
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if not top <= bottom or area == 0:
            continue
        az = vertices[a, 2]
        to_b, to_c = vertices[b, 2] - az, vertices[c, 2] - az
        per_area = np.float32(1) / area
        for y in range(int(top), int(bottom) + 1):
            dy = np.float32(y) - ay
            for x in range(int(left), int(right) + 1):
                dx = np.float32(x) - ax
                of_b = (dx * (cy - ay) - dy * (cx - ax)) * per_area
                of_c = (dy * (bx - ax) - dx * (by - ay)) * per_area
                z = az + of_b * to_b + of_c * to_c
                if (min(of_b, of_c, np.float32(1) - of_b - of_c) >= -slack) & (z < depth[y, x]):
                    depth[y, x], index[y, x] = z, t
                    weights[y, x, 0], weights[y, x, 1] = of_b, of_c
    return index, weights, depth


@kernel
def _interpolate(values: Array, triangles: Array, index: Array, weights: Array) -> Array:
    out = np.zeros((index.shape[0], index.shape[1], values.shape[1]), np.float32)
    for y in range(index.shape[0]):
        for x in range(index.shape[1]):
            t = index[y, x]
            if t >= 0:
                a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
                of_b, of_c = weights[y, x, 0], weights[y, x, 1]
                of_a = np.float32(1) - of_b - of_c
                for k in range(values.shape[1]):
                    out[y, x, k] = of_a * values[a, k] + of_b * values[b, k] + of_c * values[c, k]
    return out


@kernel
def _sees(projected: Array, depth: Array, slack: float) -> Array:
    seen = np.zeros(len(projected), np.bool_)
    for i in range(len(projected)):
        x, y = projected[i, 0] + 0.5, projected[i, 1] + 0.5
        if 0 <= x < depth.shape[1] and 0 <= y < depth.shape[0]:
            seen[i] = projected[i, 2] <= depth[int(y), int(x)] + slack
    return seen


@kernel
def _summed_normals(vertices: Array, triangles: Array) -> Array:
    normals = np.zeros_like(vertices)
    for t in range(len(triangles)):
        a, b, c = vertices[triangles[t, 0]], vertices[triangles[t, 1]], vertices[triangles[t, 2]]
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            part = (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])
            for corner in range(3):
                normals[triangles[t, corner], k] += part
    return normals
