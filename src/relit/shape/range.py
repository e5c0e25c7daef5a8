"""Range images: a face's height towards a camera straight ahead (thesis, section 4.4.1).

All share one frame: orthographic, 128 pixels and 160 mm a side, with the face turned, moved and
scaled onto the template. A face's *relief* is its range image minus the mean face's.
"""

from functools import cache

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io.scan import Scan
from relit.networks.depth import Crop
from relit.shape.face import Face
from relit.shape.grid import CONTROL_SIZE, fill_gaps, grid_triangles, grid_uv, sample_uv
from relit.shape.mesh import cleaned
from relit.shape.pose import Pose, nearest_rotation
from relit.shape.raster import Raster, rasterise
from relit.shape.surface import uv_image
from relit.shape.template import face_mask, layout, template

SIZE, SIDE_MM = 128, 160.0
PIXEL_MM = SIDE_MM / SIZE
FRAME = Pose(np.diag([1.0, -1.0, -1.0]), 1 / PIXEL_MM, np.full(2, (SIZE - 1) / 2), nearness=0)
MOST_RELIEF_MM = 20.0
"""A reading further than this from the mean face is the neck, hair or a spike."""

_STEEPEST = 2.2
_BROW_TOP_MM = 72


def z_buffer(vertices: Array, triangles: Array) -> Array:
    """The (128, 128) float32 heights of a mesh in face space; NaN where there is none."""
    raster = rasterise(FRAME.project(vertices), triangles, (SIZE, SIZE))
    return np.where(raster.covered, -raster.depth, np.float32("nan"))


def fill_holes(heights: Array) -> Array:
    """Continue an (H, W) image smoothly into its NaN. Known pixels keep their values."""
    known = np.isfinite(heights)
    if not known.any():
        raise InputError("The range image is empty: the scan does not lie in face space.")
    return fill_gaps(np.where(known, heights, 0)[..., None], known)[..., 0]


def eye_centres(landmarks: Array) -> Array:
    """(2, C) from the (N, C) dense or Multi-PIE landmarks."""
    return landmarks[36:48].reshape(2, 6, -1).mean(1)


def eyes_onto_template(eyes: Array) -> Array:
    """The (4, 4) roll, scale and shift that take (2, 3) eye centres to the mean face's."""
    usual = eye_centres(layout("dense").mean)
    turn = complex(*np.diff(usual[:, :2], axis=0)[0]) / complex(*np.diff(eyes[:, :2], axis=0)[0])
    transform = np.diag([turn.real, turn.real, abs(turn), 1])
    transform[0, 1], transform[1, 0] = -turn.imag, turn.imag
    transform[:3, 3] = usual.mean(0) - transform[:3, :3] @ eyes.mean(0)
    return transform


def placement(landmarks: Array, crop: Crop = "landmarks") -> Array:
    """The (4, 4) similarity that puts a face with these (N, 3) dense landmarks in the frame."""
    own, usual = landmarks[_front_landmarks()], layout("dense").mean[_front_landmarks()]
    centred = own - own.mean(0, np.float64)
    products = (usual - usual.mean(0)).T @ centred
    rotation = nearest_rotation(products)
    transform = np.eye(4)
    transform[:3, :3] = rotation * (rotation * products).sum() / (centred**2).sum()
    transform[:3, 3] = usual.mean(0) - transform[:3, :3] @ own.mean(0)
    if crop == "eyes":
        return eyes_onto_template(eye_centres(placed(landmarks, transform))) @ transform
    return transform


def placed(points: Array, transform: Array) -> Array:
    return (points @ transform[:3, :3].T + transform[:3, 3]).astype(np.float32)


def scan_range(scan: Scan, landmarks: Array, crop: Crop = "landmarks") -> Array:
    """The range image of a mesh or point cloud, given its (N, 3) dense landmarks. Holes are NaN."""
    scan = cleaned(scan)
    return z_buffer(placed(scan.vertices, placement(landmarks, crop)), scan.triangles)


def face_range(face: Face, crop: Crop = "landmarks") -> Array:
    shape = placed(face.shape, placement(face.landmarks("dense"), crop))
    return z_buffer(shape, grid_triangles(CONTROL_SIZE))


def relief_of(heights: Array) -> Array:
    """A range image's relief in millimetres: holes and outliers filled, zero off `range_mask`."""
    relief = heights - mean_range()
    known = (np.abs(relief) < MOST_RELIEF_MM) & range_mask()
    return fill_holes(np.where(known, relief, np.float32("nan"))) * range_mask()


@cache
def frame_xy() -> Array:
    """(128, 128, 2) float32: each pixel's x and y in face space."""
    return (grid_uv(SIZE) - 0.5) * np.array([SIDE_MM, -SIDE_MM], np.float32)


def frame_points(heights: Array) -> Array:
    return np.dstack([frame_xy(), heights])


@cache
def mean_range() -> Array:
    raster = _mean_raster()
    return fill_holes(np.where(raster.covered, -raster.depth, np.float32("nan")))


@cache
def frame_uv() -> Array:
    """(128, 128, 2): the texel of the mean face that each pixel shows."""
    return fill_gaps(uv_image(_mean_raster()), _mean_raster().covered)


@cache
def frame_mask() -> Array:
    """The pixels that show the mean face, without its ears and neck."""
    on_face = sample_uv(face_mask(CONTROL_SIZE)[..., None], frame_uv())[..., 0] > 0.5
    return on_face & _mean_raster().covered


@cache
def range_mask() -> Array:
    """The pixels that nearly every face covers: brow to chin, short of the steep outline."""
    slope = np.hypot(*np.gradient(cv2.GaussianBlur(mean_range(), (0, 0), 2), PIXEL_MM))
    inner = (frame_mask() & (slope < _STEEPEST) & (frame_xy()[..., 1] < _BROW_TOP_MM)).astype("B")
    outline = cv2.convexHull(cv2.findNonZero(cv2.erode(inner, np.ones((7, 7), np.uint8))))
    mask = cv2.fillConvexPoly(np.zeros_like(inner), outline, 1) > 0
    return mask & mask[:, ::-1]


@cache
def _mean_raster() -> Raster:
    return rasterise(FRAME.project(template().mean), grid_triangles(CONTROL_SIZE), (SIZE, SIZE))


@cache
def _front_landmarks() -> Array:
    """The landmarks that a scan from the front measures; it only guesses at the sides."""
    x, y, z = layout("dense").mean.T
    return np.flatnonzero((z > 0) & (np.abs(x) < 60) & (y < _BROW_TOP_MM))
