"""Sharp, well-spread views of the one face in a clip, to enrol from."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from relit.errors import InputError, NotAcquiredError
from relit.io.photo import Photo
from relit.matching.attempts.following import Follower, Sighting
from relit.matching.attempts.footage import Footage, frames_of
from relit.matching.engine.probe import Scene
from relit.matching.engine.quality import Quality

MOST_VIEWS = 9
_SECONDS_BETWEEN_FRAMES = 0.15
_APART_DEGREES, _MOST_TURN_DEGREES, _FRONTAL_DEGREES = 10, 60, 25
_MOST_KEPT = 24
_REACH = 1.1
"""Of a view from the face's centre, in face windows."""


def spread_views(clip: Footage, index: int | None = None) -> list[Sighting]:
    """The clearest frame of each pose, from the front outwards, or `NotAcquiredError`."""
    kept: list[tuple[float, Sighting]] = []
    with closing(frames_of([clip], every=_SECONDS_BETWEEN_FRAMES)) as frames:
        follower = Follower(frames, index)
        for new in follower:
            ranked, kept = sorted([*kept, (_unfitness(new), new)], key=lambda x: x[0]), []
            for each in ranked:
                if all(each[1].face.degrees_from(x.face) > _APART_DEGREES for _, x in kept):
                    kept.append(each)
            del kept[_MOST_KEPT:]
    follower.check()
    left = [each for unfitness, each in kept if np.isfinite(unfitness)] or [kept[0][1]]
    views = [min(left, key=lambda each: each.face.view.pose.turn)]
    while len(views) < min(len(left), MOST_VIEWS):
        views.append(max(left, key=lambda x: min(x.face.degrees_from(v.face) for v in views)))
    return views


def photos_from(clip: Footage, index: int | None = None) -> list[Photo]:
    """Each view as a photo of that face alone. Any that would be refused are left out, unless all
    would be: then enrolling says what is wrong with the best."""
    try:
        photos = [_alone(each) for each in spread_views(clip, index)]
    except NotAcquiredError as error:
        raise InputError(error.message) from error
    return [each for each in photos if _is_usable(each)] or photos[:1]


def _unfitness(sighting: Sighting) -> float:
    face = sighting.face
    quality = Quality.as_found(sighting.scene.photo.pixels, face)
    if quality.defect or quality.turn > _MOST_TURN_DEGREES:
        return np.inf
    # The most frontal view gives most of the skin, so it must not lose its place to a neighbour.
    return face.error_mm + face.blur_mm + min(quality.turn / _FRONTAL_DEGREES, 1) / 2


def _alone(sighting: Sighting) -> Photo:
    photo, window = sighting.scene.photo, sighting.face.window
    centre, reach = np.array([window.x, window.y]), _REACH * window.side
    corner = np.maximum(centre - reach, 0).astype(int)
    (left, top), (right, bottom) = corner, (centre + reach).astype(int)
    pixels = photo.pixels[top:bottom, left:right].copy()
    for other in sighting.scene.faces:
        if other is not sighting.face:
            outline = cv2.convexHull((other.landmarks.points - corner).astype(np.int32))
            cv2.fillConvexPoly(pixels, outline, pixels.mean((0, 1)).tolist())
    return replace(photo, pixels=pixels, alpha=None, reduction=1.0)


def _is_usable(photo: Photo) -> bool:
    faces = Scene.of(photo).faces
    return len(faces) == 1 and not Quality.of(photo.pixels, faces[0]).defect
