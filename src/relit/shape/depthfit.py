"""Fit the template to a depth camera's frame, which shows a room as well as a head."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.errors import InputError, Option
from relit.io.depth import Camera, check_frame, depth_to_points, scan_from_depth
from relit.io.photo import Photo
from relit.shape.finder import find_faces
from relit.shape.pose import FACE_WINDOW_MM
from relit.shape.scanfit import ScanFit, fit_scan
from relit.shape.template import layout

_HEAD_RADIUS_MM = 165.0
_NOSE_TO_MIDDLE_MM = 40.0
_MOST_PIXELS_ACROSS = 480
_COARSEST_STEP_MM = 20
_TERRACE_BLUR_MM, _LEAST_BLUR_PIXELS, _MOST_BLUR_PIXELS = 2.4, 1.2, 6.0
_MOST_BULGES, _LEAST_BULGE = 8, 0.3
_FEWEST_PIXELS_A_MM = 0.12
# A wrong focal length changes a face's width but not its depth, and so its shape.
_PLAUSIBLE_SIZES = 0.7, 1.4
# Someone this many times further away than the nearest person is a bystander.
_BYSTANDER_DISTANCE = 1.5


@dataclass(frozen=True)
class _Head:
    """Where a head may be: its (3,) `middle` in camera axes, and its size over a usual one's."""

    middle: Array
    size: float = 1.0


def fit_depth(
    depth: Array,
    camera: Camera | None,
    photo: Photo | None = None,
    *,
    name: str = "the depth image",
) -> ScanFit:
    """Fit the face in (H, W) millimetres. A `photo` must be registered to them, pixel for pixel.

    The scan's coordinates are the camera's axes. Raises `InputError` if the frame shows no face,
    two side by side, or one that `camera` puts out of shape.
    """
    camera = check_frame(depth, camera, photo)
    frame = _Frame(floats(depth), camera, photo, name)
    shown = frame.head_in_photo()
    if shown and _is_implausible(shown.size):
        fit = None
    else:
        fit = (shown and frame.fit_head(shown)) or _nearest(frame) or frame.fit(depth > 0)
    size = _size(fit) if fit else shown.size if shown else 1.0
    if _is_implausible(size):
        raise InputError(
            f"by the camera given, the face in {name} is {size:.2g} times the size of a real one; "
            "check ",
            Option("camera"),
            f" (a focal length near {camera.fx * size:.0f} would fit), and that the depth is in "
            "millimetres",
        )
    if fit is None:
        raise InputError(
            f"no face found in {name}; it must show both eyes, nose and mouth. If it does, check ",
            Option("camera"),
            ", and that the depth is in millimetres",
        )
    return fit


