"""Make a face from photos: shape from landmarks in all of them, and texture from the best view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relit.arrays import Array
from relit.shape.face import Face
from relit.shape.facemesh_landmarks import facemesh_landmarks
from relit.shape.finder import FoundFace, steadied
from relit.shape.grid import TEXTURE_SIZE, grid_normals, grid_triangles, resample
from relit.shape.landmarks import Landmarks, View, fit_identity, fit_view
from relit.shape.lift import Lifted, lift, merge
from relit.shape.surface import MESH_SIZE, Surface
from relit.shape.template import template

_FACEMESH_MOST_TURN = 25


@dataclass(frozen=True)
class Shot:
    """A photo's pixels, and the best landmarks that can be had of one face in it."""

    pixels: Array
    landmarks: Landmarks

    @classmethod
    def of(cls, pixels: Array, face: FoundFace) -> "Shot":
        landmarks = steadied(pixels, face).landmarks
        suits_facemesh = face.view.pose.turn < _FACEMESH_MOST_TURN and face.is_sure
        if suits_facemesh and (stock := facemesh_landmarks(pixels, face.window)):
            landmarks += stock
        return cls(pixels, landmarks)


def fit_photos(shots: Sequence[Shot]) -> tuple[Face, list[View]]:
    """The face that one person's photos show, and its view in each."""
    identity, views = fit_identity([shot.landmarks for shot in shots])
    return _painted(template().shape(identity), shots, views), views


def paint(face: Face, shots: Sequence[Shot]) -> tuple[Face, list[View]]:
    """Give a known shape its texture from photos, which need not be registered to it."""
    views = [fit_view(shot.landmarks, face.landmarks(shot.landmarks.layout)) for shot in shots]
    return _painted(face.shape, shots, views), views


def lift_view(pixels: Array, surface: Surface, view: View, size: int = TEXTURE_SIZE) -> Lifted:
    """A photo in the UV of the surface that it shows."""
    mesh = surface.moved(view.expression)
    normals = resample(grid_normals(mesh), size)
    occluder = mesh, grid_triangles(MESH_SIZE)
    return lift(pixels, view.pose, surface.moved(view.expression, size), normals, occluder)


def _painted(shape: Array, shots: Sequence[Shot], views: Sequence[View]) -> Face:
    surface = Surface(shape)
    order = np.argsort([view.pose.turn for view in views])
    return Face(shape, *merge([lift_view(shots[i].pixels, surface, views[i]) for i in order]))
