"""Make a face from photos: its shape from all that they show, and then its texture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relit.arrays import Array
from relit.shape.face import Face
from relit.shape.facemesh_landmarks import facemesh_landmarks
from relit.shape.finder import FoundFace, steadied
from relit.shape.grid import (
    CONTROL_SIZE,
    TEXTURE_SIZE,
    grid_normals,
    grid_triangles,
    resample,
    sample_uv,
)
from relit.shape.landmarks import Landmarks, View, fit_identity, fit_view
from relit.shape.lift import Lifted, lift
from relit.shape.multiview import refine
from relit.shape.sight import Sight
from relit.shape.surface import MESH_SIZE, Surface
from relit.shape.template import layout, template
from relit.shape.texture import texture_from

_FACEMESH_MOST_TURN = 25
_MOST_VIEWS = 7
_LEAST_TELLING_TURN = 15
"""Photos nearer to the front than this show no outline and no depth, only their landmarks."""
_KNOWN_SPREAD = 0.5


@dataclass(frozen=True)
class Shot:
    """A photo's pixels, and the best landmarks that can be had of one face in it."""

    pixels: Array
    landmarks: Landmarks
    blur_mm: float = 0.0

    @classmethod
    def of(cls, pixels: Array, face: FoundFace) -> Shot:
        landmarks = steadied(pixels, face).landmarks
        suits_facemesh = face.view.pose.turn < _FACEMESH_MOST_TURN and face.is_sure
        if suits_facemesh and (stock := facemesh_landmarks(pixels, face.window)):
            landmarks += stock
        return cls(pixels, landmarks, face.blur_mm)


def fit_photos(shots: Sequence[Shot], known: Face | None = None) -> tuple[Face, list[View]]:
    """The face that one person's photos show, and its view in each.

    A `known` face, fitted to earlier photos, is the start, and the shape is held near it. The
    texture is of these photos alone.
    """
    if known:
        shape, identity, spread = known.shape, np.zeros(0), _KNOWN_SPREAD
        views = [_posed(shape, shot) for shot in shots]
    else:
        identity, views = fit_identity([shot.landmarks for shot in shots])
        shape, spread = template().shape(identity), 1.0
    chosen, sights = _sights(shape, shots, views)
    if max(view.pose.turn for view in views) > _LEAST_TELLING_TURN:
        sights = refine(sights, [shots[i].landmarks for i in chosen], identity, spread=spread)
        shape = sights[0].surface.positions(CONTROL_SIZE)
        refined = {i: sight.view_in_photo for i, sight in zip(chosen, sights, strict=True)}
        views = [refined.get(i) or _posed(shape, shot) for i, shot in enumerate(shots)]
    return Face(shape, *texture_from(sights)), views


def paint(face: Face, shots: Sequence[Shot]) -> tuple[Face, list[View]]:
    """Give a known shape its texture from photos, which need not be registered to it."""
    views = [_posed(face.shape, shot) for shot in shots]
    return Face(face.shape, *texture_from(_sights(face.shape, shots, views)[1])), views


def lift_view(pixels: Array, surface: Surface, view: View, size: int = TEXTURE_SIZE) -> Lifted:
    """A photo in the UV of the surface that it shows."""
    mesh = surface.moved(view.expression)
    normals = resample(grid_normals(mesh), size)
    occluder = mesh, grid_triangles(MESH_SIZE)
    return lift(pixels, view.pose, surface.moved(view.expression, size), normals, occluder)


def _posed(shape: Array, shot: Shot) -> View:
    return fit_view(shot.landmarks, sample_uv(shape, layout(shot.landmarks.layout).uv))


def _sights(
    shape: Array, shots: Sequence[Shot], views: Sequence[View]
) -> tuple[list[int], list[Sight]]:
    """The indices and sights of the few most varied photos, from the front outwards.

    More would cost time and add only blur.
    """
    directions = np.array([view.pose.to_camera for view in views])
    chosen = [int(directions[:, 2].argmax())]
    while len(chosen) < min(len(views), _MOST_VIEWS):
        closeness = (directions @ directions[chosen].T).max(1)
        closeness[chosen] = np.inf
        chosen.append(int(closeness.argmin()))
    chosen.sort(key=lambda index: views[index].pose.turn)
    surface = Surface(shape)
    return chosen, [Sight.of(shots[i].pixels, views[i], surface, shots[i].blur_mm) for i in chosen]
