"""The analytical skin reflectance model of Toderici et al. 2010.

A texture is `specular + (ambient + diffuse) * albedo`, with Lambert and Phong terms summed over
far lights, self-shadowing, and the template's specular map. As in the paper, the model works on
pixel values as they are stored, where a camera's noise is about even.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from relit.arrays import Array, floats, kernel
from relit.shape.grid import resample
from relit.shape.surface import Surface
from relit.shape.template import template

STRAIGHT_AHEAD = np.array([0.0, 0.0, 1.0])
LEAST_SHADING = 0.1
"""Guards the division by the shading where a texture is unlit."""


@dataclass(frozen=True)
class Lighting:
    """`lights` (K, 3) point at each light in face space, and their lengths are the intensities.

    `ambient` and `colour`, the tint that the lights share, are RGB. `gloss` scales the Phong term.
    `shadows_from` (K, 3), if given, casts the shadows instead, so that a fit can move the lights
    a little without casting them again.
    """

    lights: Array
    ambient: Array
    colour: Array = field(default_factory=lambda: np.ones(3))
    gloss: float = 0.0
    shadows_from: Array | None = None


def shadows(surface: Surface, lighting: Lighting, size: int) -> Array:
    """(K, size * size): whether each light reaches each texel."""
    reached = np.ones((len(lighting.lights), size * size), np.float32)
    lights = lighting.lights if lighting.shadows_from is None else lighting.shadows_from
    strengths = np.linalg.norm(lights, axis=1)
    # A faint light, or one near the camera's axis, casts no shadow worth the time.
    casting = (lights[:, 2] < 0.93 * strengths) & (strengths > 0.3 * strengths.max())
    for index in np.flatnonzero(casting):
        reached[index] = surface.reached_by(lights[index], size).ravel()
    return reached


def shade(surface: Surface, lighting: Lighting, to_camera: Array, size: int) -> tuple[Array, Array]:
    """Return ambient plus diffuse, and specular, both (size, size, 3)."""
    shading, specular = _shade(
        surface.normals(size).reshape(-1, 3),
        specular_map(size),
        shadows(surface, lighting, size),
        floats(lighting.lights),
        floats(lighting.ambient),
        floats(lighting.colour),
        floats(to_camera),
        lighting.gloss,
    )
    return shading.reshape(size, size, 3), specular.reshape(size, size, 3)


def light(albedo: Array, surface: Surface, lighting: Lighting, to_camera: Array) -> Array:
    """The (n, n, 3) texture of an albedo under a lighting."""
    shading, specular = shade(surface, lighting, to_camera, len(albedo))
    shading *= albedo
    shading += specular
    return shading


def unlight(texture: Array, surface: Surface, lighting: Lighting, to_camera: Array) -> Array:
    """The (n, n, 3) albedo of a texture that was seen under a lighting."""
    shading, specular = shade(surface, lighting, to_camera, len(texture))
    np.maximum(shading, LEAST_SHADING * shading[::4].mean() + 1e-6, out=shading)
    return np.divide(np.subtract(texture, specular, out=specular), shading, out=shading)


@cache
def specular_map(size: int) -> Array:
    return resample(template().specular, size).ravel()


@kernel
def reflect(normal: Array, light: Array, to_camera: Array) -> tuple[np.float32, np.float32]:
    """The Lambert and Phong terms of one light vector at one texel."""
    diffuse = normal[0] * light[0] + normal[1] * light[1] + normal[2] * light[2]
    facing = normal[0] * to_camera[0] + normal[1] * to_camera[1] + normal[2] * to_camera[2]
    towards = light[0] * to_camera[0] + light[1] * to_camera[1] + light[2] * to_camera[2]
    intensity = np.sqrt(light[0] ** 2 + light[1] ** 2 + light[2] ** 2) + np.float32(1e-9)
    zero = np.float32(0)
    mirrored = max((diffuse + diffuse) * facing - towards, zero) / intensity
    return max(diffuse, zero), intensity * mirrored**8 if diffuse > 0 else zero


@kernel
def _shade(
    normals: Array,
    shine: Array,
    reached: Array,
    lights: Array,
    ambient: Array,
    colour: Array,
    to_camera: Array,
    gloss: float,
) -> tuple[Array, Array]:
    shading, specular = np.empty_like(normals), np.empty_like(normals)
    for i in range(len(normals)):
        lambert = phong = np.float32(0)
        for k in range(len(lights)):
            diffuse, highlight = reflect(normals[i], lights[k], to_camera)
            lambert += reached[k, i] * diffuse
            phong += reached[k, i] * highlight
        for c in range(3):
            shading[i, c] = ambient[c] + colour[c] * lambert
            specular[i, c] = colour[c] * phong * shine[i] * gloss
    return shading, specular
