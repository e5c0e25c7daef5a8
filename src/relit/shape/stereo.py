"""Agreement between two photos: on the right shape, both put each mark of the skin on one texel.

Only fine marks are matched. Shading and highlights move over a face as it turns, so at a coarser
scale two photos agree best on the wrong shape.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy  # loads its parts on first use, which spares `verify` the wait

from relit.arrays import Array, floats, kernel
from relit.shape.grid import TEXTURE_SIZE, grid_uv, resample, sample_uv
from relit.shape.lift import Lifted
from relit.shape.modes import modes_at
from relit.shape.sight import Sight
from relit.shape.surface import MESH_SIZE
from relit.shape.template import face_mask, sample_modes, template

_LEAST_FACING, _FULL_FACING = 0.25, 0.5
_FINE_TEXELS, _BROAD_TEXELS = 0.6, 1.2
_FAINT_CONTRAST = 0.004
_NODES, _POOL_NODES = 32, 1.0
_LEAST_POWER = 0.1
_LOG_ODDS_PER_CORRELATION = 18.0
_LEAST_GAIN = 1.5
"""How much narrower than a blind guess a slip's variance must be to count."""
_LEAST_ERROR_TEXELS, _TRUST = 0.5, 1.3
_TEXELS_PER_MM_OF_EXPRESSION = 0.5
_OUTLIER_SQUARE = 3.0
_SMOOTH_TEXELS, _STILLNESS = 10, 0.3


@dataclass(frozen=True)
class Marks:
    """A lifted photo's fine `detail`, free of its light and contrast, and how well each texel of
    the face was `seen`; both (256, 256)."""

    detail: Array
    seen: Array

    @classmethod
    def of(cls, lifted: Lifted) -> Marks:
        ramp = np.clip((lifted.facing - _LEAST_FACING) / (_FULL_FACING - _LEAST_FACING), 0, 1)
        seen = cv2.erode(floats(ramp), np.ones((3, 3), np.uint8))

        def smoothed(values: Array, sigma: float) -> Array:
            total, weight = (cv2.GaussianBlur(x, (0, 0), sigma) for x in (values * seen, seen))
            return total / (weight + 1e-4)

        log = np.log(lifted.texture[..., 0] + lifted.texture[..., 1] + 0.08)
        detail = smoothed(log, _FINE_TEXELS) - smoothed(log, _BROAD_TEXELS)
        contrast = np.sqrt(smoothed(detail**2, _BROAD_TEXELS) + _FAINT_CONTRAST**2)
        return cls(detail / contrast, seen * face_mask(TEXTURE_SIZE))

    def joined(self, other: Marks) -> Marks:
        """These marks, and another photo's where it saw them better."""
        detail = np.where(other.seen > self.seen, other.detail, self.detail)
        return Marks(detail, np.maximum(self.seen, other.seen))


@dataclass(frozen=True)
class Slips:
    """At (N, 2) `uv`, the (N, 2) `texels` by which a second photo's marks lie past a first's.

    Along the two columns of (N, 2, 2) `axes`, each is known with an (N, 2) `precision`, which is
    zero along a line and on blank skin.
    """

    uv: Array
    texels: Array
    axes: Array
    precision: Array

    @classmethod
    def between(cls, first: Marks, second: Marks, reach: int) -> Slips:
        """Try every slip of up to `reach` texels, and weigh each by how well it matches."""
        padded = np.pad(second.detail * second.seen, reach)
        shared = first.seen * second.seen
        power = (first.detail**2 + second.detail**2) / 2 * shared
        products, power, places = map(
            _pooled,
            (
                _correlations(first.detail * first.seen, padded, _NODES),
                power,
                grid_uv(TEXTURE_SIZE) * power[..., None],
            ),
        )
        # A slip holds where its marks are, which beside a hidden part is not at its node.
        uv = places / (power + 1e-6)
        used = ((power > _LEAST_POWER) & (sample_uv(shared[..., None], uv) > 0.3))[:, 0]
        odds = _LOG_ODDS_PER_CORRELATION * products[used] / (power[used] + _LEAST_POWER)

        tried = floats(np.mgrid[-reach : reach + 1, -reach : reach + 1].T.reshape(-1, 2))
        prior = np.exp(-(tried**2).sum(1) / reach**2)
        chances = np.exp(odds - odds.max(1, keepdims=True)) * prior
        chances /= chances.sum(1, keepdims=True)
        texels = chances @ tried
        squares = (chances @ _outer(tried).reshape(-1, 4)).reshape(-1, 2, 2)
        variances, axes = np.linalg.eigh(squares - _outer(texels))
        blind = prior @ tried[:, 0] ** 2 / prior.sum()
        precision = np.maximum(1 / (variances + 0.05) - _LEAST_GAIN / blind, 0)
        return cls(uv[used], texels, axes, precision)

    def everywhere(self) -> Array:
        """(256, 256, 2) texels: a smooth field through the slips, which is zero far from any."""
        squares = scipy.spatial.distance.cdist(
            grid_uv(_NODES).reshape(-1, 2), self.uv, "sqeuclidean"
        )
        near = np.exp(-squares * (TEXTURE_SIZE / _SMOOTH_TEXELS) ** 2 / 2)
        known = self.axes * np.minimum(self.precision, 2)[:, None] @ self.axes.transpose(0, 2, 1)
        precision = (near @ known.reshape(-1, 4)).reshape(-1, 2, 2) + _STILLNESS * np.eye(2)
        pull = near @ (known @ self.texels[..., None])[..., 0]
        field = np.linalg.solve(precision, pull[..., None]).reshape(_NODES, _NODES, 2)
        return resample(floats(field), TEXTURE_SIZE)


