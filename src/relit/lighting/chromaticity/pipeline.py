"""The stages of the chromaticity method, run in order on one face."""

from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io.colour import to_linear
from relit.lighting.checks import checked_pixels
from relit.lighting.chromaticity.edges import EdgeSettings, grow, shadow_edges, without_features
from relit.lighting.chromaticity.highlights import find_highlights
from relit.lighting.chromaticity.invariant import invariant_image
from relit.lighting.chromaticity.projection import (
    BLACK,
    entropy_angles,
    entropy_curve,
    log_chromaticity,
    log_light,
)
from relit.lighting.chromaticity.recovery import apply_gain, recover_gain

_FACE_AREA = 16_000  # Pixels of the face that the settings are for: half of a 180 x 180 crop.
_LARGEST_SCALE = 1.5
_FEATHER = 4
_MARGIN = 6
_CLIPPED = 0.985  # Level 254 of 255, in linear light.
_SAMPLES = 1024
_FEWEST_PIXELS = 64
_LEAST_COLOUR = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class ChromaticityStages:
    """Every stage of the method. The (h, w) arrays cover `region`, shrunk if the face is large."""

    image: Array
    """The (H, W, 3) input."""
    region: tuple[slice, slice]
    """The rows and columns around the face. Nothing changes outside them."""
    highlights: Array
    """(h, w) booleans: the face's specular pixels."""
    chromaticity: Array
    """(h, w, 2) log chromaticity."""
    points: Array
    """The (N, 2) chromaticities whose entropy was measured: matte, neither black nor clipped."""
    entropy: Array
    """(180,) bits, for each whole degree."""
    angle: float
    """The angle of least entropy, in degrees."""
    most_entropy_angle: float
    invariant: Array
    """(h, w) grey from 0 to 1."""
    edges: Array
    """(h, w) booleans: the shadows' edges."""
    gain: Array
    """(h, w, 3) factors on linear light, 1 or more."""
    result: Array
    """The image without its shadows, with the input's shape and type."""


def deshadow_by_chromaticity(
    image: Array, face: Array | None = None, *, settings: EdgeSettings | None = None
) -> ChromaticityStages:
    """Remove cast shadows from a face in colour (Zhang 2017, chapter 3).

    `image` is (H, W, 3) sRGB, as uint8, uint16 or float from 0 to 1. `face` is an (H, W) mask, not
    zero on the face: statistics and edges come from there, and the correction fades out at its
    outline. The default is a central oval, which suits a tight crop. Raises `InputError` if the
    face has no colour.
    """
    settings = settings or EdgeSettings()
    _check_shapes(image, face)
    image = checked_pixels(image)
    mask = _central_oval(*image.shape[:2]) if face is None else np.not_equal(face, 0, order="C")
    scale = (int(np.count_nonzero(mask)) / _FACE_AREA) ** 0.5
    region = _surroundings(mask, round(_MARGIN * scale) + 1)
    crop = image[region]
    linear, mask = _shrunk(to_linear(crop), mask[region].copy(), _LARGEST_SCALE / scale)
    scale = min(scale, _LARGEST_SCALE)

    skin = mask & _within(linear, 2 * BLACK, _CLIPPED)
    log_rgb = log_light(linear)
    chromaticity = log_chromaticity(log_rgb)
    highlights = mask & find_highlights(linear, _sample(linear, skin))
    matte = skin & ~highlights
    # Noise in dark pixels lies across the line of the light, and would turn the angle.
    points = _sample(cv2.blur(chromaticity, (3, 3)), matte)
    if np.abs(points).mean() < _LEAST_COLOUR:
        raise _no_colour("this face is grey")
    entropy = entropy_curve(points)
    angles = entropy_angles(entropy)

    light = without_features(log_rgb, round(settings.feature_radius * scale))
    # The height of a step into pure black or white is unknown, so removing it would leave a halo.
    blank = _within(light, -np.inf, np.log(4 * BLACK)) | _within(linear, _CLIPPED, np.inf)
    trusted = mask & ~grow(blank, max(2, round(3 * scale)))
    brightness = cv2.extractChannel(light, 1)
    edges = shadow_edges(chromaticity, brightness, angles, trusted, settings=settings, scale=scale)
    gain = _faded(recover_gain(light, edges, matte), mask, max(1, round(_FEATHER * scale)))

    result = image.copy()
    result[region] = apply_gain(crop, gain)
    return ChromaticityStages(
        image=image,
        region=region,
        highlights=highlights,
        chromaticity=chromaticity,
        points=points,
        entropy=entropy,
        angle=angles[0],
        most_entropy_angle=angles[1],
        invariant=invariant_image(chromaticity, angles[0], matte),
        edges=edges,
        gain=gain,
        result=result,
    )


def _check_shapes(image: Array, face: Array | None) -> None:
    if image.ndim == 2 or image.shape[2:] == (1,):
        raise _no_colour("this photo is grey")
    if image.shape[2:] != (3,) or min(image.shape[:2]) < 16:
        raise InputError(f"Expected an RGB image (H, W, 3) of 16 x 16 or more, not {image.shape}.")
    if face is not None and face.shape != image.shape[:2]:
        raise InputError(f"The face mask is {face.shape} but the image is {image.shape[:2]}.")
    if face is not None and np.count_nonzero(face) < _FEWEST_PIXELS:
        raise InputError(f"The face mask must cover at least {_FEWEST_PIXELS} pixels.")


def _no_colour(reason: str) -> InputError:
    return InputError(
        f"The chromaticity method finds shadows by their colour, and {reason}. "
        "Use another method or a grey normaliser."
    )


def _central_oval(height: int, width: int) -> Array:
    box = ((width - 1) / 2, (height - 1) / 2), (0.7 * width, 0.9 * height), 0
    return cv2.ellipse(np.zeros((height, width), np.uint8), box, (1,), cv2.FILLED).view(bool)


def _surroundings(mask: Array, margin: int) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (
        slice(max(top - margin, 0), min(top + height + margin, mask.shape[0])),
        slice(max(left - margin, 0), min(left + width + margin, mask.shape[1])),
    )


def _shrunk(linear: Array, mask: Array, factor: float) -> tuple[Array, Array]:
    if factor >= 1:
        return linear, mask
    size = [max(3, round(length * factor)) for length in mask.shape[::-1]]
    small_mask = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_AREA)
    return cv2.resize(linear, size, interpolation=cv2.INTER_AREA), small_mask.view(bool)


def _within(image: Array, low: float, high: float) -> Array:
    """Where all three channels lie between two levels."""
    return cv2.inRange(image, np.full(3, low, float), np.full(3, high, float)) != 0


def _sample(values: Array, mask: Array) -> Array:
    """Evenly spaced rows of (h, w, channels) `values`, from inside the mask."""
    places = np.flatnonzero(mask)
    if len(places) < _FEWEST_PIXELS // 2:
        raise _no_colour("nearly all of this face is black or clipped")
    return values.reshape(mask.size, -1).take(places[:: -(-len(places) // _SAMPLES)], axis=0)


def _faded(gain: Array, mask: Array, radius: int) -> Array:
    """Ease the gain to 1 inside the face's outline, so that the background gets no glow."""
    inside = mask.astype(np.float32)
    weight = np.maximum(2 * cv2.blur(inside, (2 * radius + 1,) * 2) - 1, 0) * inside
    gain -= 1
    gain *= cv2.merge([weight] * 3)
    gain += 1
    return gain
