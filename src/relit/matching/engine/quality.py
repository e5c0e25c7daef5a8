"""How good a photo of a face is, and whether it or a stored face can make a safe record.

A poor enrolment matches strangers who share its defect, so it is refused. The limits were chosen
so that every person of the benchmark's protocols enrols, with room to spare.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from relit.arrays import Array
from relit.geometry.window import crop, inside_photo, transform_points
from relit.io.colour import to_integers
from relit.shape.face import Face
from relit.shape.finder import FoundFace, look, steadied
from relit.shape.grid import sample, sample_uv
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.template import layout

_SIZE, _DRAWN_SIZE = 96, 192
_INNER = np.s_[17:68]
# Multi-PIE's landmarks of the two eyes, the nose and the mouth.
_FEATURES = (np.s_[36:42], np.s_[42:48], np.s_[27:36], np.s_[48:68])
_WHITE = 0.97

MOST_TURN_DEGREES = 50.0
_FRONTAL_DEGREES = 35
_LEAST_WIDTH_PIXELS = 30
_WIDTH_PER_WINDOW = 0.72
_MOST_BLUR_MM = 2.2
_BLUR_OF_DRAWING_MM = 0.5
_MOST_SOFTNESS, _STREAKED_SOFTNESS, _STREAKED_RATIO = 7.6, 6.0, 1.3
_BLURRED = "blurred; hold still, focus, or move closer"
_MOST_COVERED = 0.7
_MOST_CLIPPED = 0.3
_LEAST_CONTRAST, _LEAST_BALANCE = 0.1, 0.45
_MOST_ERROR_MM = 2.0
_LEAST_SEEN = 0.5
# Where advice begins.
_AMPLE_WIDTH_PIXELS, _DARK_BELOW, _FAINT_BELOW, _GLARING_FROM = 50, 0.2, 0.15, 0.15
_FACE_WIDTH_MM, _BLUR_OF_A_PIXEL, _SHAKEN_FROM_MM = 144, 0.45, 1.2


@dataclass(frozen=True)
class Quality:
    """Of a face in a photo.

    Attributes:
        turn: Degrees from straight ahead.
        width: Pixels across the face.
        blur_mm: The spread of the blur along its longest axis.
        covered: How surely the most hidden of the eyes, nose and mouth is covered, from 0 to 1.
        seen: The share in frame of the least complete of them.
        clipped: The share of the face that is white in two channels or more.
        brightness: The face's mean grey, from 0 to 1.
        contrast: The range of grey over the face, from 0 to 1.
        balance: The darker side's grey over the lighter's; one for a turned face.
        error_mm: How far off the landmarks may be. Noise and deep shadow raise it.
    """

    turn: float
    width: float
    blur_mm: float
    covered: float
    seen: float
    clipped: float
    brightness: float
    contrast: float
    balance: float
    error_mm: float

    @classmethod
    def of(cls, pixels: Array, face: FoundFace) -> Quality:
        """With the face measured several times over, as an enrolment deserves."""
        return cls.as_found(pixels, steadied(pixels, face))

    @classmethod
    def as_found(cls, pixels: Array, face: FoundFace) -> Quality:
        window, marks = face.window, face.landmarks.points[:68]
        points = transform_points(window.to_crop(_SIZE), marks)
        framed = inside_photo(pixels.shape, window, _SIZE)
        area = np.zeros((_SIZE, _SIZE), np.float32)
        cv2.fillConvexPoly(area, cv2.convexHull(points[_INNER].astype(np.int32)), 1.0)
        image, inside = crop(pixels, window, _SIZE), area * framed > 0
        left = np.arange(_SIZE) < points[27:31, 0].mean()
        halves = (image[inside & side] for side in (left, ~left))
        darker, lighter = sorted(each.sum() / max(each.size, 1) + 1e-6 for each in halves)
        skin = image[inside]
        skin = skin if len(skin) else np.zeros((1, 3))
        in_frame = sample(framed[..., None], points)[:, 0]
        # In a profile the far eye is hidden by nothing but the nose.
        far_eye = int(face.view.pose.to_camera[0] < 0) if face.view.pose.turn > 45 else None
        parts = [part for index, part in enumerate(_FEATURES) if index != far_eye]
        return cls(
            face.view.pose.turn,
            window.side * _WIDTH_PER_WINDOW,
            face.blur_mm,
            max(float(face.covered[part].mean()) for part in parts),
            min(float(in_frame[part].mean()) for part in parts),
            float(np.mean(np.median(skin, 1) > _WHITE)),
            float(skin.mean()),
            float(np.ptp(np.quantile(skin.mean(1), [0.03, 0.97]))),
            float(darker / lighter) if face.view.pose.turn < _FRONTAL_DEGREES else 1.0,
            face.error_mm,
        )

    @property
    def defect(self) -> str | None:
        """What is wrong and how to mend it. A turned photo is none: it may join a frontal one."""
        checks = (
            (self.width < _LEAST_WIDTH_PIXELS, "too small; move closer"),
            (self.seen < _LEAST_SEEN, "cut off; show the eyes, nose and mouth"),
            (self.clipped > _MOST_CLIPPED, "overexposed; use less light"),
            (self.contrast < _LEAST_CONTRAST, "too dark or too faint; light it from the front"),
            (self.balance < _LEAST_BALANCE, "half in shadow; light it from the front"),
            (self.covered > _MOST_COVERED, "partly covered; take off any mask or dark glasses"),
            (self.blur_mm > _MOST_BLUR_MM, _BLURRED),
            (self.error_mm > _MOST_ERROR_MM, "unclear; use more even light"),
        )
        return next((words for failed, words in checks if failed), None)

    @property
    def advice(self) -> str | None:
        """What the person at the camera could change, or None if the photo is fine."""
        is_small = self.width < _AMPLE_WIDTH_PIXELS
        is_dark = self.brightness < _DARK_BELOW
        # Few pixels and noise look like blur too, and holding still would mend neither.
        own_blur = self.blur_mm - _FACE_WIDTH_MM * _BLUR_OF_A_PIXEL / self.width
        checks = (
            (self.seen < _LEAST_SEEN, "move to the middle of the picture"),
            (is_small, "move closer"),
            (is_dark or self.contrast < _FAINT_BELOW, "add more light from the front"),
            (self.balance < _LEAST_BALANCE and not is_dark, "turn towards the light"),
            (self.clipped > _GLARING_FROM, "step out of the glare"),
            (own_blur > _SHAKEN_FROM_MM, "hold still"),
            (self.turn > _FRONTAL_DEGREES, "face the camera"),
            (self.covered > _MOST_COVERED, "uncover your face"),
        )
        return "; ".join(words for failed, words in checks if failed) or None


def defect_of(face: Face) -> str | None:
    """What is wrong with a textured face whose photos are not at hand."""
    seen = sample_uv(face.weights()[..., None], layout("multipie").uv)[:, 0]
    if min(seen[part].mean() for part in _FEATURES) < _LEAST_SEEN:
        return "seen from one side only; face the camera"
    size = _DRAWN_SIZE
    view = View(Pose.looking(size, side_mm=260))
    picture = to_integers(render(face, view, (size, size)))
    # The network learned blur from whole photos, and a drawing's sharp outline misleads it.
    less, more = sorted(_softness(picture))
    if more > _MOST_SOFTNESS or (more > _STREAKED_SOFTNESS and more > _STREAKED_RATIO * less):
        return _BLURRED
    quality = Quality.of(picture, look(picture, view.pose.window()))
    return replace(quality, blur_mm=quality.blur_mm - _BLUR_OF_DRAWING_MM).defect


def _softness(picture: Array) -> list[float]:
    """Across and down a drawn face: its detail within 23 mm, over its detail within 7 mm."""
    log = cv2.GaussianBlur(np.log(picture.mean(2, dtype=np.float32) + 20), (0, 0), 0.7)

    def detail(box: tuple[int, int]) -> float:
        return float(np.abs(log - cv2.blur(log, box))[60:140, 60:132].mean()) + 1e-9

    return [detail((17, 1)) / detail((5, 1)), detail((1, 17)) / detail((1, 5))]
