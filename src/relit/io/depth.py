"""Depth images, their cameras, and the surfaces that they show.

Camera axes are x right, y down and z forward. Pixel centres lie at whole numbers.
"""

import math
import os
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, Option
from relit.io import limits
from relit.io.files import PathLike, read_file, refusing_damage
from relit.io.meshes.grid import STEEPEST_SLOPE, mesh_grid
from relit.io.photo import Photo, read_texture, write_photo
from relit.io.raster import decode
from relit.io.scan import Scan

_SATURATED = 65535
_NEAREST_MILLIMETRES = 20
"""No sensor sees a face this close, so smaller distances are metres."""
_SENSOR_STEP = 0.02
"""The share of the distance that a sensor's noise and rounding may put between neighbours."""
_FIX = "Export the sensor's raw depth as a 16-bit PNG in millimetres."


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
    def parse(cls, text: str) -> Camera:
        """Read "FX,FY,CX,CY"."""
        try:
            fx, fy, cx, cy = map(float, text.split(","))
        except ValueError:
            raise InputError(
                f"The camera {text!r} is not four numbers FX,FY,CX,CY, such as 525,525,319.5,239.5."
            ) from None
        return cls(fx, fy, cx, cy)


def read_depth(source: PathLike | bytes | Array) -> Array:
    """Read a depth image as float32 (H, W) millimetres, with 0 for no reading.

    Integers are millimetres. Floats are metres if their median is under 20, else millimetres.
    65.535 metres or more is no reading.
    """
    name = "the depth image"
    if isinstance(source, str | os.PathLike):
        name, source = str(source), read_file(source, limit=limits.MAX_IMAGE_BYTES)
    values = _one_channel(
        _decode(source, name) if isinstance(source, bytes) else np.asarray(source), name
    )
    depth = values.astype(np.float32)
    readings = depth[(depth > 0) & (depth < _SATURATED)]
    if not readings.size:
        raise InputError(f"{name} holds no depth readings. {_FIX}")
    if values.dtype.kind == "f":
        # The furthest value may be a sensor's mark for "too far", and fill most of the frame.
        nearer = readings[readings < readings.max()]
        if np.median(nearer if nearer.size else readings) < _NEAREST_MILLIMETRES:
            depth = depth.clip(0, _SATURATED) * np.float32(1000)
    elif np.ptp(readings) and not (readings % 257).any():
        raise InputError(f"{name} is an 8-bit picture saved with 16 bits, not distances. {_FIX}")
    return np.where((depth > 0) & (depth < _SATURATED), depth, np.float32(0))


def write_depth(path: PathLike, depth: Array) -> None:
    """Write (H, W) millimetres, rounded, as a 16-bit PNG, TIFF or PGM. NaN is no reading."""
    if Path(path).suffix.lower() not in (".png", ".tif", ".tiff", ".pgm"):
        raise InputError(f"Cannot write {path}: 16-bit depth needs .png, .tif or .pgm.")
    rounded = np.rint(depth)
    write_photo(
        path, np.where((rounded > 0) & (rounded < _SATURATED), rounded, 0).astype(np.uint16)
    )


def depth_to_points(depth: Array, camera: Camera) -> Array:
    """Return the float32 (H, W, 3) point of each pixel in camera axes; no reading gives zeros."""
    height, width = depth.shape
    x = ((np.arange(width) - camera.cx) / camera.fx).astype(np.float32)
    y = ((np.arange(height) - camera.cy) / camera.fy).astype(np.float32)
    return np.stack([depth * x, depth * y[:, None], depth], axis=-1, dtype=np.float32)


def check_frame(depth: Array, camera: Camera | None, photo: Photo | None) -> Camera:
    """Refuse a camera or a photo that cannot be those of a depth image."""
    height, width = depth.shape
    if camera is None:
        raise InputError(
            "A depth image needs its camera. Give ", Option("camera"), " FX,FY,CX,CY, in pixels."
        )
    focal = min(camera.fx, camera.fy)
    if focal < max(height, width) / 10:
        raise InputError(
            f"A focal length of {focal:g} is too short for a {width} x {height} depth image. "
            "Give the camera's FX,FY,CX,CY in pixels, not in millimetres."
        )
    if photo is not None and photo.pixels.shape[:2] != depth.shape:
        raise InputError(
            f"{photo.name} is {photo.pixels.shape[1]} x {photo.pixels.shape[0]} pixels, but its "
            f"depth image is {width} x {height}. Export the two aligned, at the same size."
        )
    return camera


def scan_from_depth(depth: Array, camera: Camera | None, photo: Photo | None = None) -> Scan:
    """Mesh (H, W) millimetres in camera axes, facing the camera and cut at jumps in depth.

    `photo` becomes the texture. It must be registered to the depth image, pixel for pixel.
    """
    camera = check_frame(depth, camera, photo)
    max_step = depth * max(STEEPEST_SLOPE / min(camera.fx, camera.fy), _SENSOR_STEP)
    part = mesh_grid(depth_to_points(depth, camera), depth > 0, max_step=max_step).compact()
    if not len(part.triangles):
        raise InputError(f"The depth image shows no connected surface. {_FIX}")
    if photo is None:
        return Scan(part.vertices, part.triangles, name="the depth image")
    return Scan(part.vertices, part.triangles, None, part.uv, read_texture(photo), photo.name)


def _decode(content: bytes, name: str) -> Array:
    if not content.startswith(b"\x93NUMPY"):
        return decode(content, name=name, max_pixels=limits.MAX_DEPTH_PIXELS).upright()
    with refusing_damage(name):
        return np.load(BytesIO(content), allow_pickle=False)


def _one_channel(values: Array, name: str) -> Array:
    is_image = values.ndim == 2 or (values.ndim == 3 and 1 <= values.shape[2] <= 4)
    if not is_image or values.dtype.kind not in "fiu":
        raise InputError(
            f"{name} holds {values.dtype} {values.shape} values. Give (height, width) millimetres."
        )
    values = np.atleast_3d(values)
    limits.check_count(values[..., 0].size, limit=limits.MAX_DEPTH_PIXELS, what="pixels", name=name)
    if values.shape[2] >= 3 and np.ptp(values[..., :3], axis=2).any():
        raise InputError(f"{name} is a colour or colour-mapped picture, not distances. {_FIX}")
    if values.itemsize == 1:
        raise InputError(f"{name} is an 8-bit picture, too coarse to hold distances. {_FIX}")
    return values[..., 0]
