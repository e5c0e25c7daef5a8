"""Where a photo shows the edges at which a face turns away: against the scene, or against itself.

Each point of the shape's own outline searches along its normal. An edge counts by how sharp it is,
by whether the face's colours end there, and by whether the neighbouring points find it too. An
unclear edge gets little trust, and so moves nothing.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads its parts on first use, which spares `verify` the wait

from relit.arrays import Array, floats, unit
from relit.shape.grid import CONTROL_SIZE, grid_uv, sample, sample_uv
from relit.shape.modes import modes_at
from relit.shape.raster import NOTHING
from relit.shape.sight import Sight
from relit.shape.template import face_mask, sample_modes, template

_STEP_MM, _EDGE_MM, _PEAK_MM = 0.4, 0.5, 1.5
_CLEAR_MM, _LEAST_GAP_MM = 1.5, 6.0
_LEAST_FORWARD = 0.17
"""The sine of the least turn at which an edge leads."""
_OUTER_ERROR_MM, _INNER_ERROR_MM = 0.22, 1.15
_STILL_MM = 1.5
"""A fit finds this much expression on a face at rest."""
_EXPRESSION_DOUBT = 0.4
"""The share of an expression's movement that the template's expressions may have wrong."""
_FAINT_SLOPE, _SKIN_SHARPNESS = 0.02, 0.7
# Log odds: of an edge by its sharpness, of a millimetre of the face's colour, of a millimetre of
# edges left inside the face, and that no edge shows at all.
_EDGE_ODDS, _COLOUR_ODDS, _CLUTTER_ODDS, _NO_EDGE_ODDS = 3.0, 1.0, 1.5, 3.0
_NEIGHBOURS_MM = 3.0


@dataclass(frozen=True)
class Outline:
    """N points of a shape's outline at `uv`, with (N, 2) `outward` directions in the image. The
    photo's edge lies `gaps` millimetres further out; `trust` is one over their errors."""

    uv: Array
    outward: Array
    gaps: Array
    trust: Array


def find_outline(sight: Sight, colours: Array, reach_mm: float) -> Outline:
    """Look for the photo's edges within about `reach_mm`. `colours` are its `face_colours`."""
    uv, outward, is_outer = _own_outline(sight)
    points, pose = sample_uv(sight.points, uv), sight.view.pose
    steps = floats(np.arange(-3 * reach_mm - 1, 3 * reach_mm + 1, _STEP_MM))
    rays = pose.project(points)[:, None, :2] + steps[:, None] * pose.scale * outward[:, None]
    strips = sample(sight.image, rays)

    slopes = (
        scipy.ndimage.gaussian_filter1d(strips[..., :3], _EDGE_MM / _STEP_MM, axis=1, order=1)
        / _STEP_MM
    )
    sharpness = np.log1p(np.linalg.norm(slopes, axis=2) / _FAINT_SLOPE)
    belongs = _COLOUR_ODDS * sample(colours[..., None], rays)[..., 0] * is_outer[:, None]
    ends = (np.cumsum(belongs, 1) - belongs / 2) * _STEP_MM
    odds = _EDGE_ODDS * sharpness + ends - ends.max(1, keepdims=True)
    passed = np.cumsum(np.maximum(sharpness - _SKIN_SHARPNESS, 0), 1) * _STEP_MM
    own = int(_PEAK_MM / _STEP_MM)
    odds[:, own:] -= _CLUTTER_ODDS * passed[:, :-own] * is_outer[:, None]
    near = np.exp(
        -scipy.spatial.distance.cdist(points, points, "sqeuclidean") / (2 * _NEIGHBOURS_MM**2)
    )
    near *= (outward @ outward.T).clip(0) ** 4
    crowd = near.sum(1)
    chances = np.exp(near @ odds / crowd[:, None] - steps**2 / (2 * reach_mm**2))

    peak = chances * (np.abs(steps - steps[chances.argmax(1), None]) < _PEAK_MM)
    gaps = peak @ steps / peak.sum(1)
    sure = peak.sum(1) / (chances.sum(1) + np.exp(_NO_EDGE_ODDS) / _STEP_MM)
    sure *= strips[..., 3].min(1) > 0.99
    moved = np.linalg.norm(points - sample_uv(sight.surface.positions(CONTROL_SIZE), uv), axis=1)
    errors = np.hypot(
        np.where(is_outer, _OUTER_ERROR_MM, _INNER_ERROR_MM),
        _EXPRESSION_DOUBT * (moved - _STILL_MM).clip(0),
    )
    # Neighbours share their evidence, so a crowd of them counts as one.
    trust = sight.clarity * sure**2 / (errors * np.sqrt(crowd * (1 + (gaps / reach_mm) ** 2)))
    return Outline(uv, outward, gaps, trust)


def outline_rows(sight: Sight, outline: Outline) -> tuple[Array, Array]:
    """Weighted equations for a step of the view's parameters, then of the shape's weights."""
    pose, uv = sight.view.pose, outline.uv
    modes = np.concatenate([sample_modes(template().expression, uv), modes_at(uv)], 1)
    jacobian = pose.jacobian(sample_uv(sight.points, uv), modes)
    along = floats(outline.outward * outline.trust[:, None] / pose.scale)
    return (along[:, None] @ jacobian)[:, 0], outline.gaps * outline.trust


def _own_outline(sight: Sight) -> tuple[Array, Array, Array]:
    """The UV and outward direction of each visible point, and whether the scene is behind it."""
    pose, uv = sight.view.pose, _turning_points(sight.facing)
    outward = floats(unit(sample_uv(sight.normals, uv) @ pose.rotation[:2].T))
    projected = sample_uv(sight.projected, uv)
    beyond = np.round(projected[:, :2] + _CLEAR_MM * pose.scale * outward).astype(int)
    x, y = beyond.clip(0, len(sight.image) - 1).T
    behind = sight.raster.depth[y, x]
    # Only the edge that a face is turned towards is its own. The others end against ears, hair
    # and neck, whose edges look the same.
    leads = outward @ pose.rotation[:2, 2] > _LEAST_FORWARD
    shown = leads & (behind > projected[:, 2] + _LEAST_GAP_MM)
    return uv[shown], outward[shown], behind[shown] == NOTHING


def _turning_points(facing: Array) -> Array:
    """(N, 2) UV on the face where the grid's edges pass from facing the camera to facing away."""
    found = []
    grid, on_face = grid_uv(CONTROL_SIZE), face_mask(CONTROL_SIZE) > 0.5
    for first, second in ((np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:])):
        crossed = (facing[first] * facing[second] < 0) & on_face[first] & on_face[second]
        before, after = facing[first][crossed, None], facing[second][crossed, None]
        start, end = grid[first][crossed], grid[second][crossed]
        found.append(start + (end - start) * before / (before - after))
    return np.concatenate(found)
