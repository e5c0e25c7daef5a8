"""A photo made ready to be compared: its face found, and what every candidate shares computed."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.geometry.window import crop
from relit.io.depth import Camera
from relit.io.files import PathLike
from relit.io.landmarks import read_landmarks
from relit.io.photo import Photo, PhotoLike, read_photo
from relit.matching.engine.engine import Engine
from relit.matching.engine.portrait import Portrait
from relit.networks import embedding, restorer
from relit.networks.embedding import Embedder
from relit.networks.exposure import brighten
from relit.shape.finder import FoundFace, find_faces, follow, look, pick_face, steady_landmarks
from relit.shape.landmarks import Landmarks, View, fit_view
from relit.shape.template import layout

_DECODED_SIDE = 1400
_AMPLE_FACE_SIDE = 200
_LARGE_FROM_SIDE = 100
_FEWEST_PIXELS_ACROSS = 26
_STEADY_FROM_ERROR_MM = 1.4
_GIVEN_LAYOUTS = {7: "paper", 68: "multipie", 468: "facemesh"}
_GIVEN_ERROR_MM = 1.0


@dataclass(frozen=True, eq=False)
class Probe:
    """Lives only as long as its comparisons; nothing of it is ever stored."""

    photo: Photo
    found: FoundFace
    engine: Engine
    _vectors: dict[object, Array] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def small(self) -> Portrait:
        return Portrait.of(self.photo.pixels, self.found, restorer.SIZE)

    @cached_property
    def finest(self) -> Portrait:
        """Twice as large as `small`, if the photo has the pixels for it."""
        if self.small.window.side < _LARGE_FROM_SIDE:
            return self.small
        return Portrait.of(self.photo.pixels, self.found, 2 * restorer.SIZE)

    @cached_property
    def restored(self) -> Portrait:
        return self.small.restored()

    @cached_property
    def aligned(self) -> Array:
        """The (112, 112, 3) crop that 2D recognisers take."""
        return _aligned(self.photo.pixels, self.found.landmarks, self.found.view)

    def embedding(self, embed: Embedder) -> Array:
        if embed not in self._vectors:
            self._vectors[embed] = embed(brighten(self.aligned))
        return self._vectors[embed]

    @cached_property
    def restored_embedding(self) -> Array:
        return self.engine.embedders[-1](
            brighten(_aligned(self.restored.image, self.restored.landmarks, self.restored.view))
        )


def _aligned(pixels: Array, landmarks: Landmarks, view: View) -> Array:
    window = embedding.aligned_window(landmarks.points, view.pose.to_camera[0])
    return crop(pixels, window, embedding.SIZE)


def acquire(
    photo: PhotoLike,
    engine: Engine,
    *,
    face: int | None = None,
    landmarks: Array | PathLike | None = None,
    camera: Camera | None = None,
) -> Probe:
    """Find the one face to compare, or raise `NotAcquiredError` with the reason.

    `face` picks among several, from 0 at the left. `landmarks` are 7 (the paper's), 68 or 468
    points in the upright photo's pixels, or a file of them. `camera` gives the focal length.
    """
    if landmarks is None:
        read, faces = read_faces(photo)
        found = pick_face(faces, face, read.name)
        if found.error_mm > _STEADY_FROM_ERROR_MM:
            steady = steady_landmarks(read.pixels, found)
            view = fit_view(steady, layout("dense").mean, found.view, steps=1)
            found = FoundFace(steady, view, found.logit)
    else:
        read = read_photo(photo)
        found = _at_landmarks(read, landmarks)
    if camera:
        focal = camera.fx / read.reduction
        found = replace(found, landmarks=replace(found.landmarks, focal=focal))
    if found.window.side < _FEWEST_PIXELS_ACROSS:
        raise NotAcquiredError(f"the face in {read.name} is too small to tell; move closer")
    return Probe(read, found, engine)


def read_faces(photo: PhotoLike) -> tuple[Photo, list[FoundFace]]:
    """Read a photo and find its faces. A large JPEG is decoded whole only for a small face."""
    read = read_photo(photo, max_side=_DECODED_SIDE)
    faces = find_faces(read.pixels)
    if read.reduction > 1 and max((f.window.side for f in faces), default=0) < _AMPLE_FACE_SIDE:
        whole = read_photo(photo)
        zoom = read.reduction / whole.reduction
        windows = [each.view.zoomed(zoom).pose.window() for each in faces]
        return whole, [look(whole.pixels, each) for each in windows] or find_faces(whole.pixels)
    return read, faces


def _at_landmarks(photo: Photo, given: Array | PathLike) -> FoundFace:
    """The network's landmarks join the given ones, which alone would let any picture be a face."""
    points = read_landmarks(given) if isinstance(given, str | os.PathLike) else np.asarray(given)
    if (
        points.shape[1:] != (2,)
        or len(points) not in _GIVEN_LAYOUTS
        or not np.isfinite(points).all()
    ):
        raise InputError(f"landmarks are 7, 68 or 468 pairs of x and y, not {points.shape}")
    name = _GIVEN_LAYOUTS[len(points)]
    rough = Landmarks(
        name, points, np.full(len(points), 0.02 * np.ptp(points, axis=0).max() + 1e-3)
    )
    window = fit_view(rough, layout(name).mean).pose.window()
    found = follow(photo.pixels, window)
    if found is None:
        raise NotAcquiredError(f"no face at the given landmarks in {photo.name}")
    sigma = np.full(len(points), _GIVEN_ERROR_MM * found.view.pose.scale)
    return replace(found, landmarks=found.landmarks + Landmarks(name, points, sigma))
