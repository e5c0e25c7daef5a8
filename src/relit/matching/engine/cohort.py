"""The other faces that a pair's evidence is held against, for the same photo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np

from relit.arrays import Array
from relit.io.archive import open_arrays
from relit.matching.engine.conditions import conditions
from relit.matching.engine.engine import COHORT_FILE, Engine
from relit.matching.engine.evidence import (
    Cosines,
    Drawing,
    Lineup,
    Stage,
    clarities,
    readings,
    soundnesses,
    stages_for,
)
from relit.matching.engine.fusion import Evidence, Fusion
from relit.matching.engine.looks import like_looks, looks_of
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
    _lineups: dict[int, Lineup] = field(default_factory=dict, init=False, repr=False)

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

    def fusion_name(self, engine: Engine) -> str:
        return fusion_name(engine.embedders, own=self.own, textured=self.people[0].textured)

    def score(self, probe: Probe, person: Person, fusion: Fusion) -> float:
        """The default matcher's score. The person is never part of their own cohort."""
        embedders, alone = probe.engine.embedders, Lineup([person])
        place = self._places.get(person.digest, len(self.people))
        like = like_looks(looks_of(person)[None], self._looks)

        def evidence(stage: Stage) -> Evidence:
            others = self._measured(probe, stage)
            own = others[place, None] if place < len(others) else stage(probe, alone)
            counted = np.arange(len(others))[None] != place
            return Evidence(stage.names, own, others, counted, like[:, : len(others)])

        def of_photo() -> Array:
            return conditions(readings(probe), clarities(probe) if person.textured else np.ones(1))

        scores, _ = fusion.cascade(
            [partial(evidence, each) for each in stages_for(embedders, textured=person.textured)],
            partial(probe.once, (conditions, person.textured), of_photo),
            enrolled=self.enrolled,
            soundness=soundnesses(person, embedders),
        )
        return scores.item()

    @cached_property
    def _looks(self) -> Array:
        return np.array([looks_of(person) for person in self.people])

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {person.digest: place for place, person in enumerate(self.people)}

    def _measured(self, probe: Probe, stage: Stage) -> Array:
        count = stage.most_others + 1
        lineup = self._lineups.setdefault(count, Lineup(self.people[:count]))
        return probe.once((self, stage), lambda: stage(probe, lineup))


def fusion_name(embedders: Sequence[Embedder], *, own: bool, textured: bool) -> str:
    kind = ("" if embedders else ", no embedding") if textured else ", shapes"
    return ("own cohort" if own else "synthetic cohort") + kind


@lru_cache(maxsize=4)
def synthetic_people(embedders: tuple[Embedder, ...]) -> tuple[Person, ...]:
    """Made-up faces, by `relit.training.cohort`."""
    with open_arrays(COHORT_FILE) as records:
        stored = [Person.from_bytes(record.tobytes()) for record in records.values()]
    return tuple(person.completed(embedders) for person in stored)
