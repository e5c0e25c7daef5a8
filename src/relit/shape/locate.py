"""Find the face on a scan of any unit and orientation, from landmarks on pictures of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from relit.arrays import Array, unit
from relit.errors import InputError
from relit.geometry.window import Window
from relit.io.scan import Scan
from relit.networks.blazeface import propose
from relit.networks.manifest import FAR_DETECTOR
from relit.shape.finder import FoundFace, find_faces, follow
from relit.shape.grid import grid_normals, resample, sample, sample_uv
from relit.shape.landmarks import Landmarks
from relit.shape.mesh import RangeImage, cleaned, extent, moved, range_image, within
from relit.shape.pose import FACING_CAMERA, Pose, nearest_rotation
from relit.shape.template import layout, template

_SIZE, _FAR_SIZE = 288, 900
_HEAD_RADIUS_MM, _LARGEST_BUST_MM = 200, 400
_MOST_MISFIT_MM, _SURE_ERROR_MM, _MOST_ERROR_MM = 7.0, 2.2, 3.2
_FEWEST_LANDMARKS = 30
# A bare shape looks little like a photo, and the fit in 3D is the better judge.
_LEAST_LOGIT = -2.0


@dataclass(frozen=True)
class Sighting:
    """Dense landmarks on a scan: (N, 3) `points` and their (N,) `weights`, zero if unseen."""

    points: Array
    weights: Array


def face_of(scan: Scan, to_camera: Array | None = None) -> tuple[Scan, Array]:
    """A scan cleaned, without any body or room, and its (4, 4) similarity into face space."""
    whole = cleaned(scan)
    to_face = _best(whole, _from_near(whole, to_camera))
    if to_face is None and to_camera is None:
        to_face = _best(whole, _from_afar(whole))
    if to_face is None:
        raise InputError(f"no face found in {scan.name}; it must show both eyes, nose and mouth")
    middle, millimetre = _origin_and_millimetre(to_face)
    if extent(whole)[1] < _LARGEST_BUST_MM * millimetre:
        return whole, to_face
    # Cleaning keeps a fixed number of points and texels, which the head should have to itself.
    head = cleaned(within(scan, middle, _HEAD_RADIUS_MM * millimetre))
    confirmed = _confirm(head, to_face)
    return head, confirmed[1] if confirmed else to_face


def sighting(picture: RangeImage, landmarks: Landmarks, pose: Pose) -> Sighting:
    """Drop landmarks onto the scan that a picture shows, for a face seen in `pose`."""
    at = sample(np.dstack([picture.points, picture.cover]), landmarks.points)
    normals = sample_uv(grid_normals(resample(template().mean, 32)), layout("dense").uv)
    facing = np.clip((normals @ pose.to_camera - 0.35) / 0.3, 0, 1)
    return Sighting(at[:, :3], facing * (at[:, 3] > 0.99) * pose.scale / landmarks.sigma)


def similarity(source: Array, target: Array, weights: Array) -> Array:
    """The (4, 4) turn, scale and shift that best take (N, 3) points to others (Umeyama 1991)."""
    share = (weights / weights.sum())[:, None]
    source_mean, target_mean = (share * source).sum(0), (share * target).sum(0)
    covariance = (share * (target - target_mean)).T @ (source - source_mean)
    rotation = nearest_rotation(covariance)
    spread = max(float((share * (source - source_mean) ** 2).sum()), 1e-30)
    transform = np.eye(4)
    transform[:3, :3] = rotation * np.sum(rotation * covariance) / spread
    transform[:3, 3] = target_mean - transform[:3, :3] @ source_mean
    return transform


def _origin_and_millimetre(to_face: Array) -> tuple[Array, float]:
    """Those of face space, in the scan's coordinates."""
    return np.linalg.inv(to_face)[:3, 3], float(1 / np.cbrt(np.linalg.det(to_face)))


def _best(scan: Scan, guesses: Iterator[Array]) -> Array | None:
    """The first guess at the similarity that proves sure, or else the least doubtful."""
    found = []
    for guess in guesses:
        if confirmed := _confirm(scan, guess):
            doubt, to_face, is_sure = confirmed
            if is_sure:
                return to_face
            found.append((doubt, to_face))
    return min(found, key=lambda each: each[0])[1] if found else None


