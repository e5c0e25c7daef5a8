"""Bidirectional relighting (Toderici et al. 2010, equation 1), and the unlighting baseline.

The light that is taken off the gallery's texture `T` and the light that is put on to match the
probe's `T'` are estimated together, to minimise `|T' - S' - (D' + A') (T - S) / (D + A)|`.
"""

from dataclasses import dataclass, replace

import numpy as np

from relit.arrays import Array, floats, kernel
from relit.io.colour import to_grey
from relit.lighting.reflectance import (
    LEAST_SHADING,
    STRAIGHT_AHEAD,
    Lighting,
    light,
    reflect,
    shadows,
    specular_map,
    unlight,
)
from relit.lighting.search import SEARCH_SIZE, search_lights
from relit.shape.grid import resample
from relit.shape.surface import Surface

FIT_SIZE = 32
"""Lights are fitted on this many texels a side, whatever the size of the textures."""
_CLIPPED = 0.985
# Intensity, counted twice, then the plane of hue and saturation. In these coordinates the hue
# of a dark or grey texel, which is only noise, has no weight.
_HSI = np.array(
    [np.full(3, 2 / 3), [2 / 3, -1 / 3, -1 / 3], [0, 1 / np.sqrt(3), -1 / np.sqrt(3)]], np.float32
)
# The gallery's ambient stays as it is, which fixes the scale that the two lights share.
_OWN_AMBIENT = 0.9
# People are enrolled in soft light, which casts no shadow.
_EVEN = Lighting(np.array([[0, 0, 0.1]]), np.full(3, _OWN_AMBIENT), shadows_from=np.eye(3)[2:])
# Places in the vector of parameters. The probe's lights follow, three numbers each.
_AMBIENT, _COLOUR, _GLOSS, _GALLERY_LIGHT, _GALLERY_GLOSS, _LIGHTS = 0, 3, 6, 7, 10, 11


@dataclass(frozen=True)
class Relighting:
    """The light to take off the gallery's texture, and the probe's light to put on."""

    gallery: Lighting
    probe: Lighting

    def apply(self, texture: Array, surface: Surface, to_camera: Array) -> Array:
        """Relight an (n, n, 3) gallery texture, for a camera in the direction `to_camera`."""
        albedo = unlight(texture, surface, self.gallery, STRAIGHT_AHEAD)
        return light(albedo, surface, self.probe, to_camera).clip(0, 1)


def estimate_relighting(
    gallery: Array,
    probe: Array,
    weights: Array,
    surface: Surface,
    to_camera: Array,
    *,
    start: Relighting | None = None,
    lights: int = 3,
    steps: int = 3,
    gallery_is_albedo: bool = False,
) -> Relighting:
    """Fit both lights to two (n, n, 3) textures, over (n, n) `weights` that are zero if hidden.

    Without a `start`, a search over directions finds up to `lights` lights for the probe. Then
    `steps` robust Gauss-Newton steps refine everything together. Clipped texels are ignored.
    """
    # Skin clips in red first. Such texels keep a little weight, in case there are no others.
    clipped = probe >= _CLIPPED
    whole = ~clipped[..., 1] * np.where(clipped[..., 0] | clipped[..., 2], 0.03, 1)
    layers = gallery, probe, floats(weights * whole)
    gallery, probe, weights = (resample(each, FIT_SIZE) for each in layers)
    if start is None:
        coarse = (
            resample(each, SEARCH_SIZE) for each in (to_grey(probe), to_grey(gallery), weights)
        )
        start = Relighting(_EVEN, search_lights(*coarse, most=lights))
    texels = np.dstack([gallery, probe, weights]).reshape(-1, 7)
    used = np.flatnonzero(texels[:, 6] > 0.01)
    if len(used) == 0:
        return start
    fixed = (
        surface.normals(FIT_SIZE).reshape(-1, 3)[used],
        specular_map(FIT_SIZE)[used],
        texels[used],
    )
    level = float(np.average(texels[used, 3:6].mean(1), weights=texels[used, 6])) + 1e-3
    parameters = _pack(start)
    resting, stiffness = _prior(start, level, gallery_is_albedo)
    moved = replace(start.probe, shadows_from=None)
    reached = np.ascontiguousarray(shadows(surface, moved, FIT_SIZE)[:, used])
    for _ in range(steps):
        system = _linearise(floats(parameters), *fixed, reached, floats(to_camera), level)
        products = (system.T @ system).astype(np.float64)
        hessian, gradient = products[:-1, :-1], products[:-1, -1]
        hessian += np.diag(stiffness + 1e-3 * hessian.diagonal() + 1e-9)
        parameters += np.linalg.solve(hessian, gradient + stiffness * (resting - parameters))
        for positive in (slice(_AMBIENT, _GLOSS + 1), _GALLERY_GLOSS):
            parameters[positive] = np.maximum(parameters[positive], 0)
    return _unpack(parameters, start.probe.lights)


def settled_relighting(
    gallery: Array, probe: Array, weights: Array, surface: Surface, to_camera: Array
) -> Relighting:
    """`estimate_relighting`, and once more with the shadows cast from where the lights ended."""
    fit = estimate_relighting(gallery, probe, weights, surface, to_camera)
    return estimate_relighting(gallery, probe, weights, surface, to_camera, start=fit, steps=1)


