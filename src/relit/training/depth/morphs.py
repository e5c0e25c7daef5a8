"""Endless examples, morphed from one frontal drawing of the mean head and from real pairs.

A render takes 25 ms, and the networks learn a few thousand by heart. To first order, though, an
identity only moves a face's pixels and their heights, which a batch does in a few tensor
operations. Bends and bumps add the detail that real faces have and the kit's modes lack.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from relit.arrays import Array
from relit.io.colour import to_unit_range
from relit.shape.frontal import frontal_photo, smooth_normals
from relit.shape.grid import fill_gaps, resample, sample_uv
from relit.shape.landmarks import Landmarks, View
from relit.shape.pose import Pose
from relit.shape.range import (
    FRAME,
    SIZE,
    frame_mask,
    mean_range,
    placed,
    placement,
    range_mask,
)
from relit.shape.raster import rasterise
from relit.shape.template import layout, template
from relit.training.degrade import chance, noise_field, resize, uniform
from relit.training.depth import skins
from relit.training.depth.batches import Batch, Feed
from relit.training.depth.examples import Examples
from relit.training.depth.fields import blurred, cropped, dot, moved
from relit.training.depth.lamps import under_lamps
from relit.training.depth.renders import landmark_errors
from relit.training.portraits import SIZE as PORTRAIT_SIZE
from relit.training.portraits import Studio, random_pose
from relit.training.real_faces import HEAD_MARGIN
from relit.training.unwrap import uv_of

_DRAWN, _POSES = 96, 200
_PEOPLE_A_SKIN, _MOST_SKINS = 20, 8000
_REAL_SHARE = 0.16
_REAL_CHANGE = 0.5
"""A real face is morphed this much, against the mean head."""
_BENDS_MM = {7: 0.6, 14: 0.45}
_BUMPS_MM = {10: 0.4, 20: 0.25}
"""By the cells a side of a random field, its spread across the face and out of it."""
_CREASE_MM = 1.2
"""How deep a line is that is darker than the skin around it by a factor of e."""
_BACKDROP_MM = -120.0
# A fit to landmarks moves a face by three turns, a scale, three shifts, the camera's nearness and
# each expression. These are its prior on each, and the error that it leaves.
_FIT_PRIOR = np.array([9, 9, 9, 9, 99, 99, 99, 7e-4, 0.4, 0.1, 0.15, 0.2, 0.2, 0.2, 0.1, 0.2])
_FIT_ERROR = np.array([0.015, 0.015, 0.007, 0.006, 0.4, 0.4, 0.4, 4e-4, *_FIT_PRIOR[8:] / 4])


class MorphingFeed(Feed):
    """Photos and reliefs of `people` made-up people, some of them made from the real `examples`.

    A person is a row of random numbers. A photo of them starts from a *base*: a skin, the heights
    under it, and what else shades it.
    """

    def __init__(
        self, examples: Examples, size: int, device: torch.device, *, studio: Studio, people: int
    ) -> None:
        super().__init__(examples, size, device)
        self.person_count, self._size, self._device = people, size, device
        self._raster = rasterise(
            FRAME.project(studio.heads.mean), studio.heads.triangles, (SIZE, SIZE)
        )
        torch.manual_seed(0)
        cells = [*(2 * n * n for n in _BENDS_MM), *(n * n for n in _BUMPS_MM)]
        self._parts = [template().identity.shape[2], *cells]
        self._codes = torch.randn(people, sum(self._parts), device=device, dtype=torch.float16)
        self._keep_shape(studio)
        self._keep_views(np.random.default_rng(0))
        count = min(people // _PEOPLE_A_SKIN + 1, _MOST_SKINS)
        self._drawn_bases = self._bases_of_textures(studio, count)
        self._real_bases, self._real_poses = self._bases_of_pairs(examples, count // 2 + 1)

    def identities(self, people: Tensor) -> Tensor:
        """The weights of the kit's modes."""
        return self._codes[people, : self._parts[0]].float()

    def in_order(self, most: int) -> Iterator[Batch]:
        people = torch.arange(min(most, self.person_count), device=self._device)
        return map(self._morph, people.split(100))

    def _random(self, count: int) -> Batch:
        return self._morph(self._pick(self._codes, count))

    def _morph(self, people: Tensor) -> Batch:
        count, is_real = len(people), people % 100 >= 100 * (1 - _REAL_SHARE)
        real, own = is_real.view(-1, 1, 1, 1), people % len(self._real_bases)
        drawn = self._drawn_bases[self._pick(self._drawn_bases, count)]
        base = torch.where(real, self._real_bases[own], drawn).float()
        pose = torch.where(is_real, self._real_poses[own], self._pick(self._cameras, count))
        camera = self._cameras[pose]

        codes = self._codes[people].float() * torch.where(is_real, _REAL_CHANGE, 1.0)[:, None]
        identity, *fields = codes.split(self._parts, 1)
        moves = _field(identity, self._moves) + self._details(fields)
        base[:, 3:4] += moves[:, 2:]
        skin, heights, rest = moved(base, moves[:, :2]).split([3, 1, 1], 1)

        lit = under_lamps(skin, heights + rest, camera)
        lit = torch.where(chance(lit, 0.12) + real * chance(lit, 0.55) > 0, skin, lit)
        backdrop = uniform(lit, 0, 1) * chance(lit, 0.7)
        lit = torch.where((rest < _BACKDROP_MM / 2) & ~real, backdrop, lit)

        # A point off the mean face lands where the camera's ray through it meets that face.
        absorbed = (self._absorbed[pose] @ identity[..., None])[..., 0]
        # Landmarks are found much worse in a few photos than in most.
        misfit = torch.randn_like(absorbed) * 10 ** uniform(absorbed, -0.3, 0.45)[..., 0, 0]
        misfit = misfit - absorbed * uniform(absorbed, 0.6, 1)[..., 0, 0]
        seen = _field(misfit, self._misfits)
        along = dot(moves + seen, self._smooth) / dot(self._smooth, camera).clamp(min=0.3)
        photos = moved(lit, seen[:, :2] - along * camera[:, :2])
        facing = self._facings[pose] * cropped(photos, 0.4)
        photos = resize(torch.cat([photos * (facing > 0), facing], 1), self._size, "bilinear")
        reliefs = resize(heights - self._mean, self._size, "bilinear") * self._mask
        return Batch(photos, reliefs, self._mask.expand_as(reliefs), people)

    def _details(self, codes: list[Tensor]) -> Tensor:
        """(B, 3, n, n) moves, the same on both sides of the face for the most part."""
        sizes = [*_BENDS_MM.items(), *_BUMPS_MM.items()]
        fields = []
        for code, (cells, spread) in zip(codes, sizes, strict=True):
            field = code.view(len(code), -1, cells, cells) * spread
            twin = field.flip(3) * (self._mirror if field.shape[1] == 2 else 1)
            fields.append(resize(0.85 * field + 0.5 * twin, _DRAWN))
        bends, bumps = fields[: len(_BENDS_MM)], fields[len(_BENDS_MM) :]
        return torch.cat([sum(bends[1:], bends[0]), sum(bumps[1:], bumps[0])], 1)

    def _keep_shape(self, studio: Studio) -> None:
        heads, raster = studio.heads, self._raster
        # Between the lips, a ray reaches the back of the hollow head.
        on_face = frame_mask() & (np.abs(raster.depth + mean_range()) < 8)

        def moves(modes: Array) -> Tensor:
            # The neck goes with the jaw, or the outline between them would tear.
            return self._images([fill_gaps(raster.interpolate(each), on_face) for each in modes])

        self._moves = moves(_placed_modes(heads.mean, heads.identity[: self._parts[0]]))
        self._misfits = moves(_fit_modes(heads.mean, heads.expression))
        self._expressions = moves(heads.expression)[:, 2:]
        self._smooth, self._mean = self._images([smooth_normals()]), self._images([mean_range()])
        heights = fill_gaps(-np.where(on_face, raster.depth, 0)[..., None], on_face)[..., 0]
        whole = np.where(raster.covered, -raster.depth, _BACKDROP_MM)
        self._heights = self._images([heights])
        self._beyond = self._images([np.where(frame_mask(), 0, whole - heights)])
        self._mirror = self._stored(np.array([-1, 1])).view(1, 2, 1, 1)

    def _keep_views(self, random: Generator) -> None:
        blank = np.zeros((PORTRAIT_SIZE, PORTRAIT_SIZE, 3), np.float32)
        poses = [random_pose(random, most_yaw=45, most_pitch=25) for _ in range(_POSES)]
        unused = Landmarks("dense", np.empty((0, 2)), np.empty(0))
        self._cameras = self._stored(np.array([p.to_camera for p in poses]))[..., None, None]
        self._absorbed = self._stored(_absorbed_by_fit(poses))
        self._facings = self._images([frontal_photo(blank, unused, View(p))[..., 3] for p in poses])

    def _bases_of_textures(self, studio: Studio, count: int) -> Tensor:
        """Blend the real textures, so that none is known by its flaws, and carve their lines."""
        uv = self._raster.interpolate(uv_of(studio.heads.mean))
        uv = (uv + HEAD_MARGIN) / (1 + 2 * HEAD_MARGIN)
        known = self._images([sample_uv(to_unit_range(each), uv) for each in studio.real.textures])
        known = torch.cat([known, known.flip(3)])
        expressions = self._stored(studio.real.expressions).repeat(2, 1)
        smiles = expressions[:, 0]
        first = torch.multinomial(1 + 2.0 * (smiles < smiles.mean()), count, replacement=True)
        other = torch.multinomial(((smiles[first, None] - smiles).abs() < 0.2).float(), 1)[:, 0]
        skin = skins.blended(known[first], known[other], skins.patches(known[first]))
        skin = moved(skin, noise_field(skin, 8, 2) * 0.4)
        grey = (skin.mean(1, keepdim=True) + 0.05).log()
        creases = (blurred(grey, 1) - blurred(grey, 5)).clamp(-0.4, 0.4) * _CREASE_MM
        heights = self._heights + creases * uniform(skin, -0.5, 2.5)
        rest = self._beyond + _field(expressions[first], self._expressions)
        return torch.cat([skins.tinted(skins.dressed(skin)), heights, rest], 1).half()

    def _bases_of_pairs(self, pairs: Examples, count: int) -> tuple[Tensor, Tensor]:
        """Blend real pairs of a like pose, photo and relief alike. Also gives the nearest poses."""
        photos = [to_unit_range(each) for each in pairs.photos]
        known = self._images([fill_gaps(each[..., :3], each[..., 3] > 0) for each in photos])
        facings = self._images([each[..., 3] for each in photos]).flatten(1)
        masked = [resample(each.astype("f"), SIZE)[..., None] for each in pairs.reliefs]
        reliefs = self._images([fill_gaps(each, range_mask()) for each in masked])[pairs.shapes]
        first = self._pick(known, count)
        nearest = torch.cdist(facings, facings).argsort(1)[:, : len(known) // 5 + 1]
        other = nearest[first, self._pick(nearest.T, count)]
        shares = skins.patches(known[first]) * uniform(first, 0, 1.5).clamp(max=1)
        skin = skins.tinted(skins.blended(known[first], known[other], shares))
        heights = self._mean + reliefs[first].lerp(reliefs[other], shares)
        poses = torch.cdist(facings, self._facings.flatten(1)).argmin(1)[first]
        return torch.cat([skin, heights, self._beyond.expand_as(heights)], 1).half(), poses

    def _images(self, images: list[Array]) -> Tensor:
        small = [np.atleast_3d(resample(each.astype("f"), _DRAWN)) for each in images]
        return self._stored(np.stack(small).transpose(0, 3, 1, 2))

    def _stored(self, values: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self._device)

    def _pick(self, among: Tensor, count: int) -> Tensor:
        return torch.randint(len(among), (count,), device=self._device)


def _field(weights: Tensor, modes: Tensor) -> Tensor:
    return (weights @ modes.flatten(1)).view(len(weights), *modes.shape[1:])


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
