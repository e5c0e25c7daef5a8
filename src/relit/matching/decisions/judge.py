"""Scores into decisions. Verifying, identifying and scoring lists all decide here."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from relit.errors import IncomparableError, InputError, NotAcquiredError, Option
from relit.matching.attempts.scanned import Scanned
from relit.matching.decisions.results import Candidate, Identification, Verification
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.engine import Engine
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.pair import Matcher, Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.matching.matchers import SCAN_MATCHER, matcher_named, name_of, score_scale
from relit.matching.thresholds import Tail, check_rate, check_support, rate_per_comparison


@dataclass(frozen=True)
class Judge:
    """A matcher, and what it works with. `cohort(textured)` gives a kind's cohort."""

    matcher: str | Matcher
    engine: Engine
    fitted: Fitted
    cohort: Callable[[bool], Cohort]

    def __post_init__(self) -> None:
        matcher_named(self.matcher)

    @property
    def tails(self) -> dict[str, Tail]:
        return self.fitted.tails

    def pair(self, probe: Probe, person: Person) -> Pair:
        cohort = self.cohort(person.textured)
        return Pair(probe, person, cohort, self.fitted.fusions[cohort.fusion_name(self.engine)])

    def scale(self, *, textured: bool) -> str:
        own = self.cohort(textured).own
        return score_scale(self.matcher, self.engine.embedders, textured=textured, own=own)

    def score(self, pair: Pair) -> float:
        """A finite score, or else `NotAcquiredError` or `IncomparableError`."""
        if pair.person.defect:
            raise IncomparableError(unsafe(pair.person))
        if isinstance(pair.probe, Scanned) and name_of(self.matcher) != SCAN_MATCHER:
            name = pair.probe.photo.name
            raise InputError(f"{name} is a scan; give ", Option("matcher"), f" {SCAN_MATCHER}")
        score = float(matcher_named(self.matcher)(pair))
        if not math.isfinite(score):
            raise NotAcquiredError(
                f"too little of the face shows in {pair.probe.photo.name}; face the camera"
            )
        return score

    def threshold(self, scale: str, fmr: float) -> float | None:
        """None for a scale that has not been calibrated, on which nothing matches."""
        check_rate(fmr, "fmr")
        if scale not in self.tails:
            return None
        check_support(self.tails[scale].count, fmr, f"the calibration of {scale}")
        return self.tails[scale].threshold(fmr)

    def verify(self, subject: str, pair: Pair, fmr: float) -> Verification:
        scale = self.scale(textured=pair.person.textured)
        if pair.person.defect:
            return Verification("no_match", subject, reason=unsafe(pair.person))
        found = Candidate(subject, self.score(pair), self.threshold(scale, fmr))
        reason = uncalibrated(scale) if found.threshold is None else None
        return Verification(
            "match" if found else "no_match", subject, found.score, found.threshold, reason
        )

    def identify(
        self,
        pairs: Iterable[tuple[str, Pair]],
        *,
        deciding: int,
        people: int,
        fpir: float,
        top: int,
    ) -> Identification:
        """Decide by the first `deciding` pairs of a shortlist. The rest only fill up the `top`.

        The rate is shared out over all `people`, since any of them could have been shortlisted.
        """
        rate = rate_per_comparison(fpir, max(people, 1))
        ranked: list[tuple[float, Candidate]] = []
        extrapolated, reason, failure = False, None, None
        for place, (subject, pair) in enumerate(pairs):
            try:
                score = self.score(pair)
            except NotAcquiredError as error:
                failure = failure or error.message
                continue
            except IncomparableError as error:
                reason = reason or f"{subject} is left out: {error}"
                continue
            scale = self.scale(textured=pair.person.textured)
            if (tail := self.tails.get(scale)) and place < deciding:
                ranked.append((tail.rarity(score), Candidate(subject, score, tail.threshold(rate))))
                extrapolated |= not tail.supports(rate)
            else:
                ranked.append((-math.inf, Candidate(subject, score, None)))
                reason = reason if tail else uncalibrated(scale)
        if failure and not ranked:
            return Identification("not_acquired", reason=failure)
        ranked.sort(key=lambda each: (bool(each[1]), each[0], each[1].score), reverse=True)
        best = tuple(candidate for _, candidate in ranked[:top])
        if passing := tuple(candidate.subject for _, candidate in ranked if candidate):
            several = f"several people match: {', '.join(passing)}" if passing[1:] else None
            return Identification("match", passing[0], best, extrapolated, several, passing[1:])
        return Identification("unknown", None, best, extrapolated, reason)


def unsafe(person: Person) -> str:
    return f"nothing matches until they are enrolled anew, as their stored face is {person.defect}"


def uncalibrated(scale: str) -> str:
    return f"{scale} has no threshold, so nothing matches until you run `relit calibrate`"
