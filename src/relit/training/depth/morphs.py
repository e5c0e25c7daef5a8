"""Endless examples, morphed from one frontal drawing of the mean head.

A render takes 25 ms, and the networks learn a few thousand by heart. To first order, though, an
identity only moves the mean head's pixels and tilts their normals, which a batch does in a few
tensor operations. Morphs have no hair, glasses or shadows of their own, so renders stay mixed in.
"""

from collections.abc import Iterator
from itertools import chain

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from relit.arrays import Array, unit
from relit.io.colour import to_unit_range
from relit.shape.frontal import frontal_photo, smooth_normals
from relit.shape.grid import fill_gaps, resample, sample_uv
from relit.shape.landmarks import Landmarks, View
from relit.shape.pose import Pose
from relit.shape.range import FRAME, SIDE_MM, SIZE, frame_mask, mean_range, placed, placement
from relit.shape.raster import light_reaches, rasterise, vertex_normals
from relit.shape.template import EXPRESSIONS, layout, template
from relit.training import degrade
from relit.training.depth.batches import Batch, Feed
from relit.training.depth.examples import Examples
from relit.training.depth.renders import landmark_errors
from relit.training.portraits import SIZE as PORTRAIT_SIZE
from relit.training.portraits import Studio, random_pose
from relit.training.real_faces import HEAD_MARGIN
from relit.training.unwrap import uv_of

_POSES, _LIGHTS, _SKINS = 200, 300, 1500
_RENDER_SHARE = 1 / 4
# A fit to landmarks moves a face by three turns, a scale, three shifts, the camera's nearness and
# each expression. These are its prior on each, and the error that it leaves.
_FIT_PRIOR = np.array([9, 9, 9, 9, 99, 99, 99, 7e-4, 0.4, 0.1, 0.15, 0.2, 0.2, 0.2, 0.1, 0.2])
_FIT_ERROR = np.array([0.015, 0.015, 0.007, 0.006, 0.4, 0.4, 0.4, 4e-4, *_FIT_PRIOR[8:] / 4])


