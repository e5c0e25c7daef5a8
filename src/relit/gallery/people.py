"""Decoded people, kept for a while so that a second comparison need not read them again."""

import threading

from cachetools import LRUCache

from relit.gallery.models import embedding_identity
from relit.gallery.store import Card, Store
from relit.matching.person import Person

CACHED_PEOPLE = 96


class People:
    """Reached only through a card, and each enrolment has its own, so none is ever out of date."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._cache: LRUCache[int, tuple[str | None, Person]] = LRUCache(CACHED_PEOPLE)

    def of(self, card: Card) -> Person:
        identity = embedding_identity()
        with self._lock:
            kept = self._cache.get(card.id)
        if kept is None or kept[0] != identity:
            kept = identity, Person.from_bytes(self._store.template(card))
            with self._lock:
                self._cache[card.id] = kept
        return kept[1]

    def forget(self, card: Card) -> None:
        with self._lock:
            self._cache.pop(card.id, None)
