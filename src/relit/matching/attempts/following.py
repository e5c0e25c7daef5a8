"""Follow one face through a run of frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from relit.errors import InputError, NotAcquiredError
from relit.io.photo import PhotoLike
from relit.matching.engine.probe import Scene
from relit.shape.finder import FoundFace

MOST_SEARCHED = 900
"""Frames after these are not read."""
_THOROUGH_SEARCHES = 5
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
        """A thorough search of an empty frame is slow, so those grow rare."""
        near = self._last.face.window if self._last else None
        if near and (scene := Scene.of(frame, near=near, thorough=False)).faces:
            return scene
        thorough = self._searches < _THOROUGH_SEARCHES or number.bit_count() == 1
        thorough |= self._crowded > self._seen  # A quick search might miss one of the faces.
        self._searches += thorough
        return Scene.of(frame, thorough=thorough)

    def _pick(self, scene: Scene) -> FoundFace | None:
        if self._index is not None and self._last and scene.faces:
            moves = [face.window.distance(self._last.face.window) for face in scene.faces]
            if min(moves) < _FARTHEST_MOVE:
                return scene.faces[int(np.argmin(moves))]
            if len(scene.faces) != len(self._last.scene.faces):
                return None
        try:
            return scene.pick(self._index)
        except NotAcquiredError:
            return None
