"""Verifying for a caller who must not learn who is enrolled.

An unknown name is compared with a stand-in, so that it meets the same errors as an enrolled one,
and takes about as long to refuse.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Literal

from relit.errors import NotAcquiredError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.gallery import Gallery
from relit.gallery.roster import CACHED_PEOPLE
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.matching.matchers import score_scale
from relit.shape.face import Face


@dataclass(frozen=True)
class Decision:
    """All that the verifying token is told. `reason` says why a photo was not acquired."""

    decision: Literal["match", "no_match", "not_acquired"]
    reason: str | None = None


def decide(
    gallery: Gallery, subject: str, photo: bytes, *, fmr: float, matcher: str, face: int | None
) -> Decision:
    try:
        result = gallery.verify(subject, photo, fmr=fmr, matcher=matcher, face=face)
    except UnknownSubjectError:
        check_threshold(gallery, fmr, matcher)
        try:
            gallery.judge(matcher).score(Pair(acquire(photo, face=face), _stand_in(subject)))
        except NotAcquiredError as error:
            return Decision("not_acquired", error.message)
        return Decision("no_match")
    # The reason for a failed match would tell what kind of template there is.
    return Decision(result.decision, result.reason if result.decision == "not_acquired" else None)


def check_threshold(gallery: Gallery, fmr: float, matcher: str) -> None:
    """Refuse a matcher or a rate that verifying a textured face would refuse."""
    gallery.judge(matcher).threshold(score_scale(matcher, _average_person()), fmr)


@cache
def _average_person() -> Person:
    return Person.of(replace(Face.average(), texture=Face.average().colours()))


@cache
def _template() -> bytes:
    return _average_person().to_bytes()


@lru_cache(CACHED_PEOPLE)
def _stand_in(subject: str) -> Person:
    """Decoded anew for each name, since a person's first comparison is slower than their next."""
    return Person.from_bytes(_template())
