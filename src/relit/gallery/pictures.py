"""Pictures of what was compared. They show the enrolled face, so guard them as the gallery."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from relit.arrays import Array
from relit.geometry.window import crop
from relit.io.colour import to_integers
from relit.matching.decisions.results import Verification
from relit.matching.engine.pair import Pair
from relit.matching.engine.portrait import portrait_window
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

LightLike: TypeAlias = str | Sequence[float]
PANEL_SIDE = 256
_CAPTION_HEIGHT = 28
_LONGEST_SIDE = 1600
_DIFFERENCE_GAIN = 3


@dataclass(frozen=True, eq=False)
class Explanation:
    """A verification with four uint8 (256, 256, 3) RGB pictures of the photo's face window.

    `difference` is between the photo and the relit face where both show, three times as bright.
    """

    verification: Verification
    photo: Array
    posed: Array
    relit: Array
    difference: Array

    @classmethod
    def of(cls, verification: Verification, pair: Pair) -> "Explanation":
        window, face = portrait_window(pair.probe.found.window), pair.person.face
        view, shape = pair.view.transformed(window.to_crop(PANEL_SIDE)), (PANEL_SIDE, PANEL_SIDE)
        photo = crop(pair.probe.photo.pixels, window, PANEL_SIDE)
        posed, relit = (render(face, view, shape, texture=each) for each in (None, pair.relit))
        compared = render(face, view, shape, texture=np.dstack([pair.weights] * 3), backdrop=0)
        difference = np.abs(photo - relit) * compared * _DIFFERENCE_GAIN
        return cls(verification, *map(to_integers, (photo, posed, relit, difference)))

    def __bool__(self) -> bool:
        return bool(self.verification)

    def picture(self) -> Array:
        """The four side by side, with captions."""
        panels = {
            "photo": self.photo,
            "posed face": self.posed,
            "relit face": self.relit,
            f"difference (x{_DIFFERENCE_GAIN})": self.difference,
        }
        return np.hstack([captioned(panel, text) for text, panel in panels.items()])


def captioned(picture: Array, text: str) -> Array:
    """Put a line of ASCII text above a uint8 RGB picture."""
    strip = np.full((_CAPTION_HEIGHT, picture.shape[1], 3), 255, np.uint8)
    cv2.putText(strip, text, (6, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([strip, picture])


def relit_in_frame(pair: Pair) -> Array:
    """The enrolled face posed and lit as in the photo, on grey, in the photo's frame."""
    shape = np.array(pair.probe.photo.pixels.shape[:2])
    zoom = min(1.0, _LONGEST_SIDE / shape.max())
    view = pair.view.transformed(np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]]))
    size = tuple(round(side * zoom) for side in shape.tolist())
    return to_integers(render(pair.person.face, view, size, texture=pair.relit))


def portrait(face: Face, *, yaw: float, pitch: float, light: LightLike | None) -> Array:
    view = View(Pose.looking(512, yaw=yaw, pitch=pitch, side_mm=260))
    return to_integers(render(face, view, (512, 512)))