def relight(
    gallery: Array, probe: Array, weights: Array, surface: Surface, to_camera: Array
) -> Array:
    """The (n, n, 3) gallery texture under the probe texture's light."""
    fit = settled_relighting(gallery, probe, weights, surface, to_camera)
    return fit.apply(gallery, surface, to_camera)


def estimate_albedo(texture: Array, weights: Array, surface: Surface, to_camera: Array) -> Array:
    """The paper's baseline: fit a light as if the face had one colour, and divide it out."""
    plain = np.full_like(texture, 0.6)
    fit = estimate_relighting(plain, texture, weights, surface, to_camera, gallery_is_albedo=True)
    return unlight(texture, surface, fit.probe, to_camera)


def _pack(fit: Relighting) -> Array:
    probe, gallery = fit.probe, fit.gallery
    parts = probe.ambient, probe.colour, [probe.gloss], gallery.lights[0], [gallery.gloss]
    return np.concatenate([*parts, probe.lights.ravel()])


def _unpack(values: Array, shadows_from: Array) -> Relighting:
    ambient, colour = values[_AMBIENT:_COLOUR], values[_COLOUR:_GLOSS]
    gallery = replace(
        _EVEN, lights=values[None, _GALLERY_LIGHT:_GALLERY_GLOSS], gloss=values[_GALLERY_GLOSS]
    )
    return Relighting(
        gallery,
        Lighting(values[_LIGHTS:].reshape(-1, 3), ambient, colour, values[_GLOSS], shadows_from),
    )


def _prior(start: Relighting, level: float, gallery_is_albedo: bool) -> tuple[Array, Array]:
    """Where each parameter rests when the photo says nothing of it, and how firmly."""
    resting = _pack(Relighting(_EVEN, replace(start.probe, colour=np.ones(3), gloss=0.05)))
    stiffness = np.full(len(resting), 0.02 / level**2)
    stiffness[_COLOUR:_GALLERY_LIGHT] = 2
    stiffness[_GALLERY_LIGHT:_LIGHTS] = 1e9 if gallery_is_albedo else 4
    return resting, stiffness


@kernel
def _linearise(
    values: Array,
    normals: Array,
    shine: Array,
    texels: Array,
    reached: Array,
    to_camera: Array,
    level: float,
) -> Array:
    """Three weighted rows a texel: the derivatives of the relit colour, then its error, in HSI.

    A highlight's dependence on its light's direction is left out; the diffuse term steers that.
    """
    lights = values[_LIGHTS:].reshape(-1, 3)
    own_light, ahead = values[_GALLERY_LIGHT:_GALLERY_GLOSS], STRAIGHT_AHEAD.astype(np.float32)
    columns = len(values) + 1
    system = np.empty((3 * len(normals), columns), np.float32)
    rows = np.zeros((3, columns), np.float32)
    lit = np.empty(len(lights), np.float32)
    for i in range(len(normals)):
        normal = normals[i]
        lambert = phong = np.float32(0)
        for k in range(len(lights)):
            diffuse, highlight = reflect(normal, lights[k], to_camera)
            lit[k] = reached[k, i] if diffuse > 0 else 0
            lambert += lit[k] * diffuse
            phong += lit[k] * highlight * shine[i]
        diffuse, highlight = reflect(normal, own_light, ahead)
        own_lit = np.float32(diffuse > 0)
        own_shading = max(_OWN_AMBIENT + own_lit * diffuse, LEAST_SHADING)
        own_phong = own_lit * highlight * shine[i]
        for c in range(3):
            albedo = (texels[i, c] - values[_GALLERY_GLOSS] * own_phong) / own_shading
            tint = values[_COLOUR + c]
            shading = values[_AMBIENT + c] + tint * lambert
            rows[c, _AMBIENT + c] = albedo
            rows[c, _COLOUR + c] = albedo * lambert + values[_GLOSS] * phong
            rows[c, _GLOSS] = tint * phong
            rows[c, _GALLERY_GLOSS] = -shading * own_phong / own_shading
            for axis in range(3):
                along = albedo * normal[axis]
                rows[c, _GALLERY_LIGHT + axis] = -shading * own_lit * along / own_shading
                for k in range(len(lights)):
                    rows[c, _LIGHTS + 3 * k + axis] = tint * lit[k] * along
            rows[c, -1] = texels[i, 3 + c] - shading * albedo - tint * values[_GLOSS] * phong
        error = (rows[0, -1] + rows[1, -1] + rows[2, -1]) / (3 * level)
        trust = np.float32(np.sqrt(texels[i, 6] / np.sqrt(1 + (error / 0.15) ** 2)) / level)
        for h in range(3):
            red, green, blue = _HSI[h, 0] * trust, _HSI[h, 1] * trust, _HSI[h, 2] * trust
            for j in range(columns):
                system[3 * i + h, j] = red * rows[0, j] + green * rows[1, j] + blue * rows[2, j]
    return system
