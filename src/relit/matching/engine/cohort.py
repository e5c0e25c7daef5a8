"""The other faces that a pair's evidence is held against, for the same photo."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from relit.arrays import Array
from relit.io.archive import open_arrays
from relit.matching.engine.engine import COHORT_FILE, Engine
from relit.matching.engine.evidence import (
    Cosines,
    Drawing,
    Stage,
    clarities,
    known_mean,
    soundnesses,
    stages_for,
)
from relit.matching.engine.fusion import Fusion, conditions, like_skins, moments_among_like
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.networks.embedding import Embedder

FEWEST_OWN, MOST_OWN = Drawing.most_others + 1, Cosines.most_others + 1
"""With fewer different faces than the first, a gallery is no use as its own cohort."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """`people` of one kind: a gallery's `own`, or synthetic. It has `enrolled` people in all."""

    people: tuple[Person, ...]
    own: bool
    enrolled: int = 0

    @classmethod
    def of(
        cls, people: Iterable[Person], engine: Engine, *, textured: bool, enrolled: int = 0
    ) -> Cohort:
        """The first different faces among `people` if there are enough, and else synthetic ones."""
        distinct: dict[bytes, Person] = {}
        for person in people:
            if not person.defect:
                distinct.setdefault(person.digest, person)
            if len(distinct) == MOST_OWN:
                break
        if len(distinct) >= FEWEST_OWN:
            return cls(tuple(distinct.values()), True, enrolled)
        faces = synthetic_people(engine.embedders)
        return cls(faces if textured else tuple(each.bare() for each in faces), False, enrolled)

    @property
    def name(self) -> str:
        """Names the fusion that suits it."""
        return fusion_name(own=self.own, textured=self.people[0].textured)

    def score(self, probe: Probe, person: Person, fusion: Fusion) -> float:
        """The default matcher's score. The person is never part of their own cohort."""
        stages = stages_for(probe.engine.embedders, textured=person.textured)
        place = self._places.get(person.digest, len(self.people))
        like = like_skins(skin_of(person), self._skins)

        def standard(index: int) -> Array:
            stage = stages[index]
            others = self._evidence(probe, stage)
            own = others[place] if place < len(others) else stage(probe, [person])[0]
            counted = np.arange(len(others)) != place
            moments = moments_among_like(others, counted, like[: len(others)])
            return fusion.standardised(stage.names, own, *moments)

        def of_photo() -> Array:
            soundness = known_mean(soundnesses(person, probe.engine.embedders))
            return conditions(known_mean(clarities(probe)), probe.found.view.pose.turn, soundness)

        names = [stage.names for stage in stages]
        score, _ = fusion.cascade(names, standard, enrolled=self.enrolled, conditions=of_photo)
        return float(score)

    @cached_property
    def _skins(self) -> Array:
        return np.array([skin_of(person) for person in self.people])

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {person.digest: place for place, person in enumerate(self.people)}

    def _evidence(self, probe: Probe, stage: Stage) -> Array:
        people = self.people[: stage.most_others + 1]
        return probe.once((self, stage), lambda: stage(probe, people))


def skin_of(person: Person) -> float:
    """The grey of the cheeks, from 0 to 1. Bare shapes are all alike in that."""
    if not person.textured:
        return 0.0
    # A cohort's whole textures would take far longer to decode.
    eighth = np.asarray(cv2.imdecode(person.packed["texture"], cv2.IMREAD_REDUCED_GRAYSCALE_8))
    return float(np.median(eighth[15:20, 7:25])) / 255


def fusion_name(*, own: bool, textured: bool) -> str:
    return ("own cohort" if own else "synthetic cohort") + ("" if textured else ", shapes")


@lru_cache(maxsize=4)
def synthetic_people(embedders: tuple[Embedder, ...]) -> tuple[Person, ...]:
    """Made-up faces, by `relit.training.cohort`."""
    with open_arrays(COHORT_FILE) as records:
        stored = [Person.from_bytes(record.tobytes()) for record in records.values()]
    return tuple(person.completed(embedders) for person in stored)
