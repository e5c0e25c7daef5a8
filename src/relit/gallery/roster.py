"""Decoded people, kept for a while so that a second comparison need not read them again."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from relit.errors import GalleryError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.store import Card, Store
from relit.matching.engine import signatures
from relit.matching.engine.cohort import FEWEST_OWN, Cohort
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person

CACHED_PEOPLE = 160
_SEARCHED_FOR_A_COHORT = 200


class Roster:
    """Reached only through a card, and each enrolment has its own, so none is ever out of date."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine, self._lock = store, engine, threading.Lock()
        self._cache: LRUCache[int, Person] = LRUCache(CACHED_PEOPLE)
        self._version: Any = None
        self._cohorts: dict[bool, tuple[list[Card], Cohort]] = {}

    def of(self, card: Card) -> Person:
        """The person, with the engine's embeddings. Any that had to be made are saved."""
        with self._lock:
            person = self._cache.get(card.id)
        if person is None:
            stored = Person.from_bytes(self._store.record(card))
            if (person := stored.completed(self._engine.embedders)) is not stored:
                with suppress(GalleryError):  # A read-only gallery can still be used.
                    self._store.update(self.signed(card, person), person.to_bytes())
            with self._lock:
                self._cache[card.id] = person
        return person

    def cohort(self, textured: bool) -> Cohort:
        """Of those who were enrolled first, so that newcomers leave a large gallery's scores be."""
        cohorts = self._cohorts
        if textured not in cohorts:
            first, enrolled = self._store.first_cards(_SEARCHED_FOR_A_COHORT)
            cards = [card for card in first if card.entry.textured == textured]
            people = self._each(cards if len(cards) >= FEWEST_OWN else [])
            cohort = Cohort.of(people, self._engine, textured=textured, enrolled=enrolled)
            cohorts[textured] = [card for card in cards if card.entry.expires], cohort
        return cohorts[textured][1]

    def _each(self, cards: list[Card]) -> Iterator[Person]:
        for card in cards:
            with suppress(UnknownSubjectError):  # Removed this moment.
                yield self.of(card)

    def signed(self, card: Card, person: Person) -> Card:
        """The card with this engine's signature of the person."""
        kind = signatures.kind_of(self._engine, textured=person.textured)
        return replace(card, kind=kind, signature=signatures.of_person(person, self._engine))

    def catch_up(self) -> None:
        """Let go of whoever has been erased, by this process or another."""
        with self._lock:
            if (version := self._store.version()) != self._version:
                held = list(self._cache)
                for gone in set(held) - {card.id for card in self._store.cards(held)}:
                    del self._cache[gone]
                self._version, self._cohorts = version, {}
            elif any(c.entry.has_expired for cards, _ in self._cohorts.values() for c in cards):
                self._cohorts = {}
