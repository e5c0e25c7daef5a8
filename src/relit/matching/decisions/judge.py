"""Scores into decisions. Verifying, identifying and scoring lists all decide here."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from relit.errors import NotAcquiredError
from relit.matching.decisions.results import Candidate, Identification, Verification
from relit.matching.engine.engine import Engine
from relit.matching.engine.pair import Pair
from relit.matching.matchers import matcher_named, score_scale
from relit.matching.thresholds import Tail, check_rate, check_support, rate_per_comparison


@dataclass(frozen=True)
class Judge:
    """A matcher's name, its engine, and the impostor tails by score scale."""

    matcher: str
    engine: Engine
    tails: Mapping[str, Tail]

    def __post_init__(self) -> None:
        matcher_named(self.matcher)

    def scale(self, *, textured: bool) -> str:
        return score_scale(self.matcher, self.engine, textured=textured)

    def score(self, pair: Pair) -> float:
        """A finite score, or `NotAcquiredError`."""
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
        found = Candidate(subject, self.score(pair), self.threshold(scale, fmr))
        reason = uncalibrated(scale) if found.threshold is None else None
        return Verification(
            "match" if found else "no_match", subject, found.score, found.threshold, reason
        )

    def identify(
        self, pairs: Iterable[tuple[str, Pair]], *, people: int, fpir: float, top: int
    ) -> Identification:
        """Score the first `top` of a shortlist, and more of it for as long as nobody matches.

        The rate is shared out over all `people`, since any of them could have been shortlisted.
        """
        rate = rate_per_comparison(fpir, max(people, 1))
        ranked: list[tuple[float, Candidate]] = []
        extrapolated, reason = False, None
        for subject, pair in pairs:
            try:
                score = self.score(pair)
            except NotAcquiredError as error:
                reason = reason or error.message
                continue
            scale = self.scale(textured=pair.person.textured)
            if tail := self.tails.get(scale):
                ranked.append((tail.rarity(score), Candidate(subject, score, tail.threshold(rate))))
                extrapolated |= not tail.supports(rate)
            else:
                ranked.append((-math.inf, Candidate(subject, score, None)))
                reason = uncalibrated(scale)
            if len(ranked) >= top and any(candidate for _, candidate in ranked):
                break
        if not ranked:
            return Identification("not_acquired" if reason else "unknown", reason=reason)
        ranked.sort(key=lambda each: (bool(each[1]), each[0], each[1].score), reverse=True)
        best = tuple(candidate for _, candidate in ranked[:top])
        if best[0]:
            return Identification("match", best[0].subject, best, extrapolated)
        return Identification("unknown", None, best, extrapolated, reason)


def uncalibrated(scale: str) -> str:
    return f"{scale} has no threshold, so nothing matches until you run `relit calibrate`"
