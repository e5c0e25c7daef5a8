"""Synthetic pairs of one portrait in sun and sky light, with and without a cast shadow."""

import math
import random as plain_random
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from relit.arrays import Array, unit
from relit.io.colour import to_integers, to_unit_range
from relit.lighting.poor_camera import smooth_noise
from relit.networks.shadows import REACH
from relit.shape.face import Face
from relit.shape.grid import fill_gaps
from relit.shape.landmarks import Landmarks, View, fit_view
from relit.shape.pose import FACE_WINDOW_MM
from relit.shape.surface import MESH_SIZE
from relit.shape.template import face_mask, layout
from relit.training import degrade
from relit.training.degrade import chance, noise_field, resize, uniform
from relit.training.pool import Pool
from relit.training.portraits import SIDE_MM, SIZE, Portrait, Studio, random_pose
from relit.training.real_faces import RealFaces

_GAMMA = 2.2
_NOSE_TIP = 30


@dataclass(frozen=True, eq=False)
class SunStudio(Studio):
    """Portraits whose `lit` is the sun's share of the light, and whose `even` is the sky's."""

    def portrait(self, random: Generator, *, photo_share: float) -> Portrait:
        if random.random() < photo_share:
            texture = self.real.textures[random.integers(len(self.real.textures))]
            middle = slice(len(texture) * 3 // 8, len(texture) * 5 // 8, 4)
            tone = np.median(texture[middle, middle], (0, 1)) / 255
            return _in_sun(self.photograph(random), tone, random)
        most_yaw, most_pitch = (100, 50) if random.random() < 0.4 else (35, 25)
        pose = random_pose(random, most_yaw=most_yaw, most_pitch=most_pitch)
        return self.render(self.character(random), pose, random, bare=False)


def mostly_level(real: RealFaces) -> RealFaces:
    """Thin out the photos that look up or down, which are many and show only a few people."""
    level = np.array([abs(_view(marks).pose.to_camera[1]) < 0.2 for marks in real.landmarks])
    kept = level | (np.arange(len(level)) % 5 == 0)
    return replace(
        real, photos=real.photos[kept], landmarks=real.landmarks[kept], owners=real.owners[kept]
    )


def _view(landmarks: Array) -> View:
    return fit_view(Landmarks("dense", landmarks, np.ones(len(landmarks))), layout("dense").mean)


def _in_sun(photo: Portrait, tone: Array, random: Generator) -> Portrait:
    """Cut a studio photo out, move its skin towards a tone, and shade it as the sun would."""
    view, surface = _view(photo.landmarks), Face.average().surface
    sun = unit(random.normal(size=3) * [0.8, 0.4, 0.25] + [0, 0.4, 0.8])
    bumps = np.dstack([smooth_noise(random, 14, MESH_SIZE) for _ in range(3)])
    normals = unit(surface.normals(MESH_SIZE) + 0.05 * (bumps + bumps[:, ::-1] * [-1, 1, 1]))
    reached = surface.reached_by(sun, MESH_SIZE)
    diffuse = np.maximum(normals @ sun, 0) ** random.uniform(0.5, 1) * reached
    gloss = np.maximum(normals @ unit(sun + view.pose.to_camera), 0) ** random.uniform(15, 60)
    lamp = unit(view.pose.to_camera + np.array([0, random.uniform(0, 0.4), 0]))
    sheen = np.maximum(normals @ lamp, 0) ** random.uniform(25, 120)
    raster = surface.draw(view, (SIZE, SIZE))
    drawn = raster.interpolate(np.dstack([diffuse, gloss * reached, sheen, face_mask(MESH_SIZE)]))
    on_face = drawn[..., 3] * raster.covered
    light = fill_gaps(drawn[..., :3], on_face)
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.6, 2))
    light = light / max(float(np.quantile(light[::4, ::4, 0], 0.95)), 0.3)

    _, saturation, value = cv2.split(cv2.cvtColor(photo.even, cv2.COLOR_RGB2HSV))
    backdrop: Array = ((saturation < 28) & (value > 125)).astype(np.float32)
    backdrop = cv2.morphologyEx(backdrop, cv2.MORPH_OPEN, np.ones((11, 11)))  # glints are skin
    cover = np.maximum(
        1 - cv2.dilate(backdrop, np.ones((3, 3))), cv2.erode(on_face, np.ones((7, 7)))
    )
    cover = cv2.GaussianBlur(cover, (0, 0), 0.8)[..., None]
    darkness = random.uniform(0.4, 0.9) if random.random() < 0.3 else 1
    own_tone = np.median(photo.even[::4, ::4][on_face[::4, ::4] > 0.5], 0) / 255
    change = np.clip(tone / (own_tone + 0.01), 0.5, 1.5) ** random.uniform(0.2, 1)
    even = to_unit_range(photo.even) * np.float32(change * darkness ** np.array([0.85, 1.05, 1.2]))
    if darkness < 1:
        # Dark skin shines as brightly as any, which must not pass for a gap in a shadow.
        shine = light[..., 2:] * on_face[..., None] * random.uniform(0, 0.2)
        even = (even**_GAMMA + np.maximum(shine, 0)) ** (1 / _GAMMA)
    lit = even
    if random.random() < 0.7:
        sunlit = even**_GAMMA * light[..., :1] + light[..., 1:2] * random.uniform(0, 0.12)
        lit = np.maximum(sunlit, 0) ** (1 / _GAMMA)
    alpha = to_integers(cover[..., 0] * to_unit_range(photo.alpha))
    return replace(photo, lit=to_integers(lit * cover), even=to_integers(even * cover), alpha=alpha)


