"""What a caller shows in one try, and the one probe that it gives."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import cast

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError, Option
from relit.io.depth import Camera
from relit.io.files import PathLike
from relit.io.photo import PhotoLike
from relit.io.scan import is_scan
from relit.matching.attempts.choosing import best_sightings
from relit.matching.attempts.following import Follower, RefusedClipError, Sighting
from relit.matching.attempts.footage import Footage, frames_of, held, is_clip
from relit.matching.attempts.liveness import TURN_YOUR_HEAD, Verdict, watch
from relit.matching.attempts.observing import observe
from relit.matching.attempts.pooling import by_person, pool
from relit.matching.attempts.scanned import Scanned
from relit.matching.decisions.results import Observation
from relit.matching.engine.engine import Engine
from relit.matching.engine.probe import Probe, Scene
from relit.shape.finder import FoundFace

__all__ = ["Attempt", "Footage", "Take"]

_SECONDS_BETWEEN_FRAMES = 0.2
_TELLING_ERROR_MM = 1.5
"""A frame that is less clear may differ from the others by its damage alone."""


@dataclass(frozen=True)
class Take:
    """An attempt, looked at. Without a `probe`, `refusal` says why nothing is to be compared."""

    scene: Scene | None = None
    face: FoundFace | None = None
    probe: Probe | None = None
    refusal: str | None = None
    frames: int = 0
    live: bool | None = None

    def told[Result: Observation](self, result: Result) -> Result:
        """A result with what the attempt showed. A match needs no advice."""
        seen = observe(self.scene, self.face) if self.scene else Observation()
        advice = None if result else seen.advice
        if self.refusal and self.refusal.endswith(TURN_YOUR_HEAD):
            advice = "; ".join(filter(None, [TURN_YOUR_HEAD, advice]))
        seen = replace(seen, frames=self.frames, live=self.live, advice=advice)
        return replace(result, **vars(seen))


@dataclass(frozen=True)
class Attempt:
    """`face` picks among several, from 0 at the left. `live` asks for a turning head."""

    footage: Sequence[Footage]
    face: int | None = None
    landmarks: Array | PathLike | None = None
    camera: Camera | None = None
    live: bool = False

    def probe(self, engine: Engine) -> Probe:
        """The probe, or else `NotAcquiredError`."""
        take = self.take(engine)
        if take.probe is None:
            raise NotAcquiredError(take.refusal or "")
        return take.probe

    def take(self, engine: Engine) -> Take:
        first, *more = footage = [held(each) for each in self.footage]
        if isinstance(first, str | os.PathLike) and is_scan(first) and not (more or self.live):
            return Take(probe=Scanned.of(first, engine), frames=1)
        if not (more or is_clip(first) or self.live):
            return self._of_photo(cast(PhotoLike, first), engine)
        if self.landmarks is not None:
            raise InputError(Option("landmarks"), " belong to one photo, not to a clip.")
        every = _SECONDS_BETWEEN_FRAMES / (2 if self.live else 1)
        with closing(frames_of(footage, every=every)) as frames:
            follower = Follower(frames, self.face)
            verdict = watch(follower) if self.live else Verdict(None, best_sightings(follower))
        try:
            follower.check()
        except RefusedClipError as error:
            return Take(error.scene, refusal=error.message)
        if verdict.reason:
            best = verdict.sightings[0]
            return Take(best.scene, best.face, None, verdict.reason, 0, verdict.live)
        return self._of_sightings(verdict.sightings, engine)

    def _of_photo(self, photo: PhotoLike, engine: Engine) -> Take:
        scene = None
        try:
            scene = Scene.of(photo) if self.landmarks is None else Scene.at(photo, self.landmarks)
            face = scene.pick(self.face if self.landmarks is None else None)
        except NotAcquiredError as error:
            return Take(scene, refusal=error.message)
        return self._of_sightings([Sighting(scene, face)], engine)

    def _of_sightings(self, sightings: Sequence[Sighting], engine: Engine) -> Take:
        scenes, refusal = {}, None
        for each in sightings:
            try:
                scenes[each.scene.probe(each.face, engine, self.camera)] = each.scene
            except NotAcquiredError as error:
                refusal = error.message
        if not scenes:
            return Take(sightings[0].scene, sightings[0].face, refusal=refusal)
        views, *others = by_person(list(scenes))
        seen = Take(scenes[views[0]], views[0].found)
        if self.live and others:
            return replace(seen, refusal="the face changes into another as it turns", live=False)
        if any(len(x) == len(views) and x[0].found.error_mm < _TELLING_ERROR_MM for x in others):
            return replace(seen, refusal="the frames show more than one person; come one at a time")
        return replace(seen, probe=pool(views), frames=len(views), live=self.live or None)
