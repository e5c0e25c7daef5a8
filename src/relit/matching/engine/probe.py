"""A photo made ready to be compared: its face found, and what every candidate shares computed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.geometry.window import Window, crop, inside_photo, transform_points
from relit.io.colour import to_grey
from relit.io.depth import Camera
from relit.io.files import PathLike
from relit.io.landmarks import read_landmarks
from relit.io.photo import Photo, PhotoLike, read_photo
from relit.matching.engine.engine import Engine
from relit.matching.engine.portrait import PORTRAIT_SIZE, Portrait
from relit.networks.embedding import SIZE, Embedder, aligned_window
from relit.networks.restorer import restore
from relit.shape.finder import FoundFace, find_faces, follow, look, pick_face, steadied
from relit.shape.landmarks import Landmarks, fit_view
from relit.shape.picture import BACKDROP
from relit.shape.template import layout

type Way = Literal["plain", "adapted", "restored"]
"""A photo is embedded by a model as it is, by the adapted model, or by that after the restorer."""
_TURNED_FROM_DEGREES, _CROPPED_BELOW_SHARE = 58, 0.6
_LEAST_SHARE_OF_FEATURES = 0.85
_RIM_PIXELS = 7
_DECODED_SIDE = 1400
_AMPLE_FACE_SIDE = 200
_LARGE_FROM_SIDE = 100
_FEWEST_PIXELS_ACROSS = 18
_STEADY_FROM_ERROR_MM = 1.4
_GIVEN_LAYOUTS = {7: "paper", 68: "multipie", 468: "facemesh"}
_GIVEN_ERROR_MM = 1.0


@dataclass(frozen=True, eq=False)
class Probe:
    """Lives only as long as its comparisons; nothing of it is ever stored."""

    photo: Photo
    found: FoundFace
    engine: Engine
    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    is_pooled: ClassVar[bool] = False

    def once[Result](self, key: object, compute: Callable[[], Result]) -> Result:
        """What every candidate shares is computed for the first, and kept with the probe."""
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    @cached_property
    def to_camera(self) -> Array:
        return self.found.view.pose.to_camera

    @property
    def is_turned(self) -> bool:
        return self.found.view.pose.turn > _TURNED_FROM_DEGREES

    @property
    def is_cropped(self) -> bool:
        """Whether the photo shows little but the inner face."""
        return bool(self._in_frame.mean() < _CROPPED_BELOW_SHARE)

    @cached_property
    def shows_features(self) -> bool:
        """Whether the eyes, nose and mouth are in frame. Half a face can be fitted to anybody."""
        points, size = self.found.landmarks.points[27:60], self.photo.pixels.shape[1::-1]
        return bool(((points > -1) & (points < size)).all(1).mean() > _LEAST_SHARE_OF_FEATURES)

    @property
    def held_bytes(self) -> int:
        return self.photo.pixels.nbytes

    @cached_property
    def small(self) -> Portrait:
        return Portrait.of(self.photo.pixels, self.found, PORTRAIT_SIZE)

    @cached_property
    def finest(self) -> Portrait:
        """Twice as large as `small`, if the photo has the pixels for it."""
        if self.small.window.side < _LARGE_FROM_SIDE:
            return self.small
        return Portrait.of(self.photo.pixels, self.found, 2 * PORTRAIT_SIZE)

    @cached_property
    def aligned(self) -> Array:
        """The (112, 112, 3) crop that 2D recognisers take."""
        return crop(self.photo.pixels, self._aligned_window, SIZE)

    @property
    def face_alone(self) -> Array:
        """`aligned` on grey. Heavily blurred, hair and background would outweigh the face."""
        points = transform_points(self._aligned_window.to_crop(SIZE), self.found.landmarks.points)
        outline = cv2.convexHull(points.astype(np.int32))
        face = cv2.fillConvexPoly(np.zeros((SIZE, SIZE), np.float32), outline, 1.0)
        face = cv2.blur(cv2.dilate(face, np.ones((_RIM_PIXELS,) * 2)), (5, 5))
        return BACKDROP + (self.aligned - BACKDROP) * face[..., None]

    def embedding(self, embed: Embedder, way: Way = "plain") -> Array:
        run = embed if way == "plain" else embed.adapted
        return self.once(
            (embed, way), lambda: run(self.restored if way == "restored" else self.aligned)
        )

    @cached_property
    def restored(self) -> Array:
        """The aligned crop as a good camera would have seen it in even light.

        Colour, and whatever lies past the photo's edge, would be pure invention, so none is added.
        """
        face = restore(self.aligned, exact=self.engine.exact)
        face = np.dstack([to_grey(face)] * 3) if self.photo.is_grey else face
        return face * self._in_frame[..., None]

    @cached_property
    def restored_grey(self) -> Array:
        """`restored` in the pixels of `finest`."""
        portrait = self.finest
        to_photo = np.vstack([portrait.window.to_photo(portrait.size), [0, 0, 1]])
        return cv2.warpAffine(
            cv2.GaussianBlur(to_grey(self.restored), (0, 0), 0.45 * SIZE / portrait.size),
            self._aligned_window.to_crop(SIZE) @ to_photo,
            portrait.grey.shape,
            flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )

    @cached_property
    def _in_frame(self) -> Array:
        return inside_photo(self.photo.pixels.shape, self._aligned_window, SIZE)

    @cached_property
    def _aligned_window(self) -> Window:
        return aligned_window(self.found.landmarks.points, self.to_camera[0])


@dataclass(frozen=True, eq=False)
class Scene:
    """A photo and its faces, from the left."""

    photo: Photo
    faces: Sequence[FoundFace]

    @classmethod
    def of(cls, photo: PhotoLike, *, near: Window | None = None, thorough: bool = True) -> Scene:
        """Read a photo and find its faces. A large JPEG is decoded whole only for a small face."""
        read = read_photo(photo, max_side=_DECODED_SIDE)
        faces = find_faces(read.pixels, near=near, thorough=thorough)
        widest = max((face.window.side for face in faces), default=0)
        is_whole = read.reduction == 1 or read is photo
        if is_whole or widest >= _AMPLE_FACE_SIDE or not (faces or thorough):
            return cls(read, faces)
        whole = read_photo(photo)
        zoom = read.reduction / whole.reduction
        windows = [each.view.zoomed(zoom).pose.window() for each in faces]
        return cls(whole, [look(whole.pixels, x) for x in windows] or find_faces(whole.pixels))

    @classmethod
    def at(cls, photo: PhotoLike, landmarks: Array | PathLike) -> Scene:
        """The one face at 7 (the paper's), 68 or 468 points, or at those in a file."""
        read = read_photo(photo)
        return cls(read, [_at_landmarks(read, landmarks)])

    def pick(self, index: int | None) -> FoundFace:
        return pick_face(self.faces, index, self.photo.name)

    def probe(self, found: FoundFace, engine: Engine, camera: Camera | None = None) -> Probe:
        """Make one of the faces ready to be compared, or raise `NotAcquiredError`."""
        is_given = found.landmarks.layout != "dense"
        if found.error_mm > _STEADY_FROM_ERROR_MM and not is_given:
            found = steadied(self.photo.pixels, found)
        if camera:
            focal = camera.fx / self.photo.reduction
            found = replace(found, landmarks=replace(found.landmarks, focal=focal))
        if found.window.side < _FEWEST_PIXELS_ACROSS:
            raise NotAcquiredError(
                f"the face in {self.photo.name} is too small to tell; move closer"
            )
        return Probe(self.photo, found, engine)


def acquire(
    photo: PhotoLike,
    engine: Engine | None = None,
    *,
    face: int | None = None,
    landmarks: Array | PathLike | None = None,
    camera: Camera | None = None,
) -> Probe:
    """Find the one face to compare, or raise `NotAcquiredError` with the reason.

    `face` picks among several, from 0 at the left. `landmarks` are 7 (the paper's), 68 or 468
    points in the upright photo's pixels, or a file of them. `camera` gives the focal length.
    """
    scene = Scene.of(photo) if landmarks is None else Scene.at(photo, landmarks)
    found = scene.pick(face if landmarks is None else None)
    return scene.probe(found, engine or Engine.from_environment(), camera)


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
