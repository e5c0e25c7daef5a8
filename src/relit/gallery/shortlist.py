"""An exact search of every signature, held in memory and kept in step with the store."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from relit.arrays import Array, floats
from relit.errors import GalleryError
from relit.gallery.entries import UnknownSubjectError
from relit.gallery.roster import Roster
from relit.gallery.store import Card, Store
from relit.matching.engine import signatures
from relit.matching.engine.engine import Engine
from relit.matching.engine.probe import Probe

_BLOCK_ROWS = 2048
_log = logging.getLogger("relit")


class _Block(NamedTuple):
    """Signatures of one kind. A change replaces one block, so a search needs no lock."""

    kind: str
    ids: Array
    signatures: Array


class Shortlist:
    def __init__(self, store: Store, roster: Roster, engine: Engine) -> None:
        self._store, self._roster, self._engine = store, roster, engine
        self._blocks: list[_Block] = []
        self._version: Any = None
        self._lock = threading.Lock()

    def forget(self, card: Card) -> None:
        with self._lock:
            self._blocks = _without(self._blocks, np.array([card.id]))

    def search(self, probe: Probe, count: int) -> tuple[list[Card], int]:
        """The `count` likeliest people of each kind by turns, and the size of the gallery."""
        blocks = self._current()
        rankings = [
            _nearest(blocks, kind, signatures.of_probe(probe, kind), count)
            for kind in sorted({block.kind for block in blocks})
        ]
        order = [each for each in chain(*zip_longest(*rankings)) if each is not None]
        cards = sorted(self._store.cards(order), key=lambda card: order.index(card.id))
        return cards, sum(len(block.ids) for block in blocks)

    def likest(self, card: Card) -> tuple[list[Card], int]:
        """The two nearest to a card of those of its kind, and the size of the gallery."""
        blocks = self._current()
        ids = _nearest(blocks, card.kind, card.signature, 2)
        return list(self._store.cards(ids)), sum(len(block.ids) for block in blocks)

    def _current(self) -> list[_Block]:
        self._store.purge()
        with self._lock:
            if (version := self._store.version()) != self._version:
                self._blocks, self._version = self._caught_up(), version
            return self._blocks

    def _caught_up(self) -> list[_Block]:
        ids = self._store.ids()
        held = np.concatenate([ids[:0], *(block.ids for block in self._blocks)])
        blocks = _without(self._blocks, np.setdiff1d(held, ids, assume_unique=True))
        new = np.setdiff1d(ids, held, assume_unique=True)
        said = False
        for start in range(0, len(new), _BLOCK_ROWS):
            by_kind = defaultdict(list)
            for card in self._store.cards(new[start : start + _BLOCK_ROWS]):
                with suppress(UnknownSubjectError):
                    if card.kind != signatures.kind_of(self._engine, textured=card.entry.textured):
                        if not said:
                            _log.warning("The embeddings have changed; describing the faces anew")
                        card, said = self._refreshed(card), True
                    by_kind[card.kind].append(card)
            for kind, cards in by_kind.items():
                _extend(blocks, kind, cards)
        return blocks

    def _refreshed(self, card: Card) -> Card:
        card = self._roster.signed(card, self._roster.of(card))
        with suppress(GalleryError):  # A read-only gallery can still be searched.
            self._store.update(card)
        return card


def _nearest(blocks: list[_Block], kind: str, wanted: Array, count: int) -> list[int]:
    if not (alike := [block for block in blocks if block.kind == kind]):
        return []
    distances = -np.concatenate([block.signatures @ floats(wanted) for block in alike])
    best = np.argpartition(distances, min(count, len(distances)) - 1)[:count]
    return np.concatenate([block.ids for block in alike])[
        best[np.argsort(distances[best])]
    ].tolist()


def _without(blocks: list[_Block], gone: Array) -> list[_Block]:
    left = [(block, ~np.isin(block.ids, gone)) for block in blocks]
    return [
        block if kept.all() else _Block(block.kind, block.ids[kept], block.signatures[kept])
        for block, kept in left
        if kept.any()
    ]


def _extend(blocks: list[_Block], kind: str, cards: Iterable[Card]) -> None:
    ids, vectors = map(np.array, zip(*((c.id, c.signature) for c in cards), strict=True))
    for index, block in enumerate(blocks):
        if block.kind == kind and len(block.ids) + len(ids) <= _BLOCK_ROWS:
            joined = np.vstack([block.signatures, vectors], dtype=np.float32)
            blocks[index] = _Block(kind, np.append(block.ids, ids), joined)
            return
    blocks.append(_Block(kind, ids, vectors.astype(np.float32, copy=False)))
