"""Decoded people, kept for a while so that a second comparison need not read them again."""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from relit.errors import GalleryError
from relit.gallery.store import Card, Store
from relit.matching.engine import signatures
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person

CACHED_PEOPLE = 96


class Roster:
    """Reached only through a card, and each enrolment has its own, so none is ever out of date."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine, self._lock = store, engine, threading.Lock()
        self._cache: LRUCache[int, Person] = LRUCache(CACHED_PEOPLE)
        self._version: Any = None

    def of(self, card: Card) -> Person:
        """The person, with the engine's embeddings. Any that had to be made are saved."""
        with self._lock:
            person = self._cache.get(card.id)
        if person is None:
            stored = Person.from_bytes(self._store.record(card))
            if (person := stored.completed(self._engine)) is not stored:
                with suppress(GalleryError):  # A read-only gallery can still be used.
                    self._store.update(self.signed(card, person), person.to_bytes())
            with self._lock:
                self._cache[card.id] = person
        return person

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
                self._version = version
