"""Adding photos or a scan to a person, whose original files are not kept.

All that is added must match the person's first enrolment, which their record keeps for this. So a
run of photos, each like the last, cannot lead to someone else.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError, Option
from relit.gallery.enrolment import MOST_PHOTOS, usable_probes
from relit.gallery.sources import Sources
from relit.io.colour import to_integers
from relit.io.photo import read_photo
from relit.matching.decisions.judge import Judge
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe, acquire
from relit.matching.engine.references import Embeddings
from relit.matching.thresholds import DEFAULT_FMR
from relit.shape.face import Face
from relit.shape.grid import TEXTURE_SIZE
from relit.shape.landmarks import View
from relit.shape.lift import Lifted, merge
from relit.shape.photofit import Shot, fit_photos, paint
from relit.shape.picture import render
from relit.shape.pose import Pose

Rivals = Callable[[Probe], Iterable[tuple[str, Person]]]
"""The other enrolled people whom a photo is most like."""
_DRAWN_SIDE = 256
_DRAWN_VIEW = View(Pose.looking(_DRAWN_SIDE, side_mm=300))
_FROM_THE_FRONT = floats([[0, 0, 1]])
# More photos from one side would only wear the texture away from the first enrolment's.
_PHOTOS_A_SIDE, _SAME_SIDE = 2, np.cos(np.radians(15))
# From a side that the first photos saw, embeddings score a true photo far higher than this.
_SAME_SIDE_FMR = 1e-4
# The cosine to the camera from which `merge` counts a texel as wholly seen.
_LEAST_FACING = 0.4


@dataclass(frozen=True)
class Addition:
    """`photos`, and the person whom a scan or a depth image that came with them gives."""

    photos: Sequence[Probe]
    scanned: Person | None

    @classmethod
    def of(cls, sources: Sources, engine: Engine) -> Addition:
        """Refuses what an enrolment would, but that no photo need be from the front."""
        photos, face = sources.photos()
        if sources.has_shape:
            scanned = sources.person(engine)
            return cls(usable_probes(photos, engine) if photos else [], scanned)
        if sources.shape_only or sources.texture is not None:
            option = Option("shape_only" if sources.shape_only else "texture")
            raise InputError(option, " belongs to a scan. Give photos without it.")
        return cls(usable_probes(photos, engine, face), None)

    def check_shows(self, subject: str, person: Person, judge: Judge, rivals: Rivals) -> None:
        """Each part must pass as the person would at a door, and be nobody else's more."""
        if not person.textured:
            raise InputError(
                f"{subject!r} is a bare shape, which cannot tell whose these files are. Enrol them "
                "anew from their scan and photos, with ",
                Option("replace"),
                ".",
            )
        first = (person.first or person).completed(judge.engine.embedders)
        alone = _without(person, judge)
        for probe in self.photos or [self._drawn(judge.engine)]:
            if not _matches(probe, first, subject, alone):
                raise InputError(
                    f"{probe.photo.name} does not seem to show {subject!r} as they were first "
                    "enrolled. If it does, enrol them anew with ",
                    Option("replace"),
                    "." if judge.engine.embedders else ". Without the embeddings, few photos pass.",
                )
            own = judge.pair(probe, person).score
            for other, rival in rivals(probe):
                if rival.textured and judge.pair(probe, rival).score > own:
                    raise InputError(
                        f"{probe.photo.name} is more like {other!r} than {subject!r}. If they are "
                        "twins, give ",
                        Option("allow_duplicate"),
                        ".",
                    )

    def added_to(self, person: Person, engine: Engine) -> Person:
        """A scan gives the shape, and every photo its embeddings."""
        old = _Part(person.face, _sides(person))
        new = _Part(self.scanned.face, _sides(self.scanned)) if self.scanned else self._seen(person)
        face, sides = old.merged(new) if new else old
        photos = () if self.scanned and not self.scanned.textured else self.photos
        better = Person.of(face, engine, photos, size=(self.scanned or person).size)
        if better.defect:
            raise InputError(f"with this scan, the face would be {better.defect}")
        earlier = person.embeddings
        joined = {name: _joined(earlier.get(name), x) for name, x in better.embeddings.items()}
        embeddings = {**earlier, **joined}
        return replace(better, embeddings=embeddings, sides=sides, first=person.first or person)

    def _seen(self, person: Person) -> _Part | None:
        """The face in those photos that are from a side which the record has seen little of."""
        known = _sides(person)
        fresh = [
            x for x in self.photos if (known @ x.to_camera > _SAME_SIDE).sum() < _PHOTOS_A_SIDE
        ]
        if not fresh:
            return None
        shots = [Shot.of(each.photo.pixels, each.found) for each in fresh]
        is_from_photos = person.size == "assumed" and len(person.sides) > 0
        face, _ = fit_photos(shots, person.face) if is_from_photos else paint(person.face, shots)
        return _Part(face, floats([each.to_camera for each in fresh]))

    def _drawn(self, engine: Engine) -> Probe:
        """The scan as a photo."""
        if not (self.scanned and self.scanned.textured):
            raise InputError("A bare shape cannot show whose it is. Add it with a photo of them.")
        pixels = to_integers(render(self.scanned.face, _DRAWN_VIEW, (_DRAWN_SIDE, _DRAWN_SIDE)))
        return acquire(replace(read_photo(pixels), name="the scan"), engine)