def _from_near(scan: Scan, to_camera: Array | None) -> Iterator[Array]:
    """Guesses at a face that fills much of the scan."""
    return _guesses(scan, _viewpoints(scan, to_camera), _SIZE, _faces)


def _from_afar(scan: Scan) -> Iterator[Array]:
    """Guesses at a small face, on a body or in a room, seen along the file's own axes."""
    return _guesses(scan, islice(_viewpoints(scan, None), 6), _FAR_SIZE, find_faces)


def _guesses(
    scan: Scan,
    viewpoints: Iterable[Array],
    size: int,
    faces_in: Callable[[Array], Iterable[FoundFace]],
) -> Iterator[Array]:
    centre, radius = extent(scan)
    for rotation in viewpoints if radius > 0 else ():
        to_view = np.eye(4)
        to_view[:3, :3] = rotation * (100 / radius)
        to_view[:3, 3] = -to_view[:3, :3] @ centre
        pose = Pose(FACING_CAMERA, size / 215, np.full(2, (size - 1) / 2), 0)
        picture = range_image(moved(scan, to_view), pose, size)
        for face in faces_in(picture.colours):
            rough, _ = _align(sighting(picture, face.landmarks, face.view.pose))
            if rough is not None:
                yield rough @ to_view


def _align(seen: Sighting) -> tuple[Array | None, float]:
    """A robust similarity onto the mean face, and the typical misfit in millimetres."""
    if np.count_nonzero(seen.weights) < _FEWEST_LANDMARKS:
        return None, np.inf
    target = layout("dense").mean
    # The first pass must not be led by landmarks that fell through a hole or off an edge.
    errors = np.linalg.norm(seen.points - np.median(seen.points[seen.weights > 0], 0), axis=1)
    errors = 10 * (errors > 2.5 * np.median(errors[seen.weights > 0])) * 10.0
    for _ in range(4):
        transform = similarity(seen.points, target, seen.weights / (1 + (errors / 5) ** 2))
        errors = np.linalg.norm(
            seen.points @ transform[:3, :3].T + transform[:3, 3] - target, axis=1
        )
    return transform, float(np.median(errors[seen.weights > 0]))


def _confirm(scan: Scan, to_face: Array) -> tuple[float, Array, bool] | None:
    """Look again from the front. A flat picture of a face, or its hollow back, fits badly in 3D."""
    pose = Pose.looking(_SIZE // 2, side_mm=220)
    for _ in range(2):
        picture = range_image(moved(scan, to_face), pose, _SIZE // 2)
        face = follow(picture.colours, pose.window(), least_logit=_LEAST_LOGIT)
        if face is None:
            return None
        correction, misfit = _align(sighting(picture, face.landmarks, face.view.pose))
        if correction is None:
            return None
        to_face, error = correction @ to_face, face.error_mm
    if misfit > _MOST_MISFIT_MM or error > _MOST_ERROR_MM:
        return None
    return (
        misfit + error,
        to_face,
        error < _SURE_ERROR_MM and misfit < 0.65 * _MOST_MISFIT_MM,
    )


def _viewpoints(scan: Scan, to_camera: Array | None) -> Iterator[Array]:
    """Rotations to look through: from the camera, or else from both ends of the file's axes
    and then of the scan's own."""
    if to_camera is not None:
        across = unit(np.cross([0, -1, 0], to_camera))
        yield np.stack([across, np.cross(to_camera, across), to_camera])
        return
    points = scan.vertices[:: max(len(scan.vertices) // 5000, 1)]
    own = np.linalg.eigh(np.cov(points.T))[1].T[::-1]
    for axes in (np.eye(3), own * np.linalg.det(own)):
        for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0]):
            yield axes[order]
            yield axes[order] * [[1], [-1], [-1]]


def _faces(pixels: Array) -> Iterator[FoundFace]:
    middle = (_SIZE - 1) / 2
    for angle in (0, np.pi, np.pi / 2, -np.pi / 2):
        frame = Window(middle, middle, _SIZE, angle)
        proposals = propose(pixels, frame.scaled(1.2), FAR_DETECTOR, least_confidence=0.3)
        for window in [
            *(each.window for each in proposals[:1]),
            frame.scaled(0.85),
            frame.scaled(0.45),
        ]:
            if face := follow(pixels, window, least_logit=_LEAST_LOGIT):
                yield face
                break
