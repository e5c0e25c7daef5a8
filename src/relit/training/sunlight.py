"""Synthetic pairs of one portrait in sun and sky light, with and without a cast shadow.

Directions have x to the right, y down and z towards the camera. Nothing here waits for the device.
"""

import math
import random
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from relit.networks.shadows import REACH
from relit.shape.pose import FACE_WINDOW_MM
from relit.training import degrade
from relit.training.degrade import chance, noise_field, resize, uniform
from relit.training.occluders import outlines
from relit.training.pool import Batch, Pool
from relit.training.portraits import SIDE_MM
from relit.training.relief import unpacked

_GAMMA = 2.2
_HALF_SIDE_MM = FACE_WINDOW_MM * REACH / 2
_HORIZON_STEPS = 9
_WITH_SHADOW, _IN_STUDIO = 0.76, 0.15


@dataclass(frozen=True)
class Pairs:
    """(B, 3, H, W) sRGB: `seen` is `shadowed` through a sensor, and `clear` has no cast shadow.
    `weights` (B, 1, H, W) is highest on the face."""

    seen: Tensor
    shadowed: Tensor
    clear: Tensor
    weights: Tensor


def blurred(images: Tensor, millimetres: float) -> Tensor:
    """A Gaussian blur of the network's window, of this spread on the face."""
    matrix = _blurring(images.shape[-1], millimetres, images.device)
    return matrix @ (images @ matrix.T)


@cache
def _blurring(size: int, millimetres: float, device: torch.device) -> Tensor:
    places = torch.arange(size, device=device) * (2 * _HALF_SIDE_MM / size)
    weights = (-0.5 * ((places - places[:, None]) / millimetres) ** 2).softmax(1)
    return weights * (weights > 1e-6)  # subnormal numbers are slow


@cache
def _constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, device=device).view(1, -1, 1, 1)


def _channels(like: Tensor, *values: float) -> Tensor:
    return _constant(values, like.device)


def _tint(like: Tensor, warmest: float, coolest: float) -> Tensor:
    """A colour of daylight. By Wien's law its logarithm moves with one over the wavelength."""
    blueness = _channels(like, -0.7, 0, 1.3) * uniform(like, warmest, coolest)
    return torch.exp(blueness + uniform(like, -0.06, 0.06, 3))


def _scatter(like: Tensor, *spreads: float) -> Tensor:
    return torch.randn(len(like), 3, 1, 1, device=like.device) * _channels(like, *spreads)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).mean((2, 3), keepdim=True) / (
        weights.mean((2, 3), keepdim=True) + 1e-6
    )


