"""A candidate's face drawn into a probe's portrait, so that the two compare pixel by pixel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from relit.arrays import Array, kernel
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
        texels: The texel of the drawn mesh that each pixel shows, or lies beside.
        cover: The share of each pixel that the face covers.
        gain: What the skin model leaves unexplained of the probe's brightness, such as the
            shadow of something else.
        seen, drawn: The probe with that divided out, and the drawing.
        weights: One over the variance of their difference; zero off the face.
    """

    portrait: Portrait
    view: View
    texels: Array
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
        return _normalised(self.portrait.blur(self._trusted, millimetres))

    @cached_property
    def _trusted(self) -> Array:
        trusted = (self.weights > 0) + np.float32(1e-4)
        return cv2.merge([self.seen * trusted, self.drawn * trusted, trusted])


def draw_likeness(face: Face, texture: Array, portrait: Portrait, view: View) -> Likeness:
    """Draw a face with a grey, relit `texture`, as softly as the photo shows its own."""
    zoom = _RASTER_SIZE // portrait.size
    raster = face.surface.draw(view.zoomed(zoom), (_RASTER_SIZE, _RASTER_SIZE))
    uv = resample(raster.interpolate(_UV_AND_ONE), portrait.size)
    # Spreading the drawing past its outline lets the pixels beside it steer and count.
    layers, on_face, texels = _textured(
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
    return Likeness(portrait, view, texels, cover, gain, seen, drawn, on_face / variance)


def _unexplained_gain(seen: Array, drawn: Array, solid: Array) -> Array:
    """A median keeps a cast shadow's edge, yet is too broad to absorb an eye or a nostril."""
    ratio: Array = cv2.merge([cv2.log(seen / drawn) * solid, solid])
    ratio = cv2.resize(ratio, (_GAIN_SIZE, _GAIN_SIZE))
    ratio = cv2.scaleAdd(cv2.GaussianBlur(ratio, (0, 0), 2), 0.02, ratio)
    smooth = cv2.medianBlur(ratio[..., 0] / (ratio[..., 1] + np.float32(1e-6)), 5)
    return cv2.exp(resample(smooth, len(seen)))


@kernel
def _normalised(summed: Array) -> Array:
    out = np.empty((summed.shape[0], summed.shape[1], 2), np.float32)
    for y in range(summed.shape[0]):
        for x in range(summed.shape[1]):
            share = np.float32(1) / summed[y, x, 2]
            out[y, x, 0], out[y, x, 1] = summed[y, x, 0] * share, summed[y, x, 1] * share
    return out


@kernel
def _textured(
    uv: Array, spread: Array, texture: Array, known: Array, usable: Array
) -> tuple[Array, Array, Array]:
    """From UV times cover, and cover: the grey level with the cover, the weight, and the texel."""
    size, last = len(uv), len(texture) - 1
    layers = np.zeros((size, size, 2), np.float32)
    on_face, texels = np.zeros((size, size), np.float32), np.zeros((size, size), np.int32)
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
            texels[y, x] = int(v * MESH_SIZE) * MESH_SIZE + int(u * MESH_SIZE)
    return layers, on_face, texels
