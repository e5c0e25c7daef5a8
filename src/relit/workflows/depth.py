"""Depth from one photo: as distances, a coloured preview or a textured mesh."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io.colour import to_integers
from relit.io.depth import Camera, write_depth
from relit.io.files import PathLike
from relit.io.photo import PhotoLike, read_photo, write_photo
from relit.io.scan import EXPORT_UNITS, Scan, write_scan
from relit.matching.engine.probe import acquire
from relit.networks.depth import DepthModels
from relit.shape.front_mesh import front_mesh
from relit.shape.frontal import frontal_photo
from relit.shape.grid import CONTROL_SIZE, sample_uv
from relit.shape.photofit import Shot, paint
from relit.shape.pose import Pose
from relit.shape.raster import rasterise
from relit.shape.recover import DEFAULT_METHOD, recover_face

SCALE_NOTICE = (
    "The scale is assumed: a photo does not show a face's size or distance, so this face has "
    "the average size, about 63 mm between the eyes."
)
MESH_SUFFIXES, _DEPTH_SUFFIXES = tuple(EXPORT_UNITS), (".png", ".tif", ".tiff", ".pgm")
_IMAGE_SIZE = 256
_FRONT = replace(Pose.looking(_IMAGE_SIZE, side_mm=220), nearness=1 / 1000)
_FARTHEST_MM = 5000


@dataclass(frozen=True, eq=False)
class DepthEstimate:
    """A face's shape at the average face's size. `numpy.asarray` of it gives `depth`.

    Attributes:
        depth: (H, W) float32 millimetres along the axis of `camera`, and 0 off the face.
        mesh: The face at rest, in millimetres, y up and facing +z, with the photo as its texture.
        turn: Degrees between the photo's camera and the face's straight ahead.
    """

    depth: Array
    camera: Camera
    mesh: Scan
    turn: float

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.depth, dtype, copy=copy)

    def preview(self) -> Array:
        """(H, W, 3) uint8: red for near and blue for far, shaded to show the shape."""
        on_face = self.depth > 0
        near, far = self.depth[on_face].min(), self.depth[on_face].max()
        heights = np.where(on_face, far - self.depth, 0)
        bgr = cv2.applyColorMap(to_integers(heights / (far - near)), cv2.COLORMAP_TURBO)
        down, across = np.gradient(heights, far / self.camera.fx)
        lit = (1 + 0.4 * (down + across)) / np.sqrt(1.32 * (1 + down**2 + across**2))
        return to_integers(
            bgr[..., ::-1] / 255 * ((0.35 + 0.65 * lit.clip(0)) * on_face)[..., None]
        )

    def save(self, path: PathLike) -> None:
        """Write 16-bit millimetres (.png, .tif, .pgm) or the mesh (.glb, .obj, .ply)."""
        if check_suffix(path) in MESH_SUFFIXES:
            write_scan(path, self.mesh)
        else:
            write_depth(path, self.depth)

    def save_preview(self, path: PathLike) -> None:
        write_photo(path, self.preview())


def check_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _DEPTH_SUFFIXES + MESH_SUFFIXES:
        raise InputError(
            f"Cannot write {path}: end its name in {', '.join(_DEPTH_SUFFIXES)} for 16-bit depth, "
            f"or in {', '.join(MESH_SUFFIXES)} for a mesh."
        )
    return suffix


def estimate_depth(
    image: PhotoLike,
    *,
    face: int | None = None,
    method: str = DEFAULT_METHOD,
    as_seen: bool = False,
    models: PathLike | None = None,
) -> DepthEstimate:
    """Recover the shape of the one face in a photo, or of the `face` counted from 0 at the left.

    The depth image shows the face at rest from the front, whatever its pose and expression;
    with `as_seen`, it lies on the upright photo pixel for pixel. `models` is a folder that
    `relit train` wrote. The scale is assumed. Raises `NotAcquiredError` if there is no face.
    """
    networks = DepthModels.chosen(models)
    probe = acquire(read_photo(image) if as_seen else image, face=face)
    pixels, landmarks, view = probe.photo.pixels, probe.found.landmarks, probe.found.view
    frontal = frontal_photo(pixels, landmarks, view, networks.crop)
    bare = recover_face(frontal, landmarks, networks, method.lower())
    painted, (view,) = paint(bare, [Shot(pixels, landmarks)])

    uv, triangles = front_mesh()
    at_rest = sample_uv(bare.shape, uv)
    mesh = Scan(at_rest, triangles, uv=uv, texture=to_integers(painted.colours()), size="assumed")
    pose, points, shape = _FRONT, at_rest, (_IMAGE_SIZE, _IMAGE_SIZE)
    if as_seen:
        pose = replace(view.pose, nearness=max(view.pose.nearness, 1 / _FARTHEST_MM))
        points = sample_uv(bare.surface.moved(view.expression, CONTROL_SIZE), uv)
        shape = pixels.shape
    raster = rasterise(pose.project(points), triangles, shape)
    depth = np.where(raster.covered, raster.depth + np.float32(1 / pose.nearness), np.float32(0))
    focal = pose.scale / pose.nearness
    return DepthEstimate(depth, Camera(focal, focal, *pose.centre.tolist()), mesh, view.pose.turn)
