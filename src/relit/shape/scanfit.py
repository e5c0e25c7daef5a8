"""Fit the template to a scan: clean, register, deform coarse to fine, and lift the texture.

The scan is only ever seen through range images taken around the face. That makes the cost
independent of its size, and keeps out surfaces that lie inside the head.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError
from relit.io.scan import Scan, Size, check_scan
from relit.shape.face import Face
from relit.shape.finder import look, steadied
from relit.shape.grid import CONTROL_SIZE, TEXTURE_SIZE, grid_normals, grid_uv, resample, sample
from relit.shape.lift import Lifted, merge
from relit.shape.locate import Sighting, face_of, sighting
from relit.shape.mesh import RangeImage, moved, range_image
from relit.shape.pose import Pose, rotation_from
from relit.shape.template import displacement, face_mask, layout, sample_modes, template

_VIEWS = ((0, 0), (35, 0), (-35, 0), (75, 0), (-75, 0), (0, 40), (0, -30))
_SIZE, _SIDE_MM = 320, 250.0
_COARSE = 32
_MILLIMETRES_PER_UNIT = np.array([1, 10, 25.4, 1000])
_FEWEST_COVERED = 0.55


@dataclass(frozen=True)
class ScanFit:
    """The fitted face, and the (4, 4) similarity from the scan's coordinates to face space.

    Its `size` is measured if some common unit makes the scan a plausible face, or else assumed.
    """

    face: Face
    to_face: Array
    size: Size

    def in_scan(self, points: Array) -> Array:
        """Take (..., 3) points of the face, such as its landmarks, back to the scan."""
        return (points - self.to_face[:3, 3]) @ np.linalg.inv(self.to_face[:3, :3]).T


def fit_scan(scan: Scan, *, noise_mm: float = 0, to_camera: Array | None = None) -> ScanFit:
    """Fit a scan of any unit and orientation. Raises `InputError` if it shows no face.

    The scanner's noise is measured on the scan, but taken to be at least `noise_mm`. A scan
    from one camera, in the unit direction `to_camera`, is searched from that side alone.
    """
    check_scan(scan)
    scan, to_face = face_of(scan, to_camera)
    scan = moved(scan, to_face)
    poses = [Pose.looking(_SIZE, yaw=yaw, pitch=pitch, side_mm=_SIDE_MM) for yaw, pitch in _VIEWS]
    pictures = [range_image(scan, pose, _SIZE) for pose in poses]
    front = pictures[0]
    landmarks = steadied(front.colours, look(front.colours, front.pose.window())).landmarks

    identity, placement = _fit_modes(pictures, sighting(front, landmarks, front.pose), noise_mm)
    shape = floats(template().shape(identity) @ placement[:3, :3].T + placement[:3, 3])
    shape = _deform(shape, pictures, noise_mm)

    positions = resample(shape, TEXTURE_SIZE)
    normals = resample(grid_normals(resample(shape, 64)), TEXTURE_SIZE)
    lifted = []
    for picture in pictures:
        _, facing, projected = _meet(picture, positions, normals, reach=5)
        lifted.append(Lifted(sample(picture.colours, projected), facing))
    texture, visibility = merge(lifted)
    middle = visibility[60:190, 70:186]
    if middle.mean() < _FEWEST_COVERED:
        raise InputError(f"{scan.name} covers too little of a face; scan the eyes, nose and mouth")

    to_template = np.linalg.inv(placement)
    true_size = _true_size(np.cbrt(np.linalg.det((to_template @ to_face)[:3, :3])))
    to_template[:3] *= true_size or 1
    shape = floats(shape @ to_template[:3, :3].T + to_template[:3, 3])
    is_bare = scan.texture is None and scan.colours is None
    face = Face(shape, None if is_bare else texture, visibility)
    is_measured = true_size and scan.size != "assumed"
    return ScanFit(face, to_template @ to_face, "measured" if is_measured else "assumed")


def _true_size(fitted_scale: float) -> float | None:
    """The factor that restores the face's real size, if some common unit makes it plausible."""
    factors = _MILLIMETRES_PER_UNIT / fitted_scale
    nearest = factors[np.argmin(np.abs(np.log(factors)))]
    return float(nearest) if 0.75 < nearest < 1.25 else None


def _meet(
    picture: RangeImage, points: Array, normals: Array, *, reach: float
) -> tuple[Array, Array, Array]:
    """Where a picture's rays through points hit the scan: the offset along each normal, the
    cosine to the camera (zero if nothing lies within `reach` mm), and the points' pixels."""
    projected = picture.pose.project(points)
    gaps = sample(picture.points, projected) - points
    covered = sample(picture.cover[..., None], projected)[..., 0] > 0.99
    facing = np.maximum(normals @ floats(picture.pose.to_camera), 0)
    near = np.einsum("...k,...k", gaps, gaps) < reach**2
    return np.einsum("...k,...k", gaps, normals), facing * (covered & near), projected


