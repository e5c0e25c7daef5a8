"""Putting a new or an improved person into the gallery, unless their face is someone else's."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from relit.errors import InputError, NotAcquiredError, Option
from relit.gallery.entries import DuplicateFaceError, Entry, Terms, UnknownSubjectError
from relit.gallery.improvement import Addition
from relit.gallery.roster import Roster
from relit.gallery.shortlist import Shortlist
from relit.gallery.sources import Sources
from relit.gallery.store import Card, Store
from relit.matching.decisions.judge import Judge
from relit.matching.engine import signatures
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.matching.thresholds import rate_per_comparison

_RIVALS = 3
_NEWCOMERS_REFUSED = 3e-4
"""The share of new people who may be taken for someone enrolled, whatever the gallery's size."""
_ONLY_TWINS_ABOVE = 0.85
"""A cosine of signatures. The tail would pass 1 in a large gallery, and then refuse nobody."""


class Registrar:
    def __init__(self, store: Store, roster: Roster, shortlist: Shortlist, engine: Engine) -> None:
        self._store, self._roster, self._shortlist, self._engine = store, roster, shortlist, engine

    def admit(
        self, subject: str, person: Person, terms: Terms, replacing: bool, allow_duplicate: bool
    ) -> Entry:
        earlier = self._store.entry(subject) if replacing else None
        entry = terms.entry(subject, textured=person.textured, earlier=earlier)
        card = self._card(entry, person, allow_duplicate)
        models = self._engine.models
        self._store.add([(card, person.to_bytes())], models=models, replacing=replacing)
        return entry

    def improve(
        self, subject: str, sources: Sources, terms: Terms, judge: Judge, allow_duplicate: bool
    ) -> Entry:
        """Of two improvements at once, the slower builds on the other."""
        earlier = self._store.card(subject)
        addition = Addition.of(sources, self._engine)

        def rivals(probe: Probe) -> Iterator[tuple[str, Person]]:
            for card in [] if allow_duplicate else self._shortlist.search(probe, _RIVALS)[0]:
                with suppress(UnknownSubjectError):  # Removed this moment.
                    if card.entry.subject != subject:
                        yield card.entry.subject, self._roster.of(card)

        while True:
            known = self._roster.of(earlier)
            try:
                addition.check_shows(subject, known, judge, rivals)
            except NotAcquiredError as error:
                raise InputError(error.message) from error
            person = addition.added_to(known, self._engine)
            entry = terms.applied_to(earlier.entry)
            card = self._card(entry, person, allow_duplicate)
            if self._store.improve(earlier, card, person.to_bytes(), self._engine.models):
                return entry
            earlier = self._store.card(subject)

    def _card(self, entry: Entry, person: Person, allow_duplicate: bool) -> Card:
        card = self._roster.signed(Card(entry, "", np.empty(0)), person)
        if not allow_duplicate and self._store.database.exists():
            self._check_new_face(card)
        return card

    def _check_new_face(self, card: Card) -> None:
        if not (tail := self._engine.fitted.tails.get(signatures.scale(card.kind))):
            return  # Without the stock embeddings, no likeness is sure enough.
        others, people = self._shortlist.likest(card)
        surely = tail.threshold(rate_per_comparison(_NEWCOMERS_REFUSED, max(people, 1)))
        surely = min(surely, _ONLY_TWINS_ABOVE)
        for other in others:
            name = other.entry.subject
            alike = other.kind == card.kind and other.signature @ card.signature > surely
            if alike and name != card.entry.subject:
                raise DuplicateFaceError(
                    f"This face is enrolled already, as {name!r}. If it is their twin's, give ",
                    Option("allow_duplicate"),
                    ".",
                )
