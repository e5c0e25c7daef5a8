"""The probe's face in an upright window, where candidates are drawn to be compared with it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.geometry.window import Window, crop, inside_photo
from relit.io.colour import to_grey
from relit.shape.face import Face
from relit.shape.finder import FoundFace
from relit.shape.grid import fill_gaps
from relit.shape.landmarks import Landmarks, View
from relit.shape.pose import FACE_WINDOW_MM

PORTRAIT_SIZE = 64
SIDE_MM, RISE_MM = 230.0, 13.0
"""The side of a portrait, and how far its centre lies above the face's origin."""
_LEAST_NOISE = 0.5 / 255
_OUTLINE_DOUBT_MM = 9.0


@dataclass(frozen=True, eq=False)
class Portrait:
    """All in the window's own (n, n) pixels.

    Attributes:
        image: sRGB from 0 to 1.
        usable: One where a pixel lies in the photo.
        landmarks, view: The landmarks, and the mean face's fit to them.
        softness: The Gaussian, in pixels, that makes a drawing as soft as the photo.
        noise: The standard deviation of the grey image's noise.
    """

    window: Window
    image: Array
    usable: Array
    landmarks: Landmarks
    view: View
    softness: float
    noise: float

    @classmethod
    def of(cls, pixels: Array, found: FoundFace, size: int) -> Portrait:
        window = portrait_window(found.window)
        to_crop = window.to_crop(size)
        image, usable = crop(pixels, window, size), inside_photo(pixels.shape, window, size)
        view = found.view.transformed(to_crop)
        enlargement = size / window.side
        softness = 0.45 * np.sqrt(max(enlargement**2 - 0.5, 0.5))
        noise = _noise(pixels, found.window) * min(enlargement, 1)
        landmarks = found.landmarks.transformed(to_crop)
        return cls(window, image, usable, landmarks, view, softness, noise)

    @property
    def size(self) -> int:
        return len(self.image)

    @cached_property
    def grey(self) -> Array:
        return to_grey(self.image)

    @cached_property
    def behind(self) -> Array:
        """The grey image with the head painted out, to show behind a candidate's outline."""
        head: Array = (
            Face.average().surface.draw(self.view, self.grey.shape).covered.astype(np.uint8)
        )
        reach = 2 * round(_OUTLINE_DOUBT_MM * self.size / SIDE_MM) + 1
        head = cv2.dilate(head, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach)))
        return fill_gaps(self.grey[..., None], self.usable * (1 - head))[..., 0]

    @cached_property
    def framed(self) -> Array:
        """The image and `usable` as four channels, unusable along the window's edge too."""
        framed = np.dstack([self.image, self.usable])
        framed[[0, -1], :, 3] = framed[:, [0, -1], 3] = 0
        return framed

    def blur(self, image: Array, millimetres: float) -> Array:
        sigma = millimetres * self.size / SIDE_MM
        return cv2.GaussianBlur(image, (2 * round(2.5 * sigma) + 1,) * 2, sigma)


def portrait_window(face: Window) -> Window:
    """From the hair to under the chin."""
    rise = RISE_MM / FACE_WINDOW_MM * face.side
    x, y = face.x + rise * np.sin(face.angle), face.y - rise * np.cos(face.angle)
    return Window(float(x), float(y), face.side * SIDE_MM / FACE_WINDOW_MM, face.angle)


def _noise(pixels: Array, face: Window) -> float:
    """From the finest diagonal detail of the photo's own pixels, where a face has little."""
    size = int(np.clip(0.6 * face.side, 8, 96))
    corner = np.array([face.x, face.y]) - size / 2
    left, top = np.clip(corner, 0, np.maximum(np.array(pixels.shape[1::-1]) - size, 0)).astype(int)
    patch = to_grey(floats(pixels[top : top + size, left : left + size]))
    detail = np.diff(np.diff(patch, 2, axis=0), 2, axis=1) / np.iinfo(pixels.dtype).max
    return max(float(np.median(np.abs(detail))) / (6 * 0.6745), _LEAST_NOISE) if detail.size else 1
