"""What a photo shows, in a caller's terms."""

from dataclasses import astuple, replace

import numpy as np

from relit.io.photo import Photo
from relit.matching.decisions.results import Box, HeadPose, Observation
from relit.matching.engine.probe import Scene
from relit.matching.engine.quality import Quality
from relit.shape.finder import FoundFace, dominant
from relit.shape.pose import FACING_CAMERA
from relit.shape.template import layout

_DARK_FRAME_BELOW = 0.15


def observe(scene: Scene, face: FoundFace | None) -> Observation:
    """Describe `face`, or say what to change where there is none to describe."""
    boxes = [box_of(scene.photo, each) for each in scene.faces]
    if face is None:
        return Observation(faces=tuple(boxes), advice=_advice_without_a_face(scene))
    # `face` may have been measured again since it was found.
    place = int(np.argmin([face.window.distance(each.window) for each in scene.faces]))
    boxes[place] = box_of(scene.photo, face)
    quality = in_full_size(Quality.as_found(scene.photo.pixels, face), scene.photo)
    return Observation(
        box=boxes[place],
        pose=pose_of(face),
        quality=quality,
        faces=tuple(boxes),
        advice=quality.advice,
    )


def box_of(photo: Photo, face: FoundFace) -> Box:
    """Around the landmarks, as far as they lie in the photo."""
    points = face.landmarks.points[: len(layout("dense").uv)] + 0.5
    corners = np.clip([points.min(0), points.max(0)], 0, photo.pixels.shape[1::-1])
    (left, top), (right, bottom) = np.rint(corners * photo.reduction).astype(int).tolist()
    return left, top, right - left, bottom - top


def pose_of(face: FoundFace) -> HeadPose:
    """The yaw and pitch of `Pose.looking`, and then a roll in the picture."""
    turn = FACING_CAMERA @ face.view.pose.rotation
    angles = [
        -np.arcsin(turn[2, 0].clip(-1, 1)),
        -np.arctan2(turn[2, 1], turn[2, 2]),
        -np.arctan2(turn[1, 0], turn[0, 0]),
    ]
    return HeadPose(*np.degrees(angles).round(1).tolist())


def in_full_size(quality: Quality, photo: Photo) -> Quality:
    """With the width in the file's own pixels, and no more digits than mean something."""
    quality = replace(quality, width=quality.width * photo.reduction)
    return Quality(*(round(float(each), 3) for each in astuple(quality)))


def _advice_without_a_face(scene: Scene) -> str:
    if scene.faces:
        return "move closer" if dominant(scene.faces) else "come to the camera one at a time"
    pixels = scene.photo.pixels[::8, ::8]
    if pixels.mean() < _DARK_FRAME_BELOW * np.iinfo(pixels.dtype).max:
        return "add more light from the front"
    return "face the camera; move closer"
