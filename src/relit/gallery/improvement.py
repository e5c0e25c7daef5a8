"""Adding photos or a scan to a person, whose original files are not kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError, NotAcquiredError, Option
from relit.gallery.enrolment import MOST_PHOTOS
from relit.gallery.sources import Sources, _is_scan
from relit.io.colour import to_integers
from relit.io.photo import PhotoLike
from relit.matching.decisions.judge import Judge
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Embeddings, Person
from relit.matching.engine.probe import Probe, acquire
from relit.matching.engine.quality import Quality
from relit.matching.thresholds import DEFAULT_FMR
from relit.shape.face import Face
from relit.shape.grid import TEXTURE_SIZE
from relit.shape.landmarks import View
from relit.shape.lift import Lifted, merge
from relit.shape.photofit import Shot, lift_view, paint
from relit.shape.picture import render
from relit.shape.pose import Pose

_DRAWN_SIDE = 256


@dataclass(frozen=True)
class Addition:
    """Either `photos`, or the person whom a scan or a depth image gives alone: `scanned`."""

    photos: Sequence[Probe] = ()
    scanned: Person | None = None

    @classmethod
    def of(cls, sources: Sources, engine: Engine) -> "Addition":
        if sources.depth is not None or any(map(_is_scan, sources.files)) or not sources.files:
            return cls(scanned=sources.person(engine))
        if sources.shape_only:
            raise InputError(Option("shape_only"), " adds a scan's shape, and photos give none.")
        return cls(_usable_probes(sources.files, engine, sources.face))  # type: ignore[arg-type]

    def added_to(self, person: Person, subject: str, judge: Judge) -> Person:
        engine = judge.engine
        first = (person.first or person).completed(engine.embedders)
        self._check_shows(first, subject, _without(person, judge))
        if self.scanned:
            shape, size = self.scanned.face.shape, self.scanned.size
            layers = _layers(self.scanned, shape) + _layers(person, shape)
        else:
            shape, size = person.face.shape, person.size
            shots = [Shot.of(each.photo.pixels, each.found) for each in self.photos]
            views = paint(person.face, shots)[1]
            surface = person.face.surface
            layers = _layers(person, shape) + [
                lift_view(shot.pixels, surface, view)
                for shot, view in zip(shots, views, strict=True)
            ]
        face = Face(shape, *merge(layers))
        better = Person.of(face, engine, self.photos, size=size)
        embeddings = dict(person.embeddings)
        for model, new in better.embeddings.items():
            each = (x.embeddings.get(model) for x in (person, self.scanned, better) if x)
            embeddings[model] = _joined([x for x in each if x], new)
        return replace(better, embeddings=embeddings, first=first if first.textured else None)

    def _check_shows(self, first: Person, subject: str, judge: Judge) -> None:
        for probe in self.photos:
            if not judge.verify(subject, judge.pair(probe, first), DEFAULT_FMR):
                raise InputError(f"{probe.photo.name} does not seem to show {subject!r}")
        if self.scanned:
            shown, known = (self.scanned, first) if self.scanned.textured else (first, self.scanned)
            view = View(Pose.looking(_DRAWN_SIDE, side_mm=300))
            probe = acquire(to_integers(render(shown.face, view, (_DRAWN_SIDE,) * 2)), judge.engine)
            if not judge.verify(subject, judge.pair(probe, known), DEFAULT_FMR):
                raise InputError(f"the scan does not seem to show {subject!r}")


def _without(person: Person, judge: Judge) -> Judge:
    @cache
    def cohort(textured: bool) -> Cohort:
        whole = judge.cohort(textured)
        return replace(whole, people=tuple(x for x in whole.people if x.digest != person.digest))

    return replace(judge, cohort=cohort)


def _layers(person: Person, shape: Array) -> list[Lifted]:
    face = person.face
    if face.texture is None:
        return []
    facing = np.maximum(face.surface.normals(TEXTURE_SIZE)[..., 2], 0.4)
    return [Lifted(face.texture, floats(facing * face.visibility))]


def _joined(parts: list[Embeddings], new: Embeddings) -> Embeddings:
    if not (parts := [each for each in parts if len(each.photos)]):
        return new
    photos = np.concatenate([each.photos for each in parts])
    blurred = np.concatenate([each.blurred for each in parts if len(each.blurred)] or [new.blurred])
    return Embeddings(photos, new.renders, blurred)


def _usable_probes(photos: Sequence[PhotoLike], engine: Engine, face: int | None) -> list[Probe]:
    if len(photos) > MOST_PHOTOS:
        raise InputError(f"enrol from 1 to {MOST_PHOTOS} photos, not {len(photos)}")
    try:
        probes = [acquire(photo, engine, face=face) for photo in photos]
    except NotAcquiredError as error:
        raise InputError(error.message) from error
    for probe in probes:
        if defect := Quality.of(probe.photo.pixels, probe.found).defect:
            raise InputError(f"the face in {probe.photo.name} is {defect}")
    return probes