def _offsets(
    pictures: list[RangeImage], points: Array, normals: Array, reach: float
) -> tuple[Array, Array]:
    """Each point's distance to the scan along its normal, and a weight from 0 to 1."""
    offsets, facing, _ = zip(
        *(_meet(p, points, normals, reach=reach) for p in pictures), strict=True
    )
    weights = np.stack(facing) ** 6
    total = weights.sum(0)
    mean = (np.stack(offsets) * weights).sum(0) / np.maximum(total, 1e-9)
    return mean, np.minimum(total * 10, 1)


def _fit_modes(pictures: list[RangeImage], seen: Sighting, noise_mm: float) -> tuple[Array, Array]:
    """Identity weights, and the (4, 4) placement of that face, by point-to-plane ICP."""
    face, dense = template(), layout("dense")
    modes = sample_modes(face.identity, grid_uv(_COARSE).reshape(-1, 2))
    count = modes.shape[1]
    identity, placement = np.zeros(count), np.eye(4)
    on_face = face_mask(_COARSE).ravel()

    def motions(points: Array, modes: Array) -> Array:
        """(N, 7 + K, 3): how points move with a turn, scale, shift and each identity weight."""
        turns = np.cross(np.eye(3), points[:, None])
        shifts = np.broadcast_to(np.eye(3), turns.shape)
        return np.concatenate([turns, points[:, None], shifts, modes @ placement[:3, :3].T], 1)

    for reach in (20, 14, 10, 8, 6, 6, 5, 5):
        fine = face.mean + displacement(face.identity, identity, CONTROL_SIZE)
        fine = floats(fine @ placement[:3, :3].T + placement[:3, 3])
        points = resample(fine[1::4, 1::4] + fine[2::4, 2::4], _COARSE).reshape(-1, 3) / 2
        normals = grid_normals(resample(fine, _COARSE)).reshape(-1, 3)
        offsets, weights = _offsets(pictures, points, normals, reach)
        spread = max(_spread(offsets[weights > 0.5]), 0.3, 1.5 * noise_mm)
        weights = np.sqrt(weights * on_face / (1 + (offsets / (2 * spread)) ** 2)) / (3 * spread)
        surface_rows = np.einsum("nmk,nk->nm", motions(points, modes), normals * weights[:, None])

        marks = dense.of(identity) @ placement[:3, :3].T + placement[:3, 3]
        gaps = seen.points - marks
        trust = seen.weights / np.sqrt(1 + (gaps**2).sum(1) / 25)
        mark_rows = (motions(marks, dense.identity) * trust[:, None, None]).transpose(0, 2, 1)

        prior = np.eye(count, 7 + count, 7)
        rows = np.vstack([surface_rows, mark_rows.reshape(-1, 7 + count), prior])
        wanted = np.concatenate([offsets * weights, (gaps * trust[:, None]).ravel(), -identity])
        step = np.linalg.solve(rows.T @ rows + 1e-6 * np.eye(7 + count), rows.T @ wanted)
        nudge = np.eye(4)
        nudge[:3, :3], nudge[:3, 3] = rotation_from(step[:3]) * np.exp(step[3]), step[4:7]
        identity, placement = identity + step[7:], nudge @ placement
    return identity, placement


def _deform(shape: Array, pictures: list[RangeImage], noise_mm: float) -> Array:
    """Move control points along their normals onto the scan, from broad moves to fine ones.

    It stops at the scale where what is left is the scanner's noise. Holes take the smooth
    continuation of the moves around them.
    """
    shape = _without_nostrils(shape)
    # Moves along the true normals would cross in a crease, and fold the surface.
    normals = grid_normals(cv2.GaussianBlur(shape, (0, 0), 4))
    for blur, reach in ((8, 10), (4, 8), (2.5, 8), (1.5, 6), (1, 5), (0.7, 5), (0.6, 4), (0.5, 3)):
        offsets, weights = _offsets(pictures, shape, normals, reach)
        noise = max(_spread(offsets[weights * face_mask(CONTROL_SIZE) > 0.5]), noise_mm)
        if blur < 2.2 * noise - 0.4:
            break
        weights = weights / (1 + (offsets / max(4 * noise, 1.5)) ** 2)
        summed = cv2.GaussianBlur(np.dstack([offsets * weights, weights]), (0, 0), blur)
        shape = shape + normals * (summed[..., :1] / (summed[..., 1:] + 0.03))
    return shape


def _without_nostrils(shape: Array) -> Array:
    """Few scanners see into a nostril, and no move along the normals would close the template's."""
    marks = layout("multipie").uv
    gaps = grid_uv(CONTROL_SIZE)[:, :, None] - (0.4 * marks[30] + 0.6 * marks[[31, 35]])
    inside = np.linalg.norm(gaps, axis=3).min(2, keepdims=True) < 0.036
    for _ in range(25):
        shape = np.where(inside, cv2.blur(shape, (3, 3)), shape)
    return shape


def _spread(offsets: Array) -> float:
    """A robust standard deviation. With nothing to go by, it is as wide as a face."""
    return 1.5 * float(np.median(np.abs(offsets))) if len(offsets) else _SIDE_MM