def _sampled(image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A (B, 1, H, W) image at (B, K, H, W) places."""
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)
    found = functional.grid_sample(
        image, grid.flatten(1, 2), padding_mode="border", align_corners=True
    )
    return found.view(grid.shape[:-1])


@dataclass(frozen=True)
class _Sitter:
    """Linear `colour`, unit `normals`, `height` in half windows, and three masks: the head's
    `cover`, the `face`, and the `skin` wherever it is. `relief` is the log of the studio photo's
    fine light and dark, some of which is shape."""

    colour: Tensor
    normals: Tensor
    height: Tensor
    cover: Tensor
    face: Tensor
    skin: Tensor
    relief: Tensor

    @classmethod
    def of(cls, batch: Batch) -> _Sitter:
        like, marks = batch.alpha, batch.landmarks[:, 17:68, :, None, None].mean(1)
        x, y = degrade.coordinates(like)
        spread = (x - 0.6 * marks[:, :1]) ** 2 / 0.36 + (y - marks[:, 1:] + 0.1) ** 2 / 0.6
        face = like * torch.exp(-(spread**2).clamp(max=20))
        light = _GAMMA * torch.log(batch.even / like.clamp(min=0.05) + 0.02)
        tone = _mean(light, face**6)
        light = light - tone
        grey = light.mean(1, keepdim=True)
        skin = torch.sigmoid(3 * grey + 3.5) * like
        relief = (grey - blurred(grey * like, 7) / (blurred(like, 7) + 1e-3)).clamp(-1.5, 0.7)

        # Few of the real people are dark, so any face may take any tone, with its hair unchanged.
        darkness = uniform(like, 0, 1.7) * chance(like, 0.35)
        hue = _channels(like, 0, -1, -1.4) * (uniform(like, 0.45, 0.85) + 0.15 * darkness)
        wanted = hue + uniform(like, -0.06, 0.06, 3) - 0.6 - darkness
        tone = (tone - tone[:, :1] - 0.6 - darkness).lerp(wanted, uniform(like, 0.4, 1))
        marked = noise_field(like, 7) * uniform(like, 0, 0.08) * (1 + darkness)
        flushed = noise_field(like, 12) * uniform(like, 0, 0.08) * _channels(like, 0, 1, 0.8)
        light = light * torch.exp(uniform(like, -0.3, 0.2) + 0.1 * darkness) + marked + flushed
        hair = (uniform(like, -0.7, 0.6) + 0.5 * darkness) * torch.sigmoid(-3 * grey - 5)
        colour = torch.exp(light + tone + hair).clamp(max=1)

        slant, height = unpacked(batch.lit)
        bumps = torch.cat([noise_field(like, 20) for _ in range(2)], 1) * uniform(like, 0, 0.08)
        forward = (1 - slant.square().sum(1, keepdim=True)).clamp(min=0.01).sqrt()
        normals = functional.normalize(torch.cat([slant + bumps, forward], 1))
        return cls(colour, normals, height / _HALF_SIDE_MM, like, face, skin, relief)

    def facing(self, direction: Tensor) -> Tensor:
        return (self.normals * direction).sum(1, keepdim=True)

    def open_to(self, direction: Tensor, softness: Tensor | float) -> Tensor:
        """How much of a light, `softness` radians wide, clears the head's own horizon."""
        x, y = degrade.coordinates(self.height)
        sideways = direction[:, :2].norm(dim=1, keepdim=True) + 1e-4
        steps = torch.logspace(-1.55, -0.3, _HORIZON_STEPS, device=x.device).view(1, -1, 1, 1)
        dx, dy = (direction[:, :2] / sideways).split(1, 1)
        met = _sampled(self.height * self.cover, x + steps * dx, y + steps * dy)
        horizon = ((met - self.height - 0.01) / steps).amax(1, keepdim=True).atan()
        return torch.sigmoid((torch.atan2(direction[:, 2:], sideways) - horizon) / softness)

    def shine(self, direction: Tensor, sharpness: Tensor) -> Tensor:
        halfway = functional.normalize(direction + _channels(direction, 0, 0, 1))
        return torch.exp((self.facing(halfway) - 1).mul(sharpness).clamp(min=-20))

    def cast_shadow(self, sun: Tensor) -> Tensor:
        """The share of the sun that a random occluder blocks, as it falls over the head."""
        like = self.height
        x, y = degrade.coordinates(like)
        above = like - _mean(like, self.face)
        lean = sun[:, :2] / sun[:, 2:].clamp(min=0.55)
        inside = _sampled(outlines(like), x - above * lean[:, :1], y - above * lean[:, 1:])
        # A shadow that misses the face teaches nothing, and one that covers it cannot be told.
        size = like.shape[-1]
        on_face = inside[..., size // 5 : -size // 6 : 3, size * 3 // 10 : -size * 3 // 10 : 3]
        ranked = on_face.flatten(1).sort().values[..., None, None]
        least = (uniform(like, 0, 1) ** 2 * 0.7 + 0.04) * ranked.shape[1]
        inside = inside - ranked[:, ranked.shape[1] // 10, None].clamp(min=0)
        inside = inside - ranked.flip(1).gather(1, least.long()).clamp(max=0)
        penumbra = 10 ** uniform(like, -2.5, -1.55) * torch.exp(0.35 * noise_field(like, 3))
        penumbra = penumbra * (1 + uniform(like, 0, 3) * chance(like, 0.2))
        return torch.sigmoid((inside / penumbra).clamp(-20, 20))


def _skylight(sitter: _Sitter, in_studio: Tensor) -> Tensor:
    """What the head sends back of the sky and the ground, which hollows see less of."""
    like = sitter.height
    towards = functional.normalize(_scatter(like, 0.6, 0.45, 0.2) + _channels(like, 0, -0.6, 0.6))
    open_sky = sitter.open_to(towards, 0.3) * (0.55 + 0.45 * sitter.facing(towards)) ** 2
    ground = functional.normalize(_scatter(like, 0.7, 0.4, 0.2) + _channels(like, 0, 0.4, 0.6))
    bounced = (0.6 + 0.4 * sitter.facing(ground)) * 10 ** uniform(like, -0.9, 0.1)
    light = open_sky * _tint(like, 0, 0.7) + bounced * _tint(like, -0.3, 0.25)
    hollow = ((blurred(like, 6) - like) / 6 + (blurred(like, 16) - like) / 16) * _HALF_SIDE_MM
    hidden = hollow.clamp(0, 1.5) * uniform(like, 0.1, 0.9) - sitter.relief * uniform(like, 0, 0.8)
    # Light that reaches a hollow has often met skin on its way, and is redder for it.
    light = light * torch.exp(0.1 * noise_field(like, 5) - hidden * _channels(like, 0.8, 1.05, 1.1))
    light = light / _mean(light.mean(1, keepdim=True), sitter.face).clamp(min=0.02)
    light = light.lerp(_tint(like, -0.2, 0.5), in_studio.maximum(chance(like, 0.12)))
    light = light * torch.exp(_scatter(like, 0.1, 0.06, 0.1))
    grazing = (1 - sitter.normals[:, 2:]) ** 2 + sitter.shine(towards, uniform(like, 4, 20))
    sheen = (0.2 + grazing) * uniform(like, 0, 0.06) * sitter.skin
    return light * (sitter.colour + sheen)


def _lights(sitter: _Sitter) -> tuple[Tensor, Tensor]:
    """The linear light from the head, without and with a cast shadow."""
    like = sitter.height
    in_studio = chance(like, _IN_STUDIO)
    # People mostly face the sun when a shadow falls on them, but some have it at their side.
    aside = _scatter(like, 0.4, 0.25, 0.1) * (1 + 1.5 * chance(like, 0.3))
    ahead = _mean(sitter.normals, sitter.face) * uniform(like, 0, 2) * _channels(like, 1, 1, 0)
    off_axis = (aside + ahead + _channels(like, 0, -0.3, 0)) * (1 - 0.7 * in_studio)
    sun = functional.normalize(off_axis + _channels(like, 0, 0, 1))
    reached = sitter.open_to(sun, 10 ** uniform(like, -1.6, -0.9))
    direct = sitter.facing(sun).clamp(min=1e-4) ** uniform(like, 0.55, 1.15) * reached
    # The sun reaches into creases that the studio's soft light left dark.
    direct = (direct * torch.exp(sitter.relief * uniform(like, -0.35, 0.1))).lerp(
        torch.ones_like(like), in_studio * uniform(like, 0.6, 1.4).clamp(max=1)
    )
    pores = torch.exp(sitter.relief + torch.randn_like(like) * uniform(like, 0, 0.3))
    gloss = sitter.shine(sun, uniform(like, 25, 120)) * uniform(like, 0, 0.4) ** 2
    gloss = gloss + sitter.shine(sun, uniform(like, 4, 20)) * uniform(like, 0, 0.25) ** 2
    gloss = gloss * pores * (0.3 + 0.7 * sitter.skin)

    blocked = sitter.cast_shadow(sun) * chance(like, _WITH_SHADOW)
    sky_share = 10 ** (uniform(like, -1.25, -0.35) - uniform(like, 0, 1) * chance(like, 0.2))
    sky_share = sky_share * (1 + uniform(like, 0, 3) * chance(like, 0.1))
    sky = _skylight(sitter, in_studio) * sky_share
    # Red light travels farthest under the skin, which gives a shadow's edge its warm fringe.
    under_skin = _channels(like, 1, 0.4, 0.25) * uniform(like, 0.1, 0.8) * sitter.skin
    glow = _channels(like, 1, 0.5, 0.35) * uniform(like, 0, 0.07)

    def sunlight(arriving: Tensor) -> Tensor:
        spread = arriving.lerp(blurred(arriving, 3), under_skin) + glow * blurred(arriving, 14)
        return sitter.colour * spread + gloss * arriving

    # An occluder near the face hides some of the sky as well.
    hidden = blurred(blocked, 25) * uniform(like, 0, 0.5) * chance(like, 0.6)
    return sky + sunlight(direct), sky * (1 - hidden) + sunlight(direct * (1 - blocked))


def _developed(sitter: _Sitter, lights: tuple[Tensor, Tensor], scenery: Tensor) -> list[Tensor]:
    """Each light through one random camera, which exposes for the clear face."""
    like = sitter.cover
    dim = chance(like, 0.07)
    red = lights[0][:, :1]
    metered = _mean(red, sitter.face * sitter.skin * red) + 1e-4
    # A camera brightens dark skin only part of the way.
    skin_level = _mean(sitter.colour[:, :1], sitter.face * sitter.skin) / 0.5
    exposure = 10 ** (uniform(like, -0.58, -0.04) + dim * uniform(like, -1.3, -0.3)) / metered
    exposure = exposure * skin_level ** uniform(like, 0.3, 0.9) * _tint(like, -0.22, 0.15)
    low_sun = _tint(like, -0.45, 0) ** chance(like, 0.3)
    exposure = exposure * low_sun / low_sun[:, :1]
    shoulder = uniform(like, 0, 1.6).clamp(max=1) * chance(like, 0.8)
    by_colour = uniform(like, -0.3, 1.6).clamp(0, 1)
    contrast = torch.exp(uniform(like, -0.12, 0.2)) / _GAMMA
    curve = uniform(like, -0.1, 0.6) * chance(like, 0.7) * (1 - dim)
    floor = uniform(like, -0.04, 0.04) * (1 - dim)
    saturation = uniform(like, 0.8, 1.4) * (1 - chance(like, 0.05))
    sharpening = uniform(like, -0.4, 0.9) * chance(like, 0.7)
    behind = degrade.backgrounds(lights[0], scenery) * (1 - 0.7 * dim)
    behind = behind.lerp(uniform(like, 0.75, 1).expand_as(behind), chance(like, 0.12) * (1 - dim))

    def developed(light: Tensor) -> Tensor:
        light = light * exposure
        # Phones roll their highlights off, so sunlit skin is flatter and paler than shaded skin.
        level = light.mean(1, keepdim=True).lerp(light, by_colour)
        light = light * (1 + shoulder * (1.45 / (1 + (1.35 * level) ** 2).sqrt() - 1))
        coded = light.clamp(1e-6, 1) ** contrast
        coded = coded.lerp(coded * coded * (3 - 2 * coded), curve)
        coded = behind.lerp(coded + floor * (1 - coded), like)
        grey = coded.mean(1, keepdim=True)
        detail = sharpening * (grey - blurred(grey, 2))
        return (grey + detail + saturation * blurred(coded - grey, 1)).clamp(0, 1)

    return [developed(each) for each in lights]


def pairs(pool: Pool, count: int, size: int) -> Pairs:
    """Draw from a pool of `ReliefStudio` portraits."""
    batch = pool.draw(count)
    like = batch.alpha
    turn, zoom = torch.randn_like(like[:, :, :1, :1]) * 0.05, torch.exp(uniform(like, -0.14, 0.08))
    shift = uniform(like, -0.06, 0.06), uniform(like, -0.1, 0.06)
    wide = zoom * torch.exp(uniform(like, -0.07, 0.07))
    windows = torch.cat([wide, -turn, shift[0], turn, zoom, shift[1]], 1).view(-1, 2, 3)
    sitter = _Sitter.of(batch.seen_through(windows * (2 * _HALF_SIDE_MM / SIDE_MM), size))
    frame = degrade.frame_mask(sitter.cover, 0.25)
    clear, shadowed = (x * frame for x in _developed(sitter, _lights(sitter), pool.scenery))
    weights = (0.04 + 0.1 * sitter.cover + sitter.face) * frame
    seen = (_sensed(shadowed) * frame).contiguous(memory_format=torch.channels_last)
    return Pairs(seen, shadowed, clear, weights)


def _sensed(images: Tensor) -> Tensor:
    """Slight noise on all, and a small and noisy sensor for a sixth."""
    size = images.shape[-1]
    poor, good = images.tensor_split([math.ceil(len(images) / 6)])
    poor = resize(poor, size * random.randint(4, 13) // 16, "bilinear")
    poor = poor + torch.randn_like(poor) * 10 ** uniform(poor, -2.6, -1.5)
    good = good + torch.randn_like(good[:, :1]) * uniform(good, 0, 0.008)
    good = good + noise_field(good, size // 3, 3) * uniform(good, 0, 0.005)
    return (torch.cat([resize(poor.clamp(0, 1), size), good]).clamp(0, 1) * 255).round() / 255
