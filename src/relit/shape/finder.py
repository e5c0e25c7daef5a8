"""Find the faces in a photo: proposals from a detector, confirmed by the landmark network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from relit.arrays import Array
from relit.errors import NotAcquiredError, Option
from relit.geometry.window import Window
from relit.io.pixels import check_rgb
from relit.networks.blazeface import Proposal, distinct, propose
from relit.networks.landmarks import dense_landmarks
from relit.networks.manifest import FAR_DETECTOR, NEAR_DETECTOR
from relit.shape.landmarks import Landmarks, View, fit_view
from relit.shape.template import layout

# The network's errors are correlated between landmarks; a fit that adds them up needs them wider.
_ERROR_INFLATION = 3.0
_MOST_PASSES = 4
_SURE_PROPOSAL, _SMALL_PROPOSAL, _WEAK_PROPOSAL = 0.5, 0.25, 0.15
_SURE_LOGIT, _LEAST_LOGIT, _HOPELESS_LOGIT = 7.0, 4.0, -4.0
_SURE_ERROR_MM, _MOST_ERROR_MM = 2.2, 4.5
_CLEAR_ERROR_MM, _CLEARER_RATIO = 1.6, 0.75
_SMALLEST_SIDE, _SMALLEST_TILE = 16, 700
_DETECTED_FROM_SHARE = 0.088
"""The detector finds a face whose window is this much of the side of its view."""
_NARROWEST_PHOTO = 12
_MOST_PROPOSALS = 32
_SAME_FACE_DISTANCE = 0.35
_DOMINANT_RATIO = 1.9
"""Twice as wide, less what the landmarks may be off by."""


@dataclass(frozen=True)
class FoundFace:
    """Landmarks, the mean face's view that fits them, and the logit that this is a face.

    `blur_mm` is the spread of the photo's blur, and `covered` each dense landmark's chance of
    lying behind something.
    """

    landmarks: Landmarks
    view: View
    logit: float
    blur_mm: float = 0.0
    covered: Array = field(default_factory=lambda: np.zeros(len(layout("dense").uv)))

    @property
    def window(self) -> Window:
        return self.view.pose.window()

    @property
    def error_mm(self) -> float:
        """The network's own estimate of how far off the inner landmarks are."""
        typical = np.median(self.landmarks.sigma[17:68]) / _ERROR_INFLATION
        return float(typical / self.view.pose.scale)

    @property
    def is_sure(self) -> bool:
        return self.logit > _SURE_LOGIT and self.error_mm < _SURE_ERROR_MM

    def degrees_from(self, other: FoundFace) -> float:
        """The angle between the directions from which two faces are seen."""
        cosine = self.view.pose.to_camera @ other.view.pose.to_camera
        return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def look(pixels: Array, window: Window) -> FoundFace:
    """One pass of the landmark network."""
    read = dense_landmarks(pixels, window)
    landmarks = Landmarks("dense", read.points, read.errors * _ERROR_INFLATION)
    view = fit_view(landmarks, layout("dense").mean, steps=2)
    return FoundFace(landmarks, view, read.logit, read.blur_mm, read.covered)


def follow(pixels: Array, window: Window, *, least_logit: float = _LEAST_LOGIT) -> FoundFace | None:
    """Move a rough window onto its face, or return None if it holds none."""
    for passes in range(1, _MOST_PASSES + 1):
        face = look(pixels, window)
        moved = face.window
        hopeless = face.logit < min(_HOPELESS_LOGIT / passes, least_logit)
        if hopeless or not _SMALLEST_SIDE < moved.side < 8 * max(pixels.shape):
            return None
        turned = abs(np.angle(np.exp(1j * (moved.angle - window.angle))))
        zoomed = abs(np.log(moved.side / window.side))
        if moved.distance(window) < 0.05 and zoomed < 0.1 and turned < 0.15:
            break
        window = moved
    in_frame = 0 <= moved.x < pixels.shape[1] and 0 <= moved.y < pixels.shape[0]
    is_face = in_frame and face.logit > least_logit and face.error_mm < _MOST_ERROR_MM
    return face if is_face else None


def find_faces(
    pixels: Array, *, near: Window | None = None, thorough: bool = True
) -> list[FoundFace]:
    """Every face in (H, W, 3) pixels, from left to right.

    Cheap searches come first, and the first to find a sure face ends the search. A doubtful face
    is returned alone, and only when there is no sure one. `near` is where an earlier frame had its
    face. A search that is not `thorough` looks only there and at the whole frame.
    """
    check_rgb(pixels)
    if min(pixels.shape[:2]) < _NARROWEST_PHOTO:
        return []
    doubtful: list[FoundFace] = []
    for proposals in islice(_searches(pixels, near), None if thorough else 2):
        sure: list[FoundFace] = []
        for proposal in proposals[:_MOST_PROPOSALS]:
            if sure and proposal.confidence < _SURE_PROPOSAL:
                break
            face = _right_way_up(pixels, follow(pixels, proposal.window))
            if face and _is_new(face.window, sure):
                agreed = proposal.confidence > _SURE_PROPOSAL and face.logit > _SURE_LOGIT
                (sure if face.is_sure or agreed else doubtful).append(face)
        if sure:
            sure += _smaller_faces(pixels, sure) if thorough else []
            return sorted(sure, key=lambda face: face.window.x)
        if _seen_twice(doubtful):
            break
    return [min(doubtful, key=_doubt)] if doubtful else []


def dominant(faces: Sequence[FoundFace]) -> FoundFace | None:
    """The person at the camera: the only face, or one at least twice as wide as the others."""
    widest, *others = sorted(faces, key=lambda face: -face.window.side)
    is_ahead = all(widest.window.side >= _DOMINANT_RATIO * each.window.side for each in others)
    return widest if is_ahead else None


