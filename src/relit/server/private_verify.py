"""Verifying for a caller who must not learn who is enrolled.

An unknown name is compared with a stand-in, so that it meets the same errors as an enrolled one,
and takes about as long to refuse.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from relit.errors import IncomparableError, InputError, NotAcquiredError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.gallery import Gallery
from relit.gallery.roster import CACHED_PEOPLE
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.shape.face import Face


@dataclass(frozen=True)
class Decision:
    """All that the verifying token is told. `reason` says why a photo was not acquired."""

    decision: Literal["match", "no_match", "not_acquired"]
    reason: str | None = None


def decide(
    gallery: Gallery, subject: str, photo: bytes, *, fmr: float, matcher: str, face: int | None
) -> Decision:
    """Only a fault of the photo itself is told. Any other would show whose record it met."""
    judge = gallery.judge(matcher)
    check_threshold(gallery, fmr, matcher)
    try:
        probe = acquire(photo, gallery.engine, face=face)
    except NotAcquiredError as error:
        return Decision("not_acquired", error.message)
    try:
        person, enrolled = gallery.person(subject), True
    except UnknownSubjectError:
        person, enrolled = _stand_in(gallery.engine, subject), False
    try:
        matches = judge.verify(subject, judge.pair(probe, person), fmr)
    except (NotAcquiredError, IncomparableError, InputError):
        return Decision("no_match")
    return Decision("match" if enrolled and matches else "no_match")


def check_threshold(gallery: Gallery, fmr: float, matcher: str) -> None:
    """Refuse a matcher or a rate that verifying a textured face would refuse."""
    judge = gallery.judge(matcher)
    judge.threshold(judge.scale(textured=True), fmr)


@lru_cache(1)
def _record(engine: Engine) -> bytes:
    return Person.of(replace(Face.average(), texture=Face.average().colours()), engine).to_bytes()


@lru_cache(CACHED_PEOPLE)
def _stand_in(engine: Engine, subject: str) -> Person:
    """Decoded anew for each name, since a person's first comparison is slower than their next."""
    return replace(Person.from_bytes(_record(engine)), defect="")
