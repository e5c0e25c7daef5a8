"""Verifying and identifying: from what a caller shows to a decision."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from relit.errors import InputError, NotAcquiredError, Option
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.pictures import Explanation
from relit.gallery.roster import Roster
from relit.gallery.shortlist import Shortlist
from relit.gallery.store import Card
from relit.matching.attempts.attempt import Attempt
from relit.matching.attempts.scanned import Scanned
from relit.matching.decisions.judge import Judge
from relit.matching.decisions.results import Identification, Verification
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.matching.thresholds import check_rate

_LONGEST_SHORTLIST = 1000


@dataclass(frozen=True)
class Claim:
    """That an attempt shows `subject`, to be decided at the false match rate `fmr`."""

    judge: Judge
    subject: str
    person: Person
    fmr: float

    def verify(self, attempt: Attempt) -> Verification:
        return self._decided(attempt)[0]

    def explain(self, attempt: Attempt) -> Verification | Explanation:
        """With pictures, unless nothing was compared."""
        result, pair = self._decided(attempt)
        return Explanation.of(result, pair) if pair else result

    def _decided(self, attempt: Attempt) -> tuple[Verification, Pair | None]:
        judge, subject = self.judge, self.subject
        threshold = judge.threshold(judge.scale(textured=self.person.textured), self.fmr)
        take = attempt.take(judge.engine)
        reason = take.refusal
        if take.probe:
            pair = judge.pair(take.probe, self.person)
            try:
                return take.told(judge.verify(subject, pair, self.fmr)), pair
            except NotAcquiredError as error:
                reason = error.message
        refused: Final = "no_match" if take.live is False else "not_acquired"
        return take.told(Verification(refused, subject, None, threshold, reason)), None


@dataclass(frozen=True)
class Search:
    """For whoever an attempt shows, giving the share `fpir` of strangers somebody's name."""

    judge: Judge
    roster: Roster
    shortlist: Shortlist
    fpir: float

    def identify(self, attempt: Attempt, *, compared: int, top: int) -> Identification:
        check_rate(self.fpir, "fpir")
        if not (0 < top <= _LONGEST_SHORTLIST and 0 < compared <= _LONGEST_SHORTLIST):
            raise InputError(
                Option("top"), " and ", Option("shortlist"), f" are from 1 to {_LONGEST_SHORTLIST}."
            )
        take = attempt.take(self.judge.engine)
        if isinstance(take.probe, Scanned):
            raise InputError(f"{take.probe.photo.name} is a scan, which only verify and score take")
        if take.probe:
            return take.told(self._searched(take.probe, compared, top))
        refused: Final = "unknown" if take.live is False else "not_acquired"
        return take.told(Identification(refused, reason=take.refusal))

    def _searched(self, probe: Probe, compared: int, top: int) -> Identification:
        cards, people = self.shortlist.search(probe, compared)
        deciding = len(cards)
        if top > deciding:
            listed = {card.id for card in cards}
            cards += [c for c in self.shortlist.search(probe, top)[0] if c.id not in listed]
        pairs = self._pairs(probe, cards)
        return self.judge.identify(pairs, deciding=deciding, people=people, fpir=self.fpir, top=top)

    def _pairs(self, probe: Probe, cards: Sequence[Card]) -> Iterator[tuple[str, Pair]]:
        for card in cards:
            with suppress(UnknownSubjectError):  # Removed since the shortlist was drawn.
                yield card.entry.subject, self.judge.pair(probe, self.roster.of(card))