def _outline(x: Tensor, y: Tensor) -> Tensor:
    """About the distance inside a random occluder's shadow: a wall, box, pole, hand or leaves."""
    angle = uniform(x, 0, 2 * math.pi)
    x, y = x + uniform(x, -0.5, 0.5), y + uniform(x, -0.5, 0.5)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    wall = along + uniform(x, -0.8, 0.8) * chance(x, 0.5) * across**2
    box = torch.minimum(
        uniform(x, 0.06, 0.6) - across.abs(), along + 0.3 + 3 * chance(x, 0.5) * uniform(x, 0, 1)
    )
    pitch = uniform(x, 7, 32)
    fanned = across / (1 + uniform(x, -0.4, 0) * along).clamp(min=0.3)
    slats = (torch.cos(fanned * pitch) + uniform(x, -0.5, 0.7)) / pitch
    hand = torch.maximum(torch.minimum(slats, uniform(x, 0.2, 1.6) - along), -along - 0.2)
    blobs = (noise_field(x, 5) + uniform(x, -0.6, 0.7)) / 4
    leaves = (noise_field(x, 12) + 2 * blobs + uniform(x, -0.4, 0.9)) / 9
    kind = uniform(x, 0, 1)
    shape = wall
    for start, other in ((0.25, box), (0.45, hand), (0.62, blobs), (0.8, leaves)):
        shape = torch.where(kind > start, other, shape)
    rough = noise_field(x, 8) * 0.08 + noise_field(x, 20) * uniform(x, 0, 0.04)
    return shape + rough * uniform(x, 0, 1) * chance(x, 0.6)