class _Part(NamedTuple):
    """A face, and the (P, 3) sides from which its texture was seen."""

    face: Face
    sides: Array

    def merged(self, new: _Part) -> _Part:
        """The new shape, with each texel from whichever of the two faced it."""
        if new.face.texture is None:
            return _Part(replace(self.face, shape=new.face.shape), self.sides)
        # The first layer sets the exposure, so it is the most frontal, as at enrolment.
        parts = sorted((self, new), key=lambda part: -part.sides[:, 2].max())
        texture, _ = merge([part._layer() for part in parts])
        seen = np.maximum(self.face.visibility, new.face.visibility)
        return _Part(Face(new.face.shape, texture, seen), np.concatenate([self.sides, new.sides]))

    def _layer(self) -> Lifted:
        facing = (self.face.surface.normals(TEXTURE_SIZE) @ self.sides.T).max(2)
        seen = facing.clip(_LEAST_FACING) * self.face.visibility
        return Lifted(self.face.colours(), floats(seen))


def _matches(probe: Probe, known: Person, subject: str, judge: Judge) -> bool:
    result = judge.verify(subject, judge.pair(probe, known), DEFAULT_FMR)
    if result.score is None or result.threshold is None:
        raise InputError(
            f"Cannot tell whether {probe.photo.name} shows {subject!r}: {result.reason}."
        )
    if result and judge.engine.embedders and (known.sides @ probe.to_camera > _SAME_SIDE).any():
        tail = judge.tails[judge.scale(textured=True)]
        return result.score >= tail.threshold(_SAME_SIDE_FMR)
    return bool(result)


def _without(person: Person, judge: Judge) -> Judge:
    """The cohort would take the improved person for someone other than their first enrolment."""

    @cache
    def cohort(textured: bool) -> Cohort:
        whole = judge.cohort(textured)
        return replace(whole, people=tuple(x for x in whole.people if x.digest != person.digest))

    return replace(judge, cohort=cohort)


def _sides(person: Person) -> Array:
    return person.sides if len(person.sides) else _FROM_THE_FRONT


def _joined(earlier: Embeddings | None, new: Embeddings) -> Embeddings:
    """The vectors of all the photos, with the improved face's renders and the first smears."""
    parts = [each for each in (earlier, new) if each and len(each.photos)] or [new]
    blurred = [each.blurred for each in parts if len(each.blurred)] or [new.blurred]
    photos = _capped(*(each.photos for each in parts))
    return Embeddings(photos, new.renders, _capped(*blurred), parts[0].smeared)


def _capped(*parts: Array) -> Array:
    """The rows of the earliest and the latest photos, as many as one enrolment may have."""
    rows, half = np.concatenate(parts), MOST_PHOTOS // 2
    return np.concatenate([rows[:half], rows[half:][-half:]])
