"""What the fusion weighs: signs that a photo and a person are alike. Higher is always more alike.

Evidence comes in stages, cheapest first, so that a comparison can stop when it is sure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from relit.arrays import Array
from relit.matching.engine import agreement
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe, Way
from relit.networks.embedding import Embedder

WAYS: tuple[Way, ...] = ("plain", "adapted", "restored")
_REFERENCES = ("photos", "blurred", "view")
_DRAWN_BESIDE_EMBEDDINGS = 7
"""Where embeddings carry most of the weight, drawing more of a cohort gained nothing."""


@dataclass(frozen=True)
class Cosines:
    """The photo's embeddings, each against those of the enrolment photos, of their blurred copies,
    and of renders of the enrolled face from the photo's direction."""

    sources: tuple[tuple[Embedder, Way], ...]
    most_others = 64
    """How many of a cohort are measured besides the person."""

    @property
    def names(self) -> list[str]:
        return [f"{e.name} {way} {to}" for e, way in self.sources for to in _REFERENCES]

    def __call__(self, probe: Probe, people: Sequence[Person]) -> Array:
        """(people, names)."""
        references = {
            embed: np.array(
                [x.embeddings[embed.identity].references(probe.to_camera) for x in people]
            )
            for embed in {embed for embed, _ in self.sources}
        }
        return np.hstack([references[e] @ probe.embedding(e, way) for e, way in self.sources])


@dataclass(frozen=True)
class Drawing:
    """The person posed and relit to match the photo, compared with it pixel by pixel."""

    most_others: int = 12
    names = list(agreement.NAMES)  # noqa: RUF012

    def __call__(self, probe: Probe, people: Sequence[Person]) -> Array:
        return np.array([agreement.measure(probe, person.face) for person in people])


Stage = Cosines | Drawing


@cache
def stages_for(embedders: Sequence[Embedder], *, textured: bool) -> tuple[Stage, ...]:
    """The fastest embedding alone decides most clear photos."""
    if not (textured and embedders):
        return (Drawing(),)
    first, *others = ((each, way) for each in embedders for way in WAYS)
    return Cosines((first,)), Cosines(tuple(others)), Drawing(_DRAWN_BESIDE_EMBEDDINGS)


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


def known_mean(each: Array) -> Array:
    """Of (..., M) `clarities` or `soundnesses`; one if none is known."""
    known = np.isfinite(each).sum(-1)
    return np.where(known, np.nansum(each, -1) / np.maximum(known, 1), 1)
