"""What the fusion weighs: signs that a photo and a person are alike. Higher is always more alike.

Evidence comes in stages, cheapest first, so that a comparison can stop when it is sure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from relit.arrays import Array
from relit.matching.engine import agreement
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe, Way
from relit.matching.engine.references import REFERENCES, References
from relit.matching.engine.relief import relief_likeness
from relit.networks.embedding import Embedder

WAYS: tuple[Way, ...] = ("plain", "adapted", "restored")
_DRAWN_BESIDE_EMBEDDINGS = 7
"""Where embeddings carry most of the weight, drawing more of a cohort gained little."""


@dataclass(frozen=True, eq=False)
class Lineup:
    """People who meet many photos, with what that needs of them made once."""

    people: Sequence[Person]
    _references: dict[Embedder, References] = field(default_factory=dict, init=False, repr=False)

    def references(self, embed: Embedder) -> References:
        if embed not in self._references:
            each = [person.embeddings[embed.identity] for person in self.people]
            self._references[embed] = References(each) if each[1:] else each[0].references
        return self._references[embed]


@dataclass(frozen=True)
class Cosines:
    """The photo's embeddings, each against each of a person's `REFERENCES`."""

    sources: tuple[tuple[Embedder, Way], ...]
    most_others = 64
    """How many of a cohort are measured besides the person."""

    @property
    def names(self) -> list[str]:
        return [f"{e.name} {way} {to}" for e, way in self.sources for to in REFERENCES]

    def __call__(self, probe: Probe, lineup: Lineup) -> Array:
        """(people, names)."""
        return np.hstack(
            [
                lineup.references(embed).cosines(probe.embedding(embed, way), probe.to_camera)
                for embed, way in self.sources
            ]
        )


@dataclass(frozen=True)
class Drawing:
    """The person posed and relit to match the photo, compared with it pixel by pixel.

    For a `bare` shape, the depth networks compare the two as well.
    """

    most_others: int = 12
    bare: bool = False

    @property
    def names(self) -> list[str]:
        return [*agreement.NAMES, *["relief"] * self.bare]

    def __call__(self, probe: Probe, lineup: Lineup) -> Array:
        drawn = np.array([agreement.measure(probe, each.face) for each in lineup.people])
        if not self.bare:
            return drawn
        return np.c_[drawn, [relief_likeness(probe, each.face) for each in lineup.people]]


Stage = Cosines | Drawing


@cache
def stages_for(embedders: Sequence[Embedder], *, textured: bool) -> tuple[Stage, ...]:
    """The fastest embedding alone decides most clear photos."""
    if not (textured and embedders):
        return (Drawing(bare=not textured),)
    sources = tuple((each, way) for each in embedders for way in WAYS)
    return Cosines(sources[:1]), Cosines(sources), Drawing(_DRAWN_BESIDE_EMBEDDINGS)


def readings(probe: Probe) -> Array:
    """Those of `conditions.READINGS`, which need no embedding."""
    found, kinds = probe.found, (probe.is_cropped, probe.is_pooled)
    return np.array([found.error_mm, found.blur_mm, found.view.pose.turn, *kinds])


def clarities(probe: Probe) -> Array:
    """For each embedding, how little adapting it to damage changes what it sees, up to one.

    That measures any kind of damage alike. It is NaN for a user's model, which is not adapted.
    """
    return np.array(
        [
            probe.embedding(each) @ probe.embedding(each, "adapted") if each.stock else np.nan
            for each in probe.engine.embedders
        ]
    )


def soundnesses(person: Person, embedders: Sequence[Embedder]) -> Array:
    """For each embedding, how like the enrolment photos are to their blurred copies, up to one.

    Grain and blocks lower it, since a blur takes them away. It is NaN where it cannot be told.
    """
    stored = (person.embeddings.get(each.identity) if each.stock else None for each in embedders)
    return np.array([x.soundness if x else np.nan for x in stored])
