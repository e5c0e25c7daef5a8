"""Synthetic clips: pictures that are held up and turned, and rendered heads that turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from relit.arrays import Array, unit
from relit.geometry.window import Window, crop
from relit.io.colour import to_integers
from relit.lighting.poor_camera import smooth_noise
from relit.matching.engine.probe import acquire
from relit.shape.grid import grid_normals, grid_triangles, grid_uv, sample_uv
from relit.shape.pose import FACE_WINDOW_MM, FACING_CAMERA, Pose, rotation_from
from relit.shape.raster import rasterise

SHEETS = ("flat", "screen", "bent", "folded")
_GRID, _TEXELS, _REACH = 48, 384, 1.5


def picture_of(photo: object) -> Array:
    """The upright square about a photo's face, as it would be printed."""
    probe = acquire(photo)
    face = probe.found.window
    return crop(probe.photo.pixels, Window(face.x, face.y, face.side * _REACH, face.angle), _TEXELS)


@dataclass(frozen=True)
class Stage:
    """A camera, a light, and a path that something turns along, all drawn at random."""

    poses: list[Pose]
    side: int
    lamp: Array
    backdrop: Array
    noise: float
    quality: int

    @classmethod
    def draw(cls, random: Generator, turn: float, frames: int, size: float = 1.0) -> Stage:
        """A turn by `turn` degrees of something that is `size` times as large as a face."""
        side = int(np.exp(random.uniform(np.log(130), np.log(440))))
        scale = side / (1.7 * FACE_WINDOW_MM * size)
        nearness = 1 / (np.exp(random.uniform(np.log(280), np.log(1500))) * max(size, 0.6))
        slant = random.normal(0, 0.2) + np.pi / 2 * (random.random() < 0.15)
        axis = np.array([np.sin(slant), np.cos(slant), 0]) * random.choice([-1, 1])
        start = -random.uniform(max(turn - 55, 0), min(turn, 55))
        rest = rotation_from(random.normal(0, 0.08, 3))
        poses = []
        for degrees in np.linspace(start, start + turn, frames):
            turned = rotation_from(axis * np.radians(degrees) + random.normal(0, 0.012, 3))
            centre = side / 2 + random.normal(0, 0.008 * side, 2)
            poses.append(Pose(FACING_CAMERA @ turned @ rest, scale, centre, nearness))
        lamp = unit(np.array([*random.normal(0, 0.6, 2), -1]))
        backdrop = 0.4 + 0.12 * smooth_noise(random, 6, side)[..., None]
        noise = float(np.exp(random.uniform(np.log(0.003), np.log(0.025))))
        return cls(poses, side, lamp, backdrop, noise, int(random.integers(55, 95)))

    def film(
        self, random: Generator, pose: Pose, mesh: tuple[Array, ...], texture: Array, shaded: float
    ) -> Array:
        """One frame of vertices, triangles, UV and normals. `shaded` is the lamp's share."""
        vertices, triangles, uv, normals = mesh
        large = pose.transformed(np.array([[2, 0, 0.5], [0, 2, 0.5]]))
        raster = rasterise(large.project(vertices), triangles, (2 * self.side,) * 2)
        lit = 1 - shaded + shaded * 1.2 * np.clip(normals @ (self.lamp @ pose.rotation), 0, 1)
        layers = raster.interpolate(np.concatenate([uv, lit[..., None] ** 0.45], -1))
        drawn = sample_uv(texture, layers[..., :2]) * layers[..., 2:]
        drawn = np.dstack([drawn, raster.covered]).astype(np.float32)
        drawn = cv2.resize(drawn, (self.side,) * 2, interpolation=cv2.INTER_AREA)
        image = drawn[..., :3] + (1 - drawn[..., 3:]) * self.backdrop
        image = to_integers(image + random.standard_normal(image.shape, "f") * self.noise)
        coded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, self.quality))[1]
        return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))


def held_up(pictures: list[Array], kind: str, random: Generator) -> Iterator[Array]:
    """A sheet of a kind in `SHEETS`, turning. With two pictures it changes from one to the other,
    at a stroke or by fading."""
    size = float(np.exp(random.uniform(np.log(0.3), np.log(1.5))))
    stage = Stage.draw(random, random.uniform(40, 100), 14, size)
    vertices = _sheet(kind, random) * np.float32(size)
    mesh = vertices, grid_triangles(_GRID), grid_uv(_GRID), grid_normals(vertices)
    fading = random.choice([0.01, 6])
    for index, pose in enumerate(stage.poses):
        share = np.clip((index - 6.5) / fading + 0.5, 0, 1)
        picture = np.float32((1 - share) * pictures[0] + share * pictures[-1])
        if kind == "screen":
            rows = np.sin(np.arange(_TEXELS) * random.uniform(0.2, 1.2))[:, None, None]
            glare = 0.1 * np.maximum(smooth_noise(random, 3, _TEXELS), 0)[..., None]
            picture = np.float32(picture * (1 + 0.03 * rows) + glare)
        yield stage.film(random, pose, mesh, picture, 0 if kind == "screen" else 0.5)


def degraded(frames: Iterator[Array], random: Generator) -> Iterator[Array]:
    """Blur and noise, which hide the evidence that something is flat."""
    blur, noise = random.uniform(0.3, 2.5), random.uniform(3, 16)
    for frame in frames:
        soft = cv2.GaussianBlur(frame, (0, 0), blur)
        yield np.uint8(np.clip(soft + noise * random.standard_normal(soft.shape, "f"), 0, 255))


def _sheet(kind: str, random: Generator) -> Array:
    """(n, n, 3) millimetres. Most bends and folds run down the nose, as an attacker's would."""
    flat = (grid_uv(_GRID) - 0.5) * [1, -1] * _REACH * FACE_WINDOW_MM
    slant = random.normal(0, 0.06) if random.random() < 0.7 else random.uniform(0, np.pi)
    direction = np.array([np.cos(slant), np.sin(slant)])
    across = flat @ direction - random.normal(0, 6)
    sign = 1 if random.random() < 0.85 else -1
    if kind == "bent":
        radius = np.exp(random.uniform(np.log(70), np.log(400)))
        moved, depth = radius * np.sin(across / radius), radius * (np.cos(across / radius) - 1)
    else:
        slope = np.radians(random.uniform(10, 45)) * (kind == "folded")
        moved, depth = across * np.cos(slope), -np.abs(across) * np.sin(slope)
    return np.float32(np.dstack([flat + (moved - across)[..., None] * direction, sign * depth]))