def stereo_rows(first: Sight, second: Sight, slips: Slips) -> tuple[Array, Array]:
    """Weighted equations for a step of both views' parameters, then of the shape's weights."""
    normals = sample_uv(first.surface.normals(MESH_SIZE), slips.uv)
    expressions = sample_modes(template().expression, slips.uv)
    modes = np.concatenate([expressions, normals[:, None]], 1)

    # The template's expressions only roughly explain how a real face moves.
    moved = floats(first.view.expression - second.view.expression) @ expressions
    doubt = _LEAST_ERROR_TEXELS**2 + ((_TEXELS_PER_MM_OF_EXPRESSION * moved) ** 2).sum(1)
    trust = np.sqrt(slips.precision / (1 + doubt[:, None] * slips.precision))
    weighted = slips.axes.transpose(0, 2, 1) * trust[..., None]
    squares = ((weighted @ slips.texels[..., None]) ** 2).sum(1, keepdims=True)
    weighted *= _TRUST * min(first.clarity, second.clarity) / np.sqrt(1 + squares / _OUTLIER_SQUARE)
    one, other = (weighted @ _slides(each, slips.uv, modes) for each in (first, second))

    # Sliding along the surface moves both photos alike, so only a mode's height counts.
    heights = (modes_at(slips.uv) @ normals[..., None]).transpose(0, 2, 1)
    rows = np.concatenate([-one[..., :-1], other[..., :-1], (other - one)[..., -1:] * heights], 2)
    return rows.reshape(-1, rows.shape[2]), (weighted @ slips.texels[..., None]).ravel()


def _slides(sight: Sight, uv: Array, modes: Array) -> Array:
    """(N, 2, 7 + M) texels that points slide over a photo, for a step of its pose and each mode."""
    slopes = np.gradient(resample(sight.points, MESH_SIZE), TEXTURE_SIZE / MESH_SIZE, axis=(1, 0))
    tangents = np.stack([sample_uv(each, uv) for each in slopes], 1)
    pose = sight.view.pose
    jacobian = pose.jacobian(sample_uv(sight.points, uv), np.concatenate([modes, tangents], 1))
    per_texel = jacobian[..., -2:].transpose(0, 2, 1)
    damping = floats(np.eye(2) * (0.03 * pose.scale) ** 2)
    return np.linalg.inv(per_texel @ jacobian[..., -2:] + damping) @ per_texel @ jacobian[..., :-2]


def _pooled(grid: Array) -> Array:
    nodes = scipy.ndimage.gaussian_filter(
        resample(grid, _NODES), _POOL_NODES, truncate=2.5, axes=(0, 1)
    )
    return nodes.reshape(_NODES**2, -1)


def _outer(vectors: Array) -> Array:
    return vectors[:, :, None] * vectors[:, None]


@kernel
def _correlations(first: Array, padded: Array, nodes: int) -> Array:
    """(nodes, nodes, S): each cell's mean product, for every place of `first` within `padded`."""
    size = len(first)
    side, cell = len(padded) - size + 1, size // nodes
    out = np.zeros((nodes, nodes, side * side), np.float32)
    sums = np.empty(size, np.float32)
    for row in range(nodes):
        for place in range(side * side):
            down, across = divmod(place, side)
            sums[:] = 0
            for y in range(row * cell, (row + 1) * cell):
                own, other = first[y], padded[y + down, across : across + size]
                for x in range(size):
                    sums[x] += own[x] * other[x]
            for column in range(nodes):
                total = np.float32(0)
                for x in range(cell):
                    total += sums[column * cell + x]
                out[row, column, place] = total / (cell * cell)
    return out
