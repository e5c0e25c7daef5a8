"""Cast shadows taken off the faces in a whole photo, by multiplying its light."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.geometry.window import Window, crop, inside_photo, transform_points
from relit.io.colour import to_grey
from relit.lighting.blending import log_light, matched_to_lit_skin
from relit.lighting.chromaticity import (
    AS_PUBLISHED,
    ChromaticityStages,
    EdgeSettings,
    apply_gain,
    deshadow_by_chromaticity,
)
from relit.networks import shadows
from relit.shape.face import Face
from relit.shape.finder import FoundFace
from relit.shape.grid import fill_gaps, grid_uv
from relit.shape.surface import MESH_SIZE
from relit.shape.template import face_mask

_FINEST = 512  # Pixels across a window: half a millimetre each, finer than any shadow's edge.
_LEAST_LOG_GAIN = 0.02
_FAINT_LOG_GAINS = 0.2, 0.45
_FADE = 0.16
_FLAT_VARIANCE = 0.02
_STRIP_PIXELS = 1 << 17
_MASK_SIZE = 256
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class GainStages:
    """The default method on one face: the (n, n, 3) sRGB crop of its `window` `before` the change,
    and the `gain` on linear light, 1 or more, over the same pixels."""

    window: Window
    before: Array
    gain: Array


type Stages = GainStages | ChromaticityStages


def shadow_gain(pixels: Array, face: Window) -> GainStages:
    """Find the gain that lifts the cast shadows of the face in a window of (H, W, 3) sRGB pixels.

    It is 1 at the border of the stages' window, and grey where the face is.
    """
    window, size = face.scaled(shadows.REACH), shadows.input_size()
    fine = crop(pixels, window, int(np.clip(window.side, size, _FINEST)))
    coarse = cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA)
    log_gain = matched_to_lit_skin(shadows.shadow_log_gain(coarse), coarse)
    if np.ptp(coarse, axis=2).max() < 1e-3:
        log_gain = cv2.merge([to_grey(log_gain)] * 3)
    # What the network says of the black beyond the photo's edge must not bleed into the photo.
    inside = cv2.erode(inside_photo(pixels.shape, window, size), _SQUARE)
    if not inside.all():
        log_gain = fill_gaps(log_gain, inside)
    log_gain = np.clip(log_gain - _LEAST_LOG_GAIN, 0, shadows.MOST_LOG_GAIN) * _fade(size)
    # Faint answers are mostly a face's own shading or shine.
    strongest = cv2.GaussianBlur(to_grey(log_gain), (0, 0), size / 40).max()
    log_gain *= np.float32(np.interp(strongest, _FAINT_LOG_GAINS, (0, 1)))
    return GainStages(window, fine, np.exp(_enlarged(log_gain, coarse, fine, inside)))


def _fade(size: int) -> Array:
    """(size, size, 1): one over the head, easing to zero on a rounded square inside the border."""
    radius = (((2 * grid_uv(size) - 1) ** 4).sum(2, keepdims=True)) ** 0.25
    ramp = np.clip((1 - 3 / size - radius) / _FADE, 0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def _enlarged(log_gain: Array, coarse: Array, fine: Array, trusted: Array) -> Array:
    """Enlarge a log gain so that its steps are as sharp as the shadow's edges in `fine`.

    Where the gain falls as the light rises, it follows the finer light at that rate, as in a guided
    filter. It never leaves the range of its coarse neighbours, so it makes no halo.
    """

    def mean(values: Array) -> Array:
        return cv2.GaussianBlur(values, (5, 5), 1.0)

    def larger(values: Array) -> Array:
        return cv2.resize(values, fine.shape[:2])

    light, fine_light = (log_light(to_grey(each)) for each in (coarse, fine))
    strength = to_grey(log_gain)
    covariance = mean(light * strength) - mean(light) * mean(strength)
    slope = covariance / (mean(light * light) - mean(light) ** 2 + _FLAT_VARIANCE)
    # The blur keeps pores and noise out of the gain, and so in the photo.
    detail = cv2.GaussianBlur(fine_light, (0, 0), 0.25 * len(fine) / len(coarse)) - larger(light)
    sharpening = larger(np.clip(slope, -1, 0) * trusted) * detail
    low, high = larger(cv2.erode(log_gain, _SQUARE)), larger(cv2.dilate(log_gain, _SQUARE))
    return np.clip(larger(log_gain) + cv2.merge([sharpening] * 3), low, high)


def _bounds(window: Window, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the part of a photo that a window touches."""
    corners = transform_points(
        window.to_photo(1), np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 2
    )
    box = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0)) + 1], 0, shape[1::-1])
    left, top, right, bottom = box.astype(int).ravel().tolist()
    return left, top, right, bottom


def _pasted(image: Array, window: Window, box: tuple[int, int, int, int]) -> Array:
    """A window's image as it lies over a box of the photo, its border continued outwards."""
    left, top, right, bottom = box
    to_crop = window.to_crop(len(image))
    to_crop[:, 2] += to_crop[:, :2] @ [left, top]
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (right - left, bottom - top)
    return cv2.warpAffine(image, to_crop, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _by_network(pixels: Array, face: FoundFace) -> GainStages:
    stages = shadow_gain(pixels, face.window)
    left, top, right, bottom = _bounds(stages.window, pixels.shape)
    # Strips stay in the cache, and keep the memory flat however large the face is.
    rows = max(_STRIP_PIXELS // max(right - left, 1), 1)
    for start in range(top, bottom if right > left else top, rows):
        end = min(start + rows, bottom)
        strip = pixels[start:end, left:right]
        strip[:] = apply_gain(strip, _pasted(stages.gain, stages.window, (left, start, right, end)))
    return stages


def _by_chromaticity(
    pixels: Array, face: FoundFace, settings: EdgeSettings | None = None
) -> ChromaticityStages:
    window = face.window.scaled(shadows.REACH)
    view = face.view.transformed(window.to_crop(_MASK_SIZE))
    drawn = Face.average().surface.draw(view, (_MASK_SIZE, _MASK_SIZE))
    mask = np.uint8(255 * drawn.interpolate(face_mask(MESH_SIZE)[..., None])[..., 0])
    left, top, right, bottom = box = _bounds(window, pixels.shape)
    region = pixels[top:bottom, left:right]
    on_face = _pasted(np.asarray(mask), window, box) > 127
    stages = deshadow_by_chromaticity(region.copy(), on_face, settings=settings)
    region[:] = stages.result
    return stages


DEFAULT_METHOD = "network"
METHODS: dict[str, Callable[[Array, FoundFace], Stages]] = {
    DEFAULT_METHOD: _by_network,
    "chromaticity": _by_chromaticity,
    "published": partial(_by_chromaticity, settings=AS_PUBLISHED),
}
"""Each changes one face of a photo in place."""


def method_named(name: str) -> Callable[[Array, FoundFace], Stages]:
    if name.lower() not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name.lower()]


def remove_shadows(
    pixels: Array, faces: Sequence[FoundFace], method: str = DEFAULT_METHOD
) -> tuple[Array, list[Stages]]:
    """Return a copy of (H, W, 3) sRGB pixels with these faces' shadows lifted, and their stages.

    Each face is seen as the ones before it left the photo, so no shadow is lifted twice.
    """
    change, result = method_named(method), pixels.copy()
    return result, [change(result, face) for face in faces]
