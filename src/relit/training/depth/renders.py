"""Examples drawn from synthetic heads."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.random import Generator

from relit.arrays import Array
from relit.io.colour import to_unit_range
from relit.lighting.poor_camera import smooth_noise
from relit.shape.frontal import frontal_photo
from relit.shape.grid import grid_normals, resample, sample_uv
from relit.shape.landmarks import Landmarks, fit_view
from relit.shape.pose import Pose
from relit.shape.range import placed, placement, relief_of, z_buffer
from relit.shape.template import layout, template
from relit.training.depth.examples import Examples
from relit.training.heads import Heads
from relit.training.portraits import SIZE, Portrait, Studio, random_pose

PHOTOS_A_HEAD = 2
_TEXTURES_IN_USE = 16
_TIGHT_SHARE = 0.25
_KEPT_SIZE = 98


def head_range(heads: Heads, identity: Array) -> Array:
    """The range image of a head at rest."""
    transform = placement(layout("dense").of(identity))
    return z_buffer(placed(heads.vertices(identity), transform), heads.triangles)


def against_backdrop(portrait: Portrait, random: Generator) -> Array:
    backdrop = random.random() + random.uniform(-0.1, 0.1, 3) if random.random() < 0.7 else 0
    backdrop = np.float32(backdrop) * (1 + 0.2 * smooth_noise(random, 8, SIZE))[..., None]
    uncovered = 1 - to_unit_range(portrait.alpha)[..., None]
    return np.clip(to_unit_range(portrait.lit) + uncovered * backdrop, 0, 1)


def landmark_errors(pose: Pose) -> Array:
    """The (N,) millimetres by which a fit doubts each dense landmark."""
    return 3 + 6 * (1 - np.clip(_landmark_normals() @ pose.to_camera, 0, 1)) ** 2


def draw_examples(studio: Studio, heads: int, *, seed: int) -> Examples:
    """Full renders, which share no code with the morphs. Each head is a person."""
    random = np.random.default_rng(seed)
    looks = [studio.character(random) for _ in range(_TEXTURES_IN_USE)]

    def sitting(person: int) -> tuple[int, Array, list[Array]]:
        looks[person % len(looks)] = fresh = studio.character(random)
        photos = []
        # A head wears another texture in each photo, so that only its shape tells who it is.
        for index in random.choice(len(looks), PHOTOS_A_HEAD, replace=False):
            pose = random_pose(random, most_yaw=45, most_pitch=25)
            who = replace(looks[index], identity=fresh.identity)
            photos.append(_as_found(studio.render(who, pose, random, bare=False), pose, random))
        return person, relief_of(head_range(studio.heads, fresh.identity)), photos

    return Examples.of(map(sitting, range(heads)), _KEPT_SIZE)


def _as_found(portrait: Portrait, pose: Pose, random: Generator) -> Array:
    """Frontalise with the errors that found landmarks have, and sometimes a tight photo's edge."""
    sigma = pose.scale * landmark_errors(pose)
    noise = random.normal(size=(len(sigma), 2)) * sigma[:, None] * random.uniform(0.2, 1.2)
    landmarks = Landmarks("dense", portrait.landmarks + noise, sigma)
    view = fit_view(landmarks, layout("dense").mean, steps=2)
    pixels = against_backdrop(portrait, random)
    if random.random() < _TIGHT_SHARE:
        reach = random.uniform([52, 60, 52, 58], [80, 90, 80, 90]) * pose.scale * [-1, -1, 1, 1]
        left, top, right, bottom = np.int32(np.tile(portrait.landmarks[29], 2) + reach).clip(0)
        pixels, shift = pixels[top:bottom, left:right], np.array([[1, 0, -left], [0, 1, -top]])
        landmarks, view = landmarks.transformed(shift), view.transformed(shift)
    return frontal_photo(pixels, landmarks, view)


@cache
def _landmark_normals() -> Array:
    return sample_uv(grid_normals(resample(template().mean, 16)), layout("dense").uv)