class _Frame:
    def __init__(self, depth: Array, camera: Camera, photo: Photo | None, name: str) -> None:
        self.depth, self.camera, self.photo, self.name = depth, camera, photo, name
        self.points = depth_to_points(depth, camera)

    def head_in_photo(self) -> _Head | None:
        """The head behind the photo's largest face."""
        faces = find_faces(self.photo.pixels) if self.photo else []
        if not faces:
            return None
        window = max((face.window for face in faces), key=lambda window: window.side)
        on_face = np.zeros(self.depth.shape, np.uint8)
        cv2.circle(on_face, (round(window.x), round(window.y)), round(window.side / 5), 1, -1)
        if not len(seen := self.points[(on_face > 0) & (self.depth > 0)]):
            return None
        front = np.median(seen, axis=0)
        size = float(window.side * front[2] / self.camera.fx / FACE_WINDOW_MM)
        return _Head(front + unit(front) * _NOSE_TO_MIDDLE_MM * size, size)

    def bulges(self) -> list[_Head]:
        """Places that are as round as a face and stand as clear as a head, the likeliest first."""
        stride = max(int(self.camera.fx / 120), 1)
        depth = cv2.medianBlur(np.ascontiguousarray(self.depth[::stride, ::stride]), 3)
        y, x = np.nonzero((depth > 0) & (depth * _FEWEST_PIXELS_A_MM < self.camera.fx))
        z, padded = depth[y, x], np.pad(depth, 1)
        angles = floats(np.arange(12)[:, None] * np.pi / 6)
        across = np.cos(angles) * (self.camera.fx / stride / z)
        down = np.sin(angles) * (self.camera.fy / stride / z)

        def behind(radius_mm: float) -> Array:
            """(12, N): how far a ring around each pixel lies behind it, or infinity."""
            ring = padded[
                np.clip(y + radius_mm * down + 1.5, 0, padded.shape[0] - 1).astype(int),
                np.clip(x + radius_mm * across + 1.5, 0, padded.shape[1] - 1).astype(int),
            ]
            return np.where(ring > 0, ring - z, np.inf)

        # Opposite sides are averaged, so that no tilted plane counts as round.
        bulge = behind(40).reshape(2, 6, -1).mean(0)
        scores = ((bulge > 4) & (bulge < 55)).mean(0) * (behind(140) > 50).mean(0)
        smooth = np.zeros_like(depth)
        smooth[y, x] = scores
        scores = np.asarray(cv2.blur(smooth, (3, 3))[y, x], float)
        fronts = depth_to_points(depth, _sampled(self.camera, 0, 0, stride))[y, x]
        heads: list[_Head] = []
        while len(heads) < _MOST_BULGES and scores.max(initial=0) > _LEAST_BULGE:
            front = fronts[scores.argmax()]
            heads.append(_Head(front + unit(front) * _NOSE_TO_MIDDLE_MM))
            scores[np.linalg.norm(fronts - front, axis=1) < _HEAD_RADIUS_MM] = 0
        return heads

    def fit_head(self, head: _Head) -> ScanFit | None:
        gaps = self.points - floats(head.middle)
        is_near = np.einsum("...k,...k", gaps, gaps) < (_HEAD_RADIUS_MM * head.size) ** 2
        return self.fit(is_near & (self.depth > 0), to_camera=-unit(head.middle))

    def fit(self, kept: Array, to_camera: Array | None = None) -> ScanFit | None:
        """Fit the pixels that an (H, W) mask keeps. None if they show no face."""
        left, top, width, height = cv2.boundingRect(kept.astype(np.uint8))
        if min(width, height) < 2:
            return None
        stride = -(-max(width, height) // _MOST_PIXELS_ACROSS)
        box = np.s_[top : top + height : stride, left : left + width : stride]
        camera = _sampled(self.camera, left, top, stride)
        depth, step = _without_terraces(self.depth[box] * kept[box], camera)
        photo = self.photo and replace(self.photo, pixels=self.photo.pixels[box].copy())
        try:
            scan = scan_from_depth(depth, camera, photo)
            return fit_scan(replace(scan, name=self.name), noise_mm=0.6 * step, to_camera=to_camera)
        except InputError:
            return None


def _nearest(frame: _Frame) -> ScanFit | None:
    """The face nearest to the camera, by depth alone."""
    found: list[tuple[Array, ScanFit]] = []
    for head in sorted(frame.bulges(), key=lambda head: head.middle[2]):
        if found and head.middle[2] > _BYSTANDER_DISTANCE * found[0][0][2]:
            break
        if fit := frame.fit_head(head):
            found.append((fit.in_scan(np.zeros(3)), fit))
    if any(np.linalg.norm(place - found[0][0]) > _HEAD_RADIUS_MM / 2 for place, _ in found):
        raise InputError(f"{frame.name} shows more than one face; take a frame of one person")
    return found[0][1] if found else None


def _sampled(camera: Camera, left: int, top: int, stride: int) -> Camera:
    """The camera of every `stride`-th pixel, from a corner on."""
    terms = camera.fx, camera.fy, camera.cx - left, camera.cy - top
    return Camera(*(term / stride for term in terms))


def _without_terraces(depth: Array, camera: Camera) -> tuple[Array, float]:
    """Smooth away a coarse sensor's steps, and give their height in millimetres."""
    levels = np.unique(depth[depth > 0])
    step = float(np.median(np.diff(levels))) if len(levels) > 1 else 0.0
    if 1 < step < _COARSEST_STEP_MM:
        pixel_mm = float(np.median(depth[depth > 0])) / camera.fx
        blur = min(max(_TERRACE_BLUR_MM / pixel_mm, _LEAST_BLUR_PIXELS), _MOST_BLUR_PIXELS)
        depth = cv2.bilateralFilter(depth, 2 * round(1.7 * blur) + 1, 2.5 * step, blur) * (
            depth > 0
        )
    return depth, step


def _size(fit: ScanFit) -> float:
    """The width and height of the face in the scan, over the mean face's."""
    own, usual = fit.face.landmarks("dense")[17:68, :2], layout("dense").mean[17:68, :2]
    return float(own.std(0).mean() / usual.std(0).mean() / np.cbrt(np.linalg.det(fit.to_face)))


def _is_implausible(size: float) -> bool:
    return not _PLAUSIBLE_SIZES[0] < size < _PLAUSIBLE_SIZES[1]
