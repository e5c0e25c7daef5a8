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


Term = tuple[Array, Array, Array]
"""The places in the joint step that some evidence bears on, and its normal equations there."""


def refine(
    sights: Sequence[Sight], landmarks: Sequence[Landmarks], identity: Array, *, spread: float = 1
) -> list[Sight]:
    """Move the sights' one surface, and their views, to where the photos show them.

    `landmarks` are in the photos' pixels. The prior holds the modes' weights within `spread` of
    the face that is left when the `identity` weights are taken off that surface.
    """
    count, views = mode_count(), [sight.view for sight in sights]
    start = weights = np.pad(identity, (0, count - len(identity)))
    base = sights[0].surface.positions(CONTROL_SIZE) - change_of(start)
    places, size = view_places(count, len(views)), count + VIEW_PARAMETERS * len(views)
    doubted = [
        replace(marks, sigma=marks.sigma * _LANDMARK_DOUBT).transformed(sight.from_photo)
        for marks, sight in zip(landmarks, sights, strict=True)
    ]
    colours, pairs = [face_colours(sight) for sight in sights], list(_pairs(views))
    for texels, reach_mm in _ROUNDS:
        hessian, gradient = np.zeros((size, size)), np.zeros(size)
        hessian[:count, :count], gradient[:count] = np.eye(count) / spread**2, -weights / spread**2
        for where, own_hessian, own_gradient in (
            _term(np.arange(count), _growth(), _growth() @ (start - weights)),
            *map(_landmark_term, sights, doubted, places, strict=True),
            *_expression_terms(views, places),
            *_outline_terms(sights, colours, places, reach_mm),
            *_stereo_terms(sights, pairs, places, texels),
        ):
            hessian[np.ix_(where, where)] += own_hessian
            gradient[where] += own_gradient
        weights, views = step_jointly(solve_step(hessian, gradient), views, weights)
        surface = Surface(base + change_of(weights))
        sights = [replace(s, view=v, surface=surface) for s, v in zip(sights, views, strict=True)]
    return list(sights)


def _pairs(views: Sequence[View]) -> Iterator[tuple[int, int]]:
    """Each view with the nearest of those before it, so that the work grows as their number."""
    directions = np.array([view.pose.to_camera for view in views])
    for later, closeness in enumerate(directions @ directions.T):
        nearest = np.argsort(-closeness[:later])[:_PARTNERS]
        yield from ((int(each), later) for each in nearest if closeness[each] > _WIDEST_PAIR)


def _landmark_term(sight: Sight, marks: Landmarks, where: Array) -> Term:
    points = sample_uv(sight.surface.positions(CONTROL_SIZE), layout(marks.layout).uv)
    return where, *landmark_equations(marks, points, sight.view, _landmark_modes(marks.layout))


def _expression_terms(views: Sequence[View], places: Array) -> Iterator[Term]:
    """Photos most often share the first one's expression. One that plainly differs is let go."""
    for view, own in zip(views[1:], places[1:], strict=True):
        gaps = view.expression - views[0].expression
        trust = _SAME_EXPRESSION_TRUST / np.hypot(gaps, _SAME_EXPRESSION_SPREAD)
        where = np.concatenate([places[0, _EXPRESSION], own[_EXPRESSION]])
        yield _term(where, np.hstack([np.diag(trust), -np.diag(trust)]), gaps * trust)


def _outline_terms(
    sights: Sequence[Sight], colours: Sequence[Array], places: Array, reach_mm: float
) -> Iterator[Term]:
    for sight, own_colours, where in zip(sights, colours, places, strict=True):
        if len((outline := find_outline(sight, own_colours, reach_mm)).uv):
            yield _term(where, *outline_rows(sight, outline))


def _stereo_terms(
    sights: Sequence[Sight], pairs: Sequence[tuple[int, int]], places: Array, texels: int
) -> Iterator[Term]:
    marks = {index: Marks.of(sights[index].lifted()) for index in set().union(*pairs)}
    for a, b in pairs:
        if len((slips := Slips.between(marks[a], marks[b], texels)).uv):
            where = np.concatenate([places[a, :VIEW_PARAMETERS], places[b]])
            yield _term(where, *stereo_rows(sights[a], sights[b], slips))


def _term(where: Array, rows: Array, wanted: Array) -> Term:
    return where, rows.T @ rows, rows.T @ wanted


@cache
def _landmark_modes(name: str) -> Array:
    return modes_at(layout(name).uv)


@cache
def _growth() -> Array:
    """(1, K): how much each mode enlarges a face, in `_SIZE_SPREAD`s."""
    centred = layout("dense").mean - layout("dense").mean.mean(0)
    shares = np.einsum("nkc,nc->k", _landmark_modes("dense"), centred) / (centred**2).sum()
    return shares[None] / _SIZE_SPREAD
