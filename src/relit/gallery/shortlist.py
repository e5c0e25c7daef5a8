"""An exact search of every signature, held in memory and kept in step with the store."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from relit.arrays import Array
from relit.errors import GalleryError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.models import embedding_identity
from relit.gallery.people import People
from relit.gallery.store import Card, Store
from relit.matching.person import probe_signature, signature_kind
from relit.matching.probe import Probe

_BLOCK_ROWS = 2048
_log = logging.getLogger("relit")


class _Block(NamedTuple):
    """Signatures of one kind. A change replaces one block, so a search needs no lock."""

    kind: str
    ids: Array
    signatures: Array


class Shortlist:
    def __init__(self, store: Store, people: People) -> None:
        self._store, self._people, self._lock = store, people, threading.Lock()
        self._blocks: list[_Block] = []
        self._version: Any = None
        self._embedding: str | None = None

    def search(self, probe: Probe, count: int) -> tuple[list[Card], int]:
        """The `count` likeliest people of each kind, best first, and the size of the gallery."""
        blocks = self._current()
        rankings = []
        for kind in sorted({block.kind for block in blocks}):
            wanted = np.asarray(probe_signature(probe, kind), np.float32)
            alike = [block for block in blocks if block.kind == kind]
            distances = -np.concatenate([block.signatures @ wanted for block in alike])
            best = np.argpartition(distances, min(count, len(distances)) - 1)[:count]
            ids = np.concatenate([block.ids for block in alike])
            rankings.append(ids[best[np.argsort(distances[best])]].tolist())
        order = [each for each in chain(*zip_longest(*rankings)) if each is not None]
        cards = sorted(self._store.cards(order), key=lambda card: order.index(card.id))
        return cards, sum(len(block.ids) for block in blocks)

    def _current(self) -> list[_Block]:
        self._store.purge()
        with self._lock:
            if self._embedding != embedding_identity():
                self._blocks, self._version, self._embedding = [], None, embedding_identity()
            if (version := self._store.version()) != self._version:
                self._blocks, self._version = self._caught_up(), version
            return self._blocks

    def _caught_up(self) -> list[_Block]:
        ids = self._store.ids()
        held = np.concatenate([ids[:0], *(block.ids for block in self._blocks)])
        gone = np.setdiff1d(held, ids, assume_unique=True)
        blocks = [kept for block in self._blocks if len((kept := _without(block, gone)).ids)]
        new = np.setdiff1d(ids, held, assume_unique=True)
        is_current = {block.kind: True for block in blocks}
        for start in range(0, len(new), _BLOCK_ROWS):
            by_kind = defaultdict(list)
            for card in self._store.cards(new[start : start + _BLOCK_ROWS]):
                with suppress(UnknownSubjectError):
                    card = self._refreshed(card, is_current)
                    by_kind[card.kind].append(card)
            for kind, cards in by_kind.items():
                _extend(blocks, kind, cards)
        return blocks

    def _refreshed(self, card: Card, is_current: dict[str, bool]) -> Card:
        """One person of a kind shows whether the models in use still make that kind."""
        if card.kind not in is_current:
            is_current[card.kind] = signature_kind(self._people.of(card)) == card.kind
            if not is_current[card.kind]:
                _log.warning("The embedding has changed; describing the enrolled faces anew, once")
        if is_current[card.kind]:
            return card
        person = self._people.of(card)
        card = replace(card, kind=signature_kind(person), signature=person.signature)
        with suppress(GalleryError):  # A read-only gallery can still be searched.
            self._store.update(card)
        return card


def _without(block: _Block, gone: Array) -> _Block:
    kept = ~np.isin(block.ids, gone)
    return block if kept.all() else _Block(block.kind, block.ids[kept], block.signatures[kept])


def _extend(blocks: list[_Block], kind: str, cards: Iterable[Card]) -> None:
    ids, signatures = map(np.array, zip(*((c.id, c.signature) for c in cards), strict=True))
    for index, block in enumerate(blocks):
        if block.kind == kind and len(block.ids) + len(ids) <= _BLOCK_ROWS:
            joined = np.vstack([block.signatures, signatures], dtype=np.float32)
            blocks[index] = _Block(kind, np.append(block.ids, ids), joined)
            return
    blocks.append(_Block(kind, ids, signatures.astype(np.float32, copy=False)))
