"""Which frames of a clip are worth pooling, and when there are enough.

Nothing here knows who is claimed or enrolled. So an attempt gives one probe and one score,
however long it is, and an impostor has no more tries than with a photo.
"""

from collections.abc import Iterable

import cv2

from relit.arrays import Array, unit
from relit.geometry.window import crop
from relit.matching.attempts.following import Sighting

MOST_VIEWS = 8
_FEWEST_FOR_AMPLE, _CLEAR_ERROR_MM = 3, 1.2
_PATIENCE, _IDLE_FOR_A_REPEAT = 15, 0.1
"""Reading ends after so many frames that bring nothing better. A repeat of a poor one counts for
little, since a slow camera repeats its frames."""
_BETTER_BELOW = 0.9
_REPEATED_FROM, _REPEAT_SIZE = 0.98, 48


def best_sightings(sightings: Iterable[Sighting]) -> list[Sighting]:
    """The clearest few that repeat no other, best first. It stops reading when it has enough."""
    kept: list[Sighting] = []
    idle = 0.0
    for each in sightings:
        if any(repeats(each, other) for other in kept):
            idle += 1 if kept[0].doubt < _CLEAR_ERROR_MM else _IDLE_FOR_A_REPEAT
        else:
            is_gain = len(kept) < MOST_VIEWS or each.doubt < _BETTER_BELOW * kept[1].doubt
            idle = 0 if is_gain else idle + 1
            kept = sorted([*kept, each], key=lambda x: x.doubt)[:MOST_VIEWS]
        clear = sum(x.doubt < _CLEAR_ERROR_MM for x in kept)
        if clear >= _FEWEST_FOR_AMPLE or idle >= _PATIENCE:
            break
    return kept


def repeats(sighting: Sighting, other: Sighting) -> bool:
    def detail(each: Sighting) -> Array:
        grey = cv2.cvtColor(
            crop(each.scene.photo.pixels, other.face.window, _REPEAT_SIZE), cv2.COLOR_RGB2GRAY
        )
        return unit((grey - cv2.GaussianBlur(grey, (0, 0), 3)).ravel())

    return float(detail(sighting) @ detail(other)) > _REPEATED_FROM