class MorphingFeed(Feed):
    """Renders, mixed with morphs of `people` more made-up people."""

    def __init__(
        self, examples: Examples, size: int, device: torch.device, *, studio: Studio, people: int
    ) -> None:
        super().__init__(examples, size, device)
        self._first_morph, self.person_count = self.person_count, self.person_count + people
        self._size, self._device, self._heads = size, device, studio.heads
        self._raster = rasterise(
            FRAME.project(studio.heads.mean), studio.heads.triangles, (SIZE, SIZE)
        )
        random = np.random.default_rng(0)
        torch.manual_seed(0)
        count = template().identity.shape[2]
        spread = random.uniform(0.7, 1.15, (people, 1))
        self.identities = self._stored(random.normal(size=(people, count)) * spread)
        self._keep_shape(count)
        self._keep_skins(studio)
        self._keep_views(random)

    def in_order(self, most: int) -> Iterator[Batch]:
        """A render of each rendered person, then morphs of the others."""
        others = torch.arange(len(self.identities), device=self._device)
        others = others[: max(most - self._first_morph, 0)].split(100)
        morphs = (self._morph(each) for each in others if len(each))
        return chain(super().in_order(min(most, self._first_morph)), morphs)

    def _random(self, count: int) -> Batch:
        renders = super()._random(int(count * _RENDER_SHARE))
        morphs = self._morph(self._pick(self.identities, count - len(renders.people)))
        order = torch.randperm(count, device=self._device)
        pairs = zip(vars(renders).values(), vars(morphs).values(), strict=True)
        return Batch(*(torch.cat(pair)[order] for pair in pairs))

    def _morph(self, people: Tensor) -> Batch:
        count, size, identity = len(people), self._size, self.identities[people]
        pose, skin = self._pick(self._cameras, count), self._pick(self._skins, count)
        camera = self._cameras[pose]

        def field(weights: Tensor, modes: Tensor) -> Tensor:
            return (weights @ modes.flatten(1)).view(count, 3, size, size)

        moves = field(identity, self._moves)
        tilts = field(torch.cat([identity, self._expressions[skin]], 1), self._tilts)
        normals = self._normals + tilts
        normals = normals * (normals.square().sum(1, keepdim=True) + 1e-6).rsqrt()
        lit = self._lit(self._skins[skin], normals, camera)
        lit = (degrade.uniform(lit, 0, 1) * degrade.chance(lit, 0.7)).lerp(lit, self._cover)

        # A point off the mean face lands where the camera's ray through it meets that face.
        absorbed = (self._absorbed[pose] @ identity[..., None])[..., 0]
        misfit = (
            torch.randn_like(absorbed) - absorbed * degrade.uniform(absorbed, 0.7, 1)[..., 0, 0]
        )
        seen = moves + field(misfit, self._misfits)
        along = (seen * self._smooth).sum(1, keepdim=True) / _dot(self._smooth, camera).clamp(
            min=0.3
        )
        photos = self._moved(lit, seen[:, :2] - along * camera[:, :2, None, None])
        facing = self._facings[pose] * degrade.frame_mask(photos, 0.25)
        heights = self._moved(self._heights + moves[:, 2:], moves[:, :2])
        mask = self._mask.expand_as(heights)
        photos = torch.cat([photos * (facing > 0), facing], 1)
        return Batch(photos, (heights - self._mean) * mask, mask, people + self._first_morph)

    def _lit(self, skin: Tensor, normals: Tensor, camera: Tensor) -> Tensor:
        """The lights of `Studio.render`, with the mean head's cast shadows."""
        facing, gloss = _dot(normals, camera), torch.zeros_like(normals[:, :1])
        shading = 10 ** degrade.uniform(skin, -2.2, -0.2)
        for strength in (degrade.uniform(skin, 0.7, 1.3), degrade.chance(skin, 0.33) * 0.7):
            light = self._pick(self._directions, len(skin))
            direction, reached = self._directions[light], self._reached[light] * strength
            cosine = _dot(normals, direction).clamp(min=0)
            mirrored = 2 * cosine * facing - (direction * camera).sum(1).view(-1, 1, 1, 1)
            lobe = torch.exp((mirrored.clamp(max=1) - 1) * degrade.uniform(skin, 6, 30))
            shading = shading + cosine * reached
            gloss = gloss + lobe * reached * degrade.uniform(skin, -0.1, 0.25).clamp(min=0)
        shading = shading / shading.amax((2, 3), keepdim=True).clamp(min=0.1)
        exposed = (shading * degrade.uniform(skin, 0.7, 1.5)) ** degrade.uniform(skin, 0.45, 1)
        return (skin * exposed + 0.7 * gloss).clamp(max=1)

    def _moved(self, images: Tensor, millimetres: Tensor) -> Tensor:
        """Move each pixel by (B, 2, n, n) x and y of face space."""
        grid = self._grid - millimetres.permute(0, 2, 3, 1) * self._per_mm
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)

    def _keep_shape(self, count: int) -> None:
        heads, covered = self._heads, self._raster.covered
        # Between the lips, a ray reaches the back of the hollow head.
        on_face = frame_mask() & (np.abs(self._raster.depth + mean_range()) < 8)

        def normals(offsets: Array | float) -> Array:
            return self._raster.interpolate(vertex_normals(heads.mean + offsets, heads.triangles))

        def moves(offsets: Array) -> Array:
            # The neck goes with the jaw, or the outline between them would tear.
            return fill_gaps(self._raster.interpolate(offsets), on_face)

        modes = _placed_modes(heads.mean, heads.identity[:count])
        at_rest = normals(0.0)
        tilts = [2 * (normals(each / 2) - at_rest) for each in (*modes, *heads.expression)]
        self._moves, self._tilts = self._images(list(map(moves, modes))), self._images(tilts)
        self._misfits = self._images(list(map(moves, _fit_modes(heads.mean, heads.expression))))
        self._normals, self._smooth = self._images([at_rest]), self._images([smooth_normals()])
        heights = fill_gaps(-(self._raster.depth * on_face)[..., None], on_face)
        self._heights, self._mean = self._images([heights]), self._images([mean_range()])
        self._cover = self._images([covered])
        self._grid = torch.stack(torch.broadcast_tensors(*degrade.coordinates(self._mean)), -1)[0]
        self._grid = self._grid * (1 - 1 / self._size)
        self._per_mm = self._stored(np.array([2, -2]) / SIDE_MM)

    def _keep_skins(self, studio: Studio) -> None:
        """Blend and bend the real textures, so that none is known by its flaws."""
        uv = self._raster.interpolate(uv_of(self._heads.mean))
        uv = (uv + HEAD_MARGIN) / (1 + 2 * HEAD_MARGIN)
        known = self._images([sample_uv(to_unit_range(each), uv) for each in studio.real.textures])
        known = torch.cat([known, known.flip(3)])
        expressions = self._stored(studio.real.expressions).repeat(2, 1)
        first = self._pick(known, _SKINS)
        alike = (expressions[first, :1] - expressions[:, 0]).abs() < 0.2
        skins, other = known[first], known[torch.multinomial(alike.float(), 1)[:, 0]]
        other = other * skins.mean((2, 3), keepdim=True) / other.mean((2, 3), keepdim=True)
        share = degrade.noise_field(skins, 5)
        skins = skins.lerp(other, (0.5 + 0.4 * (share + share.flip(3))).clamp(0, 1))
        skins = self._moved(skins, degrade.noise_field(skins, 6, 2) * 0.5)
        plain = skins.mean((2, 3), keepdim=True).expand_as(skins)
        skins = skins.lerp(plain, degrade.uniform(skins, -1.5, 0.9).clamp(min=0))
        self._skins = skins * (1 + 0.02 * degrade.noise_field(skins, 24))
        self._expressions = expressions[first, : len(EXPRESSIONS)]

    def _keep_views(self, random: Generator) -> None:
        heads, blank = self._heads, np.zeros((PORTRAIT_SIZE, PORTRAIT_SIZE, 3), np.float32)
        poses = [random_pose(random, most_yaw=45, most_pitch=25) for _ in range(_POSES)]
        unused = Landmarks("dense", np.empty((0, 2)), np.empty(0))
        self._cameras = self._stored(np.array([pose.to_camera for pose in poses]))
        self._absorbed = self._stored(_absorbed_by_fit(poses))
        self._facings = self._images([frontal_photo(blank, unused, View(p))[..., 3] for p in poses])
        directions = unit(random.normal(size=(_LIGHTS, 3)) * [1.1, 0.7, 0.55] + [0, 0.25, 0.55])
        lifted = self._raster.interpolate(
            heads.mean + 2 * vertex_normals(heads.mean, heads.triangles)
        )
        reached = (light_reaches(lifted, heads.mean, heads.triangles, each) for each in directions)
        self._directions = self._stored(directions)
        self._reached = self._images(
            [cv2.GaussianBlur(each.astype("f"), (0, 0), random.uniform(1, 3)) for each in reached]
        )

    def _images(self, images: list[Array]) -> Tensor:
        small = [np.atleast_3d(resample(each.astype("f"), self._size)) for each in images]
        return self._stored(np.stack(small).transpose(0, 3, 1, 2))

    def _stored(self, values: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self._device)

    def _pick(self, among: Tensor, count: int) -> Tensor:
        return torch.randint(len(among), (count,), device=self._device)