def cast_shadow(like: Tensor, nose: Tensor) -> Tensor:
    """The (B, 3, H, W) share of the sun that is blocked, bent over a face with this nose tip."""
    x, y = degrade.coordinates(like)
    from_nose = ((x - nose[:, :1]) / 0.12) ** 2 + ((y - nose[:, 1:] + 0.05) / 0.2) ** 2
    height = 0.18 * torch.exp(-from_nose.clamp(max=20)) - 0.5 * x**2 - 0.15 * y**2
    inside = _outline(x + height * uniform(like, -0.8, 0.8), y + height * uniform(like, -0.9, 0.2))
    # A shadow that misses the face teaches nothing, and one that covers it cannot be told.
    size = like.shape[-1]
    on_face = inside[..., size // 4 : -size // 6 : 3, size * 3 // 10 : -size * 3 // 10 : 3]
    ranked = on_face.flatten(1).sort().values[..., None, None]
    tenth = ranked.shape[1] // 10
    inside = inside - ranked[:, tenth, None].clamp(min=0) - ranked[:, -tenth, None].clamp(max=0)
    penumbra = 10 ** uniform(like, -2.3, -1.15) * torch.exp(0.35 * noise_field(like, 3))
    blocked = torch.sigmoid((inside / penumbra).clamp(-20, 20))
    # Red light travels farthest under the skin, which gives the edge its warm fringe.
    scattered = resize(resize(blocked, 24, "bilinear"), size, "bilinear")
    share = like.new_tensor([1, 0.35, 0.2]).view(1, 3, 1, 1) * uniform(like, 0, 0.6)
    return blocked + share * (scattered - blocked)


@dataclass(frozen=True)
class Pairs:
    """(B, 3, H, W) sRGB: `seen` is `shadowed` through a camera, and `clear` has no cast shadow.
    `weights` (B, 1, H, W) is highest on the face."""

    seen: Tensor
    shadowed: Tensor
    clear: Tensor
    weights: Tensor


def pairs(pool: Pool, count: int, size: int) -> Pairs:
    batch = pool.draw(count)
    like = batch.alpha
    turn, zoom = torch.randn_like(like[:, :, :1, :1]) * 0.05, torch.exp(uniform(like, -0.14, 0.08))
    shift = uniform(like, -0.06, 0.06), uniform(like, -0.14, 0.06)
    windows = torch.cat([zoom, -turn, shift[0], turn, zoom, shift[1]], 1).view(-1, 2, 3)
    batch = batch.seen_through(windows * (FACE_WINDOW_MM * REACH / SIDE_MM), size)
    like, marks = batch.alpha, batch.landmarks[..., None, None]

    blue = like.new_tensor([-1, 0, 1]).view(1, 3, 1, 1)
    sky_share = 10 ** (uniform(like, -1.15, -0.25) - 0.6 * chance(like, 0.12))
    tint = torch.exp(blue * uniform(like, -0.2, 0.55) + uniform(like, -0.07, 0.07, 3))
    x, y = degrade.coordinates(like)
    slant = x * uniform(like, -0.6, 0.6) + y * uniform(like, -0.6, 0.4)
    sky = batch.even**_GAMMA * (sky_share * tint) * torch.exp(slant + 0.12 * noise_field(like, 5))
    sun = batch.lit**_GAMMA * (1 - sky_share * tint).clamp(min=0.1)
    has_shadow = chance(like, 0.76)
    blocked = cast_shadow(like, marks[:, _NOSE_TIP]) * has_shadow
    # An occluder near the face hides some of the sky as well.
    nearby = resize(resize(blocked[:, 1:2], 8, "bilinear"), size, "bilinear")
    lights = sky + sun, sky * (1 - nearby * uniform(like, 0, 0.35)) + sun * (1 - blocked)

    dark = chance(like, 0.12)
    exposure = 10 ** (uniform(like, -0.25, 0.42) + dark * uniform(like, -1.3, -0.3))
    balance = torch.exp(blue * uniform(like, -0.2, 0.2) + uniform(like, -0.07, 0.07, 3))
    contrast = torch.exp(uniform(like, -0.15, 0.25)) / _GAMMA
    curve, floor = uniform(like, -0.1, 0.7) * chance(like, 0.7), uniform(like, -0.03, 0.04)
    saturation = uniform(like, 0.7, 1.35) * (1 - chance(like, 0.07))
    behind = degrade.backgrounds(batch.lit, pool.scenery) * (1 - like) * (1 - 0.7 * dark)
    frame = degrade.frame_mask(like, 0.35)

    def developed(light: Tensor) -> Tensor:
        coded = ((light * (exposure * balance)).clamp(1e-6, 1)) ** contrast
        coded = coded.lerp(coded * coded * (3 - 2 * coded), curve * (1 - dark))
        coded = coded.mean(1, keepdim=True).lerp(coded, saturation)
        return (coded + floor * (1 - dark) * (1 - coded) + behind).clamp(0, 1) * frame

    clear, shadowed = map(developed, lights)
    middle = marks[:, 17:68].mean(1)
    spread = (x - 0.6 * middle[:, :1]) ** 2 / 0.42 + (y - middle[:, 1:] + 0.1) ** 2 / 0.62
    weights = (0.08 + like * torch.exp(-(spread**2).clamp(max=20))) * frame
    seen = (_sensed(shadowed) * frame).contiguous(memory_format=torch.channels_last)
    return Pairs(seen, shadowed, clear, weights)


def _sensed(images: Tensor) -> Tensor:
    """Slight noise on all, and a small and noisy sensor for a quarter."""
    poor, good = images.tensor_split([len(images) // 4])
    poor = resize(poor, plain_random.randint(32, 72), "bilinear")
    poor = poor + torch.randn_like(poor) * 10 ** uniform(poor, -2.6, -1.5)
    good = good + torch.randn_like(good[:, :1]) * uniform(good, 0, 0.008)
    return torch.cat([resize(poor.clamp(0, 1), images.shape[-1]), good]).clamp(0, 1)