def pick_face(faces: Sequence[FoundFace], index: int | None, name: str) -> FoundFace:
    """The `dominant` face, or the one that the caller chose, counting from 0 at the left."""
    if not faces:
        raise NotAcquiredError(f"no face found in {name}; move closer or add light")
    if index is not None:
        if not 0 <= index < len(faces):
            raise NotAcquiredError(
                f"no face {index} in {name}; its faces are 0 to {len(faces) - 1}"
            )
        return faces[index]
    if face := dominant(faces):
        return face
    raise NotAcquiredError(
        f"{len(faces)} faces in {name}; pick one with ",
        Option("face"),
        f", from 0 at the left to {len(faces) - 1}",
    )


def steadied(pixels: Array, face: FoundFace, *, passes: int = 4) -> FoundFace:
    """Average the answers over mirrored and resized windows, whose errors partly cancel."""
    readings = []
    for index in range(passes):
        window = face.window.scaled(1 + 0.05 * (index // 2))
        if index % 2:
            edge, twins = pixels.shape[1] - 1, layout("dense").twins
            read = dense_landmarks(
                pixels[:, ::-1], replace(window, x=edge - window.x, angle=-window.angle)
            )
            points = ([edge, 0] + read.points * [-1, 1])[twins]
            readings.append((points, read.errors[twins], read.covered[twins], read.blur_mm))
        else:
            read = dense_landmarks(pixels, window)
            readings.append((read.points, read.errors, read.covered, read.blur_mm))
    points, errors, covered, blur = (np.mean(each, 0) for each in zip(*readings, strict=True))
    landmarks = Landmarks("dense", points, errors * _ERROR_INFLATION)
    view = fit_view(landmarks, layout("dense").mean, face.view, steps=1)
    return FoundFace(landmarks, view, face.logit, float(blur), covered)


def _smaller_faces(pixels: Array, known: list[FoundFace]) -> list[FoundFace]:
    """Look closer, if a face a quarter as wide as the widest would have been too small to see."""
    height, width = pixels.shape[:2]
    widest = max(face.window.side for face in known)
    side = max(widest / 4 / _DETECTED_FROM_SHARE, max(height, width) / 4, _SMALLEST_TILE / 2.5)
    if side > max(height, width):
        return []
    faces = list(known)
    tiles = _tiles(width, height, side, overlap=0.15)
    seen = [propose(pixels, x, FAR_DETECTOR, least_confidence=_SMALL_PROPOSAL) for x in tiles]
    for proposal in distinct([each for tile in seen for each in tile])[:_MOST_PROPOSALS]:
        if _is_new(proposal.window, faces):
            face = follow(pixels, proposal.window)
            if face and face.is_sure and _is_new(face.window, faces):
                faces.append(face)
    return faces[len(known) :]


def _is_new(window: Window, faces: list[FoundFace]) -> bool:
    return all(window.distance(face.window) > _SAME_FACE_DISTANCE for face in faces)


def _right_way_up(pixels: Array, face: FoundFace | None) -> FoundFace | None:
    """Both networks will take an inverted face for a poor upright one, so try the other way up."""
    if face is None or face.error_mm < _CLEAR_ERROR_MM:
        return face
    turned = follow(pixels, replace(face.window, angle=face.window.angle + np.pi))
    is_clearer = turned and turned.is_sure and turned.error_mm < _CLEARER_RATIO * face.error_mm
    return turned if is_clearer else face


def _doubt(face: FoundFace) -> float:
    """Of two doubtful faces, the upright one is the likelier."""
    return face.error_mm * (1.4 - 0.4 * np.cos(face.window.angle)) - 0.05 * face.logit


def _seen_twice(faces: list[FoundFace]) -> bool:
    windows = [face.window for face in faces if face.logit > _SURE_LOGIT]
    return any(a.distance(b) < 0.05 for i, a in enumerate(windows) for b in windows[:i])


def _searches(pixels: Array, near: Window | None) -> Iterator[list[Proposal]]:
    height, width = pixels.shape[:2]
    longest = max(height, width)
    frame = Window((width - 1) / 2, (height - 1) / 2, longest)
    # Detectors miss a face that fills the frame unless there is a margin around it.
    yield propose(pixels, frame.scaled(1.15), FAR_DETECTOR, least_confidence=_WEAK_PROPOSAL)
    if near:
        yield [Proposal(near, 0)]
    yield [Proposal(frame.scaled(zoom), 0) for zoom in (1.45, 0.65)]
    yield propose(pixels, frame.scaled(1.3), NEAR_DETECTOR, least_confidence=_WEAK_PROPOSAL)
    side = longest / 2.5
    while side > _SMALLEST_TILE / 2.5:
        yield distinct(
            [found for tile in _tiles(width, height, side) for found in _in(pixels, tile)]
        )
        side /= 2.5
    for angle in (np.pi / 2, -np.pi / 2, np.pi):
        turned = replace(frame, angle=angle)
        yield [*_in(pixels, turned.scaled(1.15)), Proposal(turned.scaled(1.3), 0)]
    yield [Proposal(tile, 0) for tile in _tiles(width, height, 0.55 * longest, overlap=0.55)]


def _in(pixels: Array, view: Window) -> list[Proposal]:
    return propose(pixels, view, FAR_DETECTOR, least_confidence=_SURE_PROPOSAL)


def _tiles(width: int, height: int, side: float, *, overlap: float = 0.2) -> list[Window]:
    def centres(extent: int) -> Array:
        count = int(np.ceil(max(extent - side, 0) / (side * (1 - overlap)))) + 1
        margin = min(side, extent) / 2
        return np.linspace(margin, extent - margin, count)

    return [Window(x, y, side) for y in centres(height) for x in centres(width)]
