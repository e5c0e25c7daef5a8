"""Verifying for a caller who must not learn who is enrolled.

An unknown name is compared with a stand-in, so that it meets the same errors as an enrolled one,
and takes about as long to refuse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from relit.errors import IncomparableError, InputError, NotAcquiredError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.gallery import Gallery
from relit.gallery.roster import CACHED_PEOPLE
from relit.gallery.sources import CameraLike, as_camera
from relit.io.files import Upload
from relit.matching.attempts.attempt import Attempt
from relit.matching.decisions.judge import Judge
from relit.matching.decisions.results import Observation
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.shape.face import Face


@dataclass(frozen=True)
class Decision(Observation):
    """All that the verifying token is told. Only `decision` depends on who is enrolled.

    `reason` says why nothing was compared.
    """

    decision: Literal["match", "no_match", "not_acquired"]
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.decision == "match"


def decide(
    gallery: Gallery,
    subject: str,
    photos: Sequence[bytes | Upload],
    *,
    fmr: float,
    matcher: str,
    face: int | None,
    live: bool = False,
    camera: CameraLike | None = None,
) -> Decision:
    """Only a fault of the footage itself is told. Any other would show whose record it met.

    How much of the footage is read, and whether it is live, are settled before the name is used.
    """
    judge = gallery.judge(matcher)
    check_threshold(gallery, fmr, matcher)
    take = Attempt(photos, face, None, as_camera(camera), live).take(gallery.engine)
    if take.probe and _matches(gallery, judge, subject, take.probe, fmr):
        return take.told(Decision("match"))
    is_judged = take.probe or take.live is False
    return take.told(Decision("no_match" if is_judged else "not_acquired", take.refusal))


def _matches(gallery: Gallery, judge: Judge, subject: str, probe: Probe, fmr: float) -> bool:
    try:
        person, enrolled = gallery.person(subject), True
    except UnknownSubjectError:
        person, enrolled = _stand_in(gallery.engine, subject), False
    try:
        return bool(judge.verify(subject, judge.pair(probe, person), fmr)) and enrolled
    except NotAcquiredError, IncomparableError, InputError:
        return False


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
