"""Follow one face through a run of frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError, NotAcquiredError
from relit.io.photo import Photo, PhotoLike, read_photo
from relit.matching.engine.probe import Scene
from relit.shape.finder import FoundFace, dominant, follow

MOST_SEARCHED = 900
"""Frames after these are not read."""
_THOROUGH_SEARCHES, _THOROUGH_AGAIN_FROM = 5, 32
_OPENING_FRAMES, _DETECT_EVERY = 6, 5
_THUMBNAIL, _UNCHANGED_SHARE = (48, 48), 0.08
_MOST_CROWDED = 5
_FARTHEST_MOVE = 0.6


@dataclass(frozen=True, eq=False)
class Sighting:
    scene: Scene
    face: FoundFace

    @property
    def doubt(self) -> float:
        """Lower for a frame that tells more of who it shows."""
        return self.face.error_mm


class RefusedClipError(NotAcquiredError):
    """Frames with no one face to follow. `scene` is the one that best shows why."""

    scene: Scene


class Follower:
    """Picks the face as in a photo, and from then on keeps to the one that the caller chose."""

    def __init__(self, frames: Iterable[PhotoLike], index: int | None) -> None:
        self._frames, self._index = frames, index
        self._last: Sighting | None = None
        self._seen = self._crowded = self._searches = 0
        self._empty: Array | None = None
        self._missed: Scene | None = None

    def __iter__(self) -> Iterator[Sighting]:
        for number, frame in enumerate(islice(self._frames, MOST_SEARCHED)):
            scene = self._search(frame, number)
            if face := self._pick(scene):
                self._last, self._seen = Sighting(scene, face), self._seen + 1
                yield self._last
                continue
            if self._missed is None or len(scene.faces) > len(self._missed.faces):
                self._missed = scene
            self._crowded += len(scene.faces) > 1 and self._index is None
            if self._crowded >= _MOST_CROWDED + self._seen:
                return

    def check(self) -> None:
        """Refuse frames that showed no face, or mostly several, as their photos would be."""
        if self._seen > self._crowded:
            return
        if self._missed is None:
            raise InputError("There are no frames to look at.")
        try:
            self._missed.pick(self._index)
        except NotAcquiredError as error:
            refusal = RefusedClipError(error.message)
            refusal.scene = self._missed
            raise refusal from None

    def _search(self, frame: PhotoLike, number: int) -> Scene:
        """The quickest way that finds a face. Thorough searches are slow, so they grow rare."""
        if self._last:
            near = self._last.face.window
            is_alone = len(self._last.scene.faces) == 1 and isinstance(frame, Photo)
            if is_alone and number >= _OPENING_FRAMES and number % _DETECT_EVERY:
                photo = read_photo(frame)
                if face := follow(photo.pixels, near):
                    return Scene(photo, [face])
            if (scene := Scene.of(frame, near=near, thorough=False)).faces:
                return scene
        # A quick search of a crowd might miss all but one of its faces.
        is_due = self._crowded > self._seen or (
            number >= _THOROUGH_AGAIN_FROM and number.bit_count() == 1
        )
        if not is_due and isinstance(frame, Photo) and self._is_still_empty(frame):
            return Scene(frame, [])
        thorough = is_due or self._searches < _THOROUGH_SEARCHES
        scene = Scene.of(frame, thorough=thorough)
        self._searches += thorough
        if thorough:
            self._empty = None if scene.faces else _thumbnail(scene.photo)
        return scene

    def _is_still_empty(self, photo: Photo) -> bool:
        if self._empty is None:
            return False
        return (
            np.abs(_thumbnail(photo) - self._empty).max() <= _UNCHANGED_SHARE * self._empty.mean()
        )

    def _pick(self, scene: Scene) -> FoundFace | None:
        if self._index is not None and self._last and scene.faces:
            moves = [face.window.distance(self._last.face.window) for face in scene.faces]
            if min(moves) < _FARTHEST_MOVE:
                return scene.faces[int(np.argmin(moves))]
            if len(scene.faces) != len(self._last.scene.faces):
                return None
        try:
            face = scene.pick(self._index)
        except NotAcquiredError:
            return None
        # Someone in the background does not take over when the person at the camera looks away.
        last = self._last
        is_behind = last and last.scene.faces[1:] and dominant([last.face, face]) is last.face
        return None if is_behind else face


def _thumbnail(photo: Photo) -> Array:
    return cv2.resize(floats(photo.pixels[::3, ::3, 1]), _THUMBNAIL, interpolation=cv2.INTER_AREA)
