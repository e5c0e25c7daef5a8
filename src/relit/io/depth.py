"""Depth images, their cameras, and the surfaces that they show.

Camera axes are x right, y down and z forward. Pixel centres lie at whole numbers.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io.files import PathLike, read_file
from relit.io.limits import MAX_IMAGE_BYTES
from relit.io.photo import Photo, write_photo
from relit.io.scan import Scan


@dataclass(frozen=True)
class Camera:
    """A pinhole camera: focal lengths and principal point, in pixels of the depth image."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy))):
            raise InputError("The camera's fx, fy, cx and cy must be finite numbers.")
        if self.fx <= 0 or self.fy <= 0:
            raise InputError("The camera's focal lengths fx and fy must be above zero.")

    @classmethod
    def parse(cls, text: str) -> "Camera":
        """Read "FX,FY,CX,CY"."""
        try:
            fx, fy, cx, cy = map(float, text.split(","))
        except ValueError:
            raise InputError(
                f"The camera {text!r} is not four numbers FX,FY,CX,CY, such as 525,525,319.5,239.5."
            ) from None
        return cls(fx, fy, cx, cy)


def read_depth(source: PathLike | bytes | Array) -> Array:
    """Read a depth image as float32 (H, W) millimetres, with 0 for no reading."""
    if not isinstance(source, bytes | np.ndarray):
        source = read_file(source, limit=MAX_IMAGE_BYTES)
    if isinstance(source, bytes):
        source = cv2.imdecode(np.frombuffer(source, np.uint8), cv2.IMREAD_UNCHANGED)
    return np.asarray(source, np.float32)


def write_depth(path: PathLike, depth: Array) -> None:
    """Write (H, W) millimetres as a 16-bit image."""
    write_photo(Path(path), np.rint(depth).astype(np.uint16))


def depth_to_points(depth: Array, camera: Camera) -> Array:
    """Return the float32 (H, W, 3) point of each pixel in camera axes; no reading gives zeros."""
    height, width = depth.shape
    x = ((np.arange(width) - camera.cx) / camera.fx).astype(np.float32)
    y = ((np.arange(height) - camera.cy) / camera.fy).astype(np.float32)
    return np.stack([depth * x, depth * y[:, None], depth], axis=-1, dtype=np.float32)


def scan_from_depth(depth: Array, camera: Camera, photo: Photo | None = None) -> Scan:
    """Mesh a depth image in camera axes."""
    height, width = depth.shape
    index = np.arange(depth.size, dtype=np.int32).reshape(depth.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    triangles = np.stack([a, c, b, b, c, d], -1).reshape(-1, 3)
    z = depth.ravel()[triangles]
    triangles = triangles[(z.min(1) > 0) & (np.ptp(z, axis=1) < 25)]
    used, triangles = np.unique(triangles, return_inverse=True)
    shape = depth_to_points(depth, camera).reshape(-1, 3)[used], triangles.astype(np.int32)
    if photo is None:
        return Scan(*shape)
    uv = np.stack([(used % width + 0.5) / width, (used // width + 0.5) / height], 1)
    return Scan(*shape, None, uv.astype(np.float32), photo.pixels, photo.name)
