"""Square windows on a photo, which is how every network sees it."""

from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array
from relit.io.colour import to_unit_range


@dataclass(frozen=True)
class Window:
    """A square in a photo: its centre and side in pixels, and its clockwise turn in radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def to_photo(self, size: int) -> Array:
        """The (2, 3) map from the pixels of a `size` by `size` crop to the photo's."""
        cos, sin = self.side / size * np.cos(self.angle), self.side / size * np.sin(self.angle)
        half = (size - 1) / 2
        return np.array(
            [[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]]
        )

    def to_crop(self, size: int) -> Array:
        return cv2.invertAffineTransform(self.to_photo(size))

    def scaled(self, factor: float) -> Window:
        return Window(self.x, self.y, self.side * factor, self.angle)

    def distance(self, other: Window) -> float:
        """How far apart two centres are, as a share of the larger side."""
        return float(np.hypot(self.x - other.x, self.y - other.y) / max(self.side, other.side))


def transform_points(affine: Array, points: Array) -> Array:
    """Apply a (2, 3) map to (..., 2) points."""
    return points @ affine[:, :2].T + affine[:, 2]


def crop(pixels: Array, window: Window, size: int) -> Array:
    """Cut a window out, without aliasing, as float32 from 0 to 1. Outside the photo is black."""
    to_photo = window.to_photo(size)
    step = window.side / size
    corners = transform_points(to_photo, np.array([[0, 0], [size, 0], [0, size], [size, size]]))
    margin = 3 * max(step, 1)
    left, top = np.maximum(corners.min(0) - margin, 0).astype(int)
    right, bottom = np.maximum(corners.max(0) + margin, 0).astype(int)
    patch = pixels[top:bottom, left:right]
    if patch.size == 0:
        return np.zeros((size, size, *pixels.shape[2:]), np.float32)
    to_photo[:, 2] -= left, top
    # Halving is OpenCV's fast averaging path; a Gaussian takes care of the rest of the step.
    while step >= 2 and min(patch.shape[:2]) >= 2:
        height, width = patch.shape[0] // 2, patch.shape[1] // 2
        even = patch[: 2 * height, : 2 * width]
        patch = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
        to_photo[:, 2] -= 0.5
        to_photo /= 2
        step /= 2
    patch = to_unit_range(patch)
    if step > 1.3:
        patch = cv2.GaussianBlur(patch, (3, 3), 0.35 * step)
    smooth = cv2.INTER_CUBIC if step < 0.8 else cv2.INTER_LINEAR
    cut = cv2.warpAffine(patch, to_photo, (size, size), flags=smooth | cv2.WARP_INVERSE_MAP)
    return np.clip(cut, 0, 1, out=cut)


def inside_photo(shape: tuple[int, ...], window: Window, size: int) -> Array:
    """A (size, size) float32 mask of the crop's pixels that lie wholly in a photo of `shape`."""
    mask = np.zeros((size, size), np.float32)
    right, bottom = shape[1] - 1.25, shape[0] - 1.25
    corners = np.array([[0.25, 0.25], [right, 0.25], [right, bottom], [0.25, bottom]])
    outline = np.round(transform_points(window.to_crop(size), corners)).astype(np.int32)
    return cv2.fillConvexPoly(mask, outline, 1.0)
