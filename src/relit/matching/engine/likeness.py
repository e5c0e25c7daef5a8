"""A candidate's face drawn into a probe's portrait, so that the two compare pixel by pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array, floats, kernel
from relit.lighting.relight import Relighting
from relit.matching.engine.portrait import Portrait
from relit.shape.face import Face
from relit.shape.grid import grid_uv, resample
from relit.shape.landmarks import View
from relit.shape.surface import MESH_SIZE

_RASTER_SIZE, _GAIN_SIZE = 128, 44
_RIM_MM = 2.0
_UV_AND_ONE = np.dstack([grid_uv(MESH_SIZE), np.ones((MESH_SIZE, MESH_SIZE), np.float32)])


@dataclass(frozen=True, eq=False)
class Likeness:
    """Grey images of the portrait's size.

    Attributes:
        uv: (n, n, 2), the place on the face that each pixel shows, or lies beside.
        cover: The share of each pixel that the face covers.
        gain: What the skin model leaves unexplained of the probe's brightness, such as the
            shadow of something else.
        seen, drawn: The probe with that divided out, and the drawing.
        weights: One over the variance of their difference; zero off the face.
    """

    portrait: Portrait
    view: View
    light: Relighting
    uv: Array
    cover: Array
    gain: Array
    seen: Array
    drawn: Array
    weights: Array

    @property
    def view_in_photo(self) -> View:
        return self.view.transformed(self.portrait.window.to_photo(self.portrait.size))

    def smoothed(self, millimetres: float) -> Array:
        """(n, n, 2): `seen` and `drawn`, blurred over trusted pixels alone."""
        pictures, trusted = cv2.merge([self.seen, self.drawn]), floats(self.weights > 0)
        return smoothed(self.portrait, pictures, trusted, millimetres)


def smoothed(portrait: Portrait, pictures: Array, mask: Array, millimetres: float) -> Array:
    """Blur (n, n, C) pictures over the pixels of a mask alone."""
    return _normalised(portrait.blur(_weighted(pictures, mask), millimetres))


def draw_likeness(
    face: Face, light: Relighting, texture: Array, portrait: Portrait, view: View
) -> Likeness:
    """Draw a face with its grey `texture` under `light`, as softly as the photo shows its own."""
    zoom = _RASTER_SIZE // portrait.size
    raster = face.surface.draw(view.zoomed(zoom), (_RASTER_SIZE, _RASTER_SIZE))
    uv = resample(raster.interpolate(_UV_AND_ONE), portrait.size)
    # Spreading the drawing past its outline lets the pixels beside it steer and count.
    layers, on_face, places = _textured(
        uv, portrait.blur(uv, _RIM_MM), texture, face.weights(len(texture)), portrait.usable
    )
    grey, cover = cv2.split(cv2.GaussianBlur(layers, (0, 0), portrait.softness))
    solid = on_face * (cover > 0.9)
    level = float(np.vdot(portrait.grey, solid) / (solid.sum() + 1e-6)) + 1e-4
    grey *= level * (solid.sum() + 1e-6) / (np.vdot(grey, solid) + 1e-6)
    floor = np.float32(0.05 * level + portrait.noise)
    grey += floor
    gain = _unexplained_gain(portrait.grey + floor, grey, solid)
    seen = (portrait.grey + floor) / gain
    drawn = grey * cover + (portrait.behind + floor) / gain * (1 - cover)
    # Where the face is dark, noise is all there is; where it is bright, the model's error rules.
    local = cv2.blur(grey, (2 * (portrait.size // 14) + 1,) * 2)
    variance = (portrait.noise / gain) ** 2 + (0.05 * local) ** 2 + (0.015 * level) ** 2
    return Likeness(portrait, view, light, places, cover, gain, seen, drawn, on_face / variance)


def _unexplained_gain(seen: Array, drawn: Array, solid: Array) -> Array:
    """A median keeps a cast shadow's edge, yet is too broad to absorb an eye or a nostril."""
    ratio: Array = cv2.merge([cv2.log(seen / drawn) * solid, solid])
    ratio = cv2.resize(ratio, (_GAIN_SIZE, _GAIN_SIZE))
    ratio = cv2.scaleAdd(cv2.GaussianBlur(ratio, (0, 0), 2), 0.02, ratio)
    smooth = cv2.medianBlur(ratio[..., 0] / (ratio[..., 1] + np.float32(1e-6)), 5)
    return cv2.exp(resample(smooth, len(seen)))


@kernel
def _weighted(pictures: Array, mask: Array) -> Array:
    """The pictures times the mask, and then the mask, which is never quite zero."""
    height, width, count = pictures.shape
    out = np.empty((height, width, count + 1), np.float32)
    for y in range(height):
        for x in range(width):
            out[y, x, count] = weight = mask[y, x] + np.float32(1e-4)
            for k in range(count):
                out[y, x, k] = pictures[y, x, k] * weight
    return out


@kernel
def _normalised(summed: Array) -> Array:
    height, width, count = summed.shape
    out = np.empty((height, width, count - 1), np.float32)
    for y in range(height):
        for x in range(width):
            share = np.float32(1) / summed[y, x, count - 1]
            for k in range(count - 1):
                out[y, x, k] = summed[y, x, k] * share
    return out


@kernel
def _textured(
    uv: Array, spread: Array, texture: Array, known: Array, usable: Array
) -> tuple[Array, Array, Array]:
    """From UV times cover, and cover: the grey level with the cover, the weight, and the UV."""
    size, last = len(uv), len(texture) - 1
    layers = np.zeros((size, size, 2), np.float32)
    on_face, places = np.zeros((size, size), np.float32), np.zeros((size, size, 2), np.float32)
    for y in range(size):
        for x in range(size):
            source = uv if uv[y, x, 2] > 0.2 else spread
            if source[y, x, 2] < 1e-4:
                continue
            u, v = source[y, x, 0] / source[y, x, 2], source[y, x, 1] / source[y, x, 2]
            across = min(max(u * (last + 1) - 0.5, 0), last - 1e-3)
            down = min(max(v * (last + 1) - 0.5, 0), last - 1e-3)
            i, j = int(across), int(down)
            across, down = across - i, down - j
            upper = texture[j, i] + across * (texture[j, i + 1] - texture[j, i])
            lower = texture[j + 1, i] + across * (texture[j + 1, i + 1] - texture[j + 1, i])
            layers[y, x, 0], layers[y, x, 1] = upper + down * (lower - upper), uv[y, x, 2]
            near = min(max(spread[y, x, 2] * 7 - 0.3, 0), 1)
            on_face[y, x] = known[j + (down > 0.5), i + (across > 0.5)] * near * usable[y, x]
            places[y, x, 0], places[y, x, 1] = u, v
    return layers, on_face, places