def _placed_modes(mean: Array, modes: Array) -> Array:
    """(K, V, 3) identity modes, less the turn, scale and shift that the frame takes out."""
    places = (placement(layout("dense").of(each)) for each in np.eye(len(modes)))
    return np.stack(
        [placed(mean + mode, at) - mean for mode, at in zip(modes, places, strict=True)]
    )


def _fit_modes(mean: Array, expressions: Array) -> Array:
    """(16, V, 3): how a fit moves (V, 3) points, each way by its usual error."""
    turns = [np.cross(axis, mean) for axis in np.eye(3)]
    shifts = [np.broadcast_to(axis, mean.shape) for axis in np.eye(3)]
    nearer = mean * mean[:, 2:] * [1, 1, 0]
    return np.stack([*turns, mean, *shifts, nearer, *expressions]) * _FIT_ERROR[:, None, None]


def _absorbed_by_fit(poses: list[Pose]) -> Array:
    """(P, 16, K): how much of each identity mode a fit mistakes for pose and expression."""
    dense = layout("dense")
    fit = _fit_modes(dense.mean, dense.expression.transpose(1, 0, 2))
    modes = np.concatenate([fit, _placed_modes(dense.mean, dense.identity.transpose(1, 0, 2))])
    prior, absorbed = np.diag((_FIT_ERROR / _FIT_PRIOR) ** 2), []
    for pose in poses:
        seen = modes @ pose.rotation[:2].T / landmark_errors(pose)[:, None]
        own, others = np.split(seen.reshape(len(modes), -1), [len(fit)])
        absorbed.append(np.linalg.solve(own @ own.T + prior, own @ others.T))
    return np.stack(absorbed)


def _dot(vectors: Tensor, directions: Tensor) -> Tensor:
    """(B, 1, n, n) from (B or 1, 3, n, n) vectors and a (B, 3) direction for each image."""
    return (directions[:, None] @ vectors.flatten(2)).view(len(directions), 1, *vectors.shape[2:])
