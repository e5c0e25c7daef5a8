"""The faces in a photo or a clip, with no gallery."""

from dataclasses import asdict, dataclass
from typing import Any, cast

from relit.errors import NotAcquiredError
from relit.io.photo import PhotoLike
from relit.matching.attempts.following import RefusedClipError
from relit.matching.attempts.footage import Footage, held, is_clip
from relit.matching.attempts.observing import box_of, in_full_size, pose_of
from relit.matching.attempts.views import spread_views
from relit.matching.decisions.results import Box, HeadPose
from relit.matching.engine.probe import Scene
from relit.matching.engine.quality import MOST_TURN_DEGREES, Quality
from relit.shape.finder import FoundFace
from relit.threads import one_thread


@dataclass(frozen=True)
class SeenFace:
    """`enrols` tells whether this face alone would make a record, and `reason` why not."""

    box: Box
    pose: HeadPose
    quality: Quality
    advice: str | None
    enrols: bool
    reason: str | None


@dataclass(frozen=True)
class Inspection:
    """`faces` come from the left. `enrols` and `reason` are of the file, with no face picked."""

    faces: tuple[SeenFace, ...]
    enrols: bool
    reason: str | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@one_thread()
def inspect(photo: Footage) -> Inspection:
    """Describe every face in a photo, or in the frame of a clip that would lead its enrolment."""
    scene = _leading(photo) if is_clip(photo := held(photo)) else Scene.of(cast(PhotoLike, photo))
    faces = tuple(_seen(scene, face) for face in scene.faces)
    try:
        picked = scene.pick(None)
    except NotAcquiredError as error:
        return Inspection(faces, False, error.message)
    (face,) = (seen for seen, each in zip(faces, scene.faces, strict=True) if each is picked)
    return Inspection(faces, face.enrols, face.reason)


def _leading(clip: Footage) -> Scene:
    try:
        return spread_views(clip)[0].scene
    except RefusedClipError as error:
        return error.scene


def _seen(scene: Scene, face: FoundFace) -> SeenFace:
    quality = Quality.of(scene.photo.pixels, face)
    is_turned = face.view.pose.turn > MOST_TURN_DEGREES
    defect = quality.defect or ("turned too far; face the camera" if is_turned else None)
    quality = in_full_size(quality, scene.photo)
    reason = defect and f"the face is {defect}"
    box = box_of(scene.photo, face)
    return SeenFace(box, pose_of(face), quality, quality.advice, not defect, reason)
