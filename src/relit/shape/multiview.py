"""Refine a shape and its views together, by landmarks, outlines and agreement between photos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from relit.arrays import Array
from relit.shape.backdrop import face_colours
from relit.shape.grid import CONTROL_SIZE, sample_uv
from relit.shape.landmarks import (
    VIEW_PARAMETERS,
    Landmarks,
    View,
    landmark_equations,
    solve_step,
    step_jointly,
    view_places,
)
from relit.shape.modes import change_of, mode_count, modes_at
from relit.shape.outline import find_outline, outline_rows
from relit.shape.pose import POSE_PARAMETERS
from relit.shape.sight import Sight
from relit.shape.stereo import Marks, Slips, stereo_rows
from relit.shape.surface import Surface
from relit.shape.template import layout

# How far each round looks for a mark, in texels, and for an outline, in millimetres.
_ROUNDS = ((7, 3), (6, 3), (5, 3), (4, 2.5), (4, 2.5), (3, 2), (3, 2), (3, 2))
_PARTNERS = 2
_EXPRESSION = np.s_[POSE_PARAMETERS:VIEW_PARAMETERS]
_SAME_EXPRESSION_SPREAD, _SAME_EXPRESSION_TRUST = 0.04, 2.5
_WIDEST_PAIR = np.cos(np.radians(60))
_LANDMARK_DOUBT = 1.8
"""Landmarks err alike in every photo, and lean towards the mean face."""
_SIZE_SPREAD = 0.002
"""Photos do not show size, and a free fit would shrink, which makes every feature less unusual."""


def refine(
    base: Array,
    weights: Array,
    images: Sequence[Array],
    landmarks: Sequence[Landmarks],
    views: Sequence[View],
    *,
    spread: float = 1,
) -> tuple[Array, list[View]]:
    """The (128, 128, 3) shape that the images of `Sight`s show, and its view in each.

    It is `base` moved by modes, whose weights begin with `weights` and have a prior of `spread`.
    """
    count = mode_count()
    weights, views = np.pad(weights, (0, count - len(weights))), list(views)
    places, size = view_places(count, len(views)), count + VIEW_PARAMETERS * len(views)
    doubted = [replace(each, sigma=each.sigma * _LANDMARK_DOUBT) for each in landmarks]
    pairs, colours = list(_pairs(views)), list[Array]()
    start, growth = weights, _growth() / _SIZE_SPREAD
    for texels, reach_mm in _ROUNDS:
        surface = Surface(base + change_of(weights))
        sights = [Sight(image, view, surface) for image, view in zip(images, views, strict=True)]
        colours = colours or [face_colours(sight) for sight in sights]
        terms = [(np.arange(count), *_normal_equations(growth, growth @ (start - weights)))]
        for sight, marks, colour, where in zip(sights, doubted, colours, places, strict=True):
            terms.append((where, *_landmark_equations(sight, marks)))
            if len((outline := find_outline(sight, colour, reach_mm)).uv):
                terms.append((where, *_normal_equations(*outline_rows(sight, outline))))
        for view, own in zip(views[1:], places[1:], strict=True):
            where = np.concatenate([places[0, _EXPRESSION], own[_EXPRESSION]])
            terms.append((where, *_normal_equations(*_likeness_rows(views[0], view))))
        details = [Marks.of(sight.lifted()) for sight in sights] if pairs else []
        for a, b in pairs:
            if len((slips := Slips.between(details[a], details[b], texels)).uv):
                where = np.concatenate([places[a, :VIEW_PARAMETERS], places[b]])
                terms.append((where, *_normal_equations(*stereo_rows(sights[a], sights[b], slips))))

        hessian, gradient = np.zeros((size, size)), np.zeros(size)
        hessian[:count, :count], gradient[:count] = np.eye(count) / spread**2, -weights / spread**2
        for where, own_hessian, own_gradient in terms:
            hessian[np.ix_(where, where)] += own_hessian
            gradient[where] += own_gradient
        weights, views = step_jointly(solve_step(hessian, gradient), views, weights)
    return base + change_of(weights), views


def _pairs(views: Sequence[View]) -> Iterator[tuple[int, int]]:
    """Each view with the nearest of those before it, so that the work grows as their number."""
    directions = np.array([view.pose.to_camera for view in views])
    for later, closeness in enumerate(directions @ directions.T):
        nearest = np.argsort(-closeness[:later])[:_PARTNERS]
        yield from ((int(each), later) for each in nearest if closeness[each] > _WIDEST_PAIR)


def _likeness_rows(first: View, second: View) -> tuple[Array, Array]:
    """Two photos most often share an expression. One that plainly differs is let go."""
    gaps = second.expression - first.expression
    trust = _SAME_EXPRESSION_TRUST / np.hypot(gaps, _SAME_EXPRESSION_SPREAD)
    return np.hstack([np.diag(trust), -np.diag(trust)]), gaps * trust


def _landmark_equations(sight: Sight, marks: Landmarks) -> tuple[Array, Array]:
    points = sample_uv(sight.surface.positions(CONTROL_SIZE), layout(marks.layout).uv)
    return landmark_equations(marks, points, sight.view, _landmark_modes(marks.layout))


def _normal_equations(rows: Array, wanted: Array) -> tuple[Array, Array]:
    return rows.T @ rows, rows.T @ wanted


@cache
def _landmark_modes(name: str) -> Array:
    return modes_at(layout(name).uv)


@cache
def _growth() -> Array:
    """(1, K): the share by which each mode enlarges a face."""
    centred = layout("dense").mean - layout("dense").mean.mean(0)
    return np.einsum("nkc,nc->k", _landmark_modes("dense"), centred)[None] / (centred**2).sum()
