"""Which frames of a clip are worth pooling, and when there are enough.

Nothing here knows who is claimed or enrolled. So an attempt gives one probe and one score,
however long it is, and an impostor has no more tries than with a photo.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from relit.arrays import Array, unit
from relit.errors import NotAcquiredError
from relit.geometry.window import crop
from relit.matching.attempts.following import Sighting
from relit.matching.engine.probe import Probe

MOST_VIEWS = 8
_FEWEST_FOR_AMPLE, _CLEAR_ERROR_MM = 3, 1.2
_PATIENCE = 15
_REPEATED_FROM = 0.995
_SAME_PERSON_FROM = 0.3


def best_sightings(sightings: Iterable[Sighting]) -> list[Sighting]:
    """The clearest few that repeat no other, best first. It stops reading when it has enough."""
    kept: list[Sighting] = []
    idle = 0
    for each in sightings:
        idle += 1
        if not any(repeats(each, other) for other in kept):
            kept = sorted([*kept, each], key=lambda x: x.doubt)[:MOST_VIEWS]
            idle = 0 if each in kept[: MOST_VIEWS // 2] else idle
        clear = sum(x.doubt < _CLEAR_ERROR_MM for x in kept)
        if clear >= _FEWEST_FOR_AMPLE or idle >= _PATIENCE:
            break
    return kept


def repeats(sighting: Sighting, other: Sighting) -> bool:
    def detail(each: Sighting) -> Array:
        grey = cv2.cvtColor(
            crop(each.scene.photo.pixels, other.face.window, 48), cv2.COLOR_RGB2GRAY
        )
        return unit((grey - cv2.GaussianBlur(grey, (0, 0), 3)).ravel())

    return float(detail(sighting) @ detail(other)) > _REPEATED_FROM


def of_one_person(views: Sequence[Probe]) -> list[Probe]:
    """Those of the views that show the person whom most of them show, in the same order."""
    embedders = views[0].engine.embedders
    if not (embedders and views[1:]):
        return [views[0]]
    vectors = np.array([each.embedding(embedders[0], "adapted") for each in views])
    alike = vectors @ vectors.T > _SAME_PERSON_FROM
    group = alike[alike.sum(1).argmax()]
    if 2 * group.sum() <= len(views):
        raise NotAcquiredError("the frames show more than one person; come one at a time")
    return [each for each, inside in zip(views, group, strict=True) if inside]
