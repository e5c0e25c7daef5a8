"""Make a face from photos: its shape from all that they show, and then its texture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from relit.arrays import Array
from relit.shape.face import Face
from relit.shape.facemesh_landmarks import facemesh_landmarks
from relit.shape.finder import FoundFace, steadied
from relit.shape.grid import TEXTURE_SIZE, grid_normals, grid_triangles, resample
from relit.shape.landmarks import Landmarks, View, fit_identity, fit_view
from relit.shape.lift import Lifted, lift
from relit.shape.multiview import refine
from relit.shape.sight import Sight, head_crop
from relit.shape.surface import MESH_SIZE, Surface
from relit.shape.template import template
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

    @classmethod
    def of(cls, pixels: Array, face: FoundFace) -> "Shot":
        landmarks = steadied(pixels, face).landmarks
        suits_facemesh = face.view.pose.turn < _FACEMESH_MOST_TURN and face.is_sure
        if suits_facemesh and (stock := facemesh_landmarks(pixels, face.window)):
            landmarks += stock
        return cls(pixels, landmarks)


def fit_photos(shots: Sequence[Shot], known: Face | None = None) -> tuple[Face, list[View]]:
    """The face that one person's photos show, and its view in each.

    A `known` face, fitted to earlier photos, is the start, and the shape is held near it.
    """
    if known:
        base, weights, spread = known.shape, np.zeros(0), _KNOWN_SPREAD
        views = [_posed(known, shot) for shot in shots]
    else:
        base, spread = template().mean, 1.0
        weights, views = fit_identity([shot.landmarks for shot in shots])
    chosen = _most_varied(views)
    if max(view.pose.turn for view in views) < _LEAST_TELLING_TURN:
        return _painted(base if known else template().shape(weights), shots, views), views

    images, crops = zip(*(head_crop(shots[i].pixels, views[i]) for i in chosen), strict=True)
    landmarks = [shots[i].landmarks.transformed(x) for i, x in zip(chosen, crops, strict=True)]
    starts = [views[i].transformed(x) for i, x in zip(chosen, crops, strict=True)]
    shape, refined = refine(base, weights, images, landmarks, starts, spread=spread)
    bare = replace(Face.average(), shape=shape)
    views = [_posed(bare, shot) for shot in shots]
    for index, view, to_crop in zip(chosen, refined, crops, strict=True):
        views[index] = view.transformed(cv2.invertAffineTransform(to_crop))
    sights = [Sight(*each, bare.surface) for each in zip(images, refined, strict=True)]
    return Face(shape, *texture_from(sights)), views


def paint(face: Face, shots: Sequence[Shot]) -> tuple[Face, list[View]]:
    """Give a known shape its texture from photos, which need not be registered to it."""
    views = [_posed(face, shot) for shot in shots]
    return _painted(face.shape, shots, views), views


def lift_view(pixels: Array, surface: Surface, view: View, size: int = TEXTURE_SIZE) -> Lifted:
    """A photo in the UV of the surface that it shows."""
    mesh = surface.moved(view.expression)
    normals = resample(grid_normals(mesh), size)
    occluder = mesh, grid_triangles(MESH_SIZE)
    return lift(pixels, view.pose, surface.moved(view.expression, size), normals, occluder)


def _posed(face: Face, shot: Shot) -> View:
    return fit_view(shot.landmarks, face.landmarks(shot.landmarks.layout))


def _most_varied(views: Sequence[View]) -> list[int]:
    """A few views, from the most frontal outwards. More would cost time and add only blur."""
    directions = np.array([view.pose.to_camera for view in views])
    chosen = [int(directions[:, 2].argmax())]
    while len(chosen) < min(len(views), _MOST_VIEWS):
        closeness = (directions @ directions[chosen].T).max(1)
        closeness[chosen] = np.inf
        chosen.append(int(closeness.argmin()))
    return sorted(chosen, key=lambda index: views[index].pose.turn)


def _painted(shape: Array, shots: Sequence[Shot], views: Sequence[View]) -> Face:
    surface, sights = Surface(shape), []
    for index in _most_varied(views):
        image, to_crop = head_crop(shots[index].pixels, views[index])
        sights.append(Sight(image, views[index].transformed(to_crop), surface))
    return Face(shape, *texture_from(sights))
