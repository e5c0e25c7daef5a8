"""People in the database: a small card for each, which searches read, and a large record."""

import json
import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import GalleryError, Option
from relit.gallery.database import PAGE_BYTES, Database
from relit.gallery.entries import AlreadyEnrolledError, Entry, UnknownSubjectError
from relit.gallery.events import note_change
from relit.gallery.seal import BrokenSealError

# SQLite wipes a deleted record, but may have left copies behind while it balanced its trees.
# Only the start of a record is ever moved so, and this keeps everything else out of that part.
_PADDING = bytes(PAGE_BYTES)
_CARDS_A_TRANSACTION = 2000
SECOND_LOOK_SECONDS = 24 * 3600
_log = logging.getLogger("relit")


@dataclass(frozen=True, eq=False, slots=True)
class Card:
    """`signature` serves shortlists among cards of its `kind`. `id` names this one enrolment.

    Someone who was enrolled anew or improved has a new `id`, and keeps their `first_id`.
    """

    entry: Entry
    kind: str
    signature: Array
    id: int = 0
    first_id: int | None = None

    @property
    def number(self) -> int:
        """What the log knows the person by."""
        return self.first_id or self.id


class Store:
    """Every method is atomic, and safe beside other threads and processes."""

    def __init__(self, path: Path, key: bytes | None = None) -> None:
        self.database, self._said_stuck = Database(path, key), False

    def add(
        self,
        people: Iterable[tuple[Card, bytes]],
        *,
        models: Mapping[str, str],
        replacing: bool = False,
    ) -> None:
        """Store cards with their records, and note the `models` that made them, by hash."""
        self.database.create()
        self.purge()
        with self.database.transaction(write=True) as connection:
            for card, record in people:
                earlier = self._find(connection, card.entry.subject)
                if earlier and not replacing:
                    raise self._taken(earlier.entry)
                number = self._enrol(connection, card, record, earlier)
                note_change(self.database, connection, "replace" if earlier else "enroll", number)
            self._note_models(connection, models)

    def improve(self, earlier: Card, card: Card, record: bytes, models: Mapping[str, str]) -> bool:
        """Put what was made from `earlier` in its place, unless someone has changed that since."""
        with self.database.transaction(write=True) as connection:
            present = self._select(connection, "id = ?", [earlier.id])
            if not present or present[0].entry != earlier.entry:
                return False
            number = self._enrol(connection, card, record, earlier)
            note_change(self.database, connection, "add", number, _changes(earlier, card))
            self._note_models(connection, models)
        return True

    def edit(self, subject: str, change: Callable[[Entry], Entry]) -> Entry:
        """Change an entry. The id stays, and with it the cohort and every score."""
        self.purge()
        with self.database.transaction(write=True) as connection:
            if not (earlier := self._find(connection, subject)):
                raise self._unknown(subject)
            card = replace(earlier, entry=change(earlier.entry))
            name = card.entry.subject
            if name != subject and self._find(connection, name):
                raise AlreadyEnrolledError(f"The name {name!r} is taken. Choose another.")
            if changes := _changes(earlier, card):
                query = "UPDATE cards SET tag = ?, expires = ?, card = ? WHERE id = ?"
                connection.execute(query, [*self._columns(card), card.id])
                note_change(self.database, connection, "edit", card.number, changes)
        return card.entry

    def number(self, subject: str) -> int | None:
        with self.database.transaction() as connection:
            card = self._find(connection, subject)
        return card.number if card else None

    def names(self, numbers: Collection[int]) -> dict[int, str]:
        """The present names of those of these people who have not been erased."""
        names: dict[int, str] = {}
        for some in _batches(list(numbers)):
            with self.database.transaction() as connection:
                for column in ("id",) if self.database.is_format_1 else ("id", "first_id"):
                    cards = self._select(connection, _among(column, some), some)
                    names |= {card.number: card.entry.subject for card in cards}
        return names

    def entry(self, subject: str) -> Entry | None:
        """Whoever has this name, even if they have expired and wait to be erased."""
        if not self.database.exists():
            return None
        self.purge()
        with self.database.transaction() as connection:
            card = self._find(connection, subject)
        return card.entry if card else None

    def check_vacant(self, subject: str) -> None:
        if entry := self.entry(subject):
            raise self._taken(entry)

    def remove(self, subject: str) -> Card:
        with self.database.transaction(write=True) as connection:
            if not (card := self._find(connection, subject)):
                raise self._unknown(subject)
            delete_person(connection, card.id)
            note_change(self.database, connection, "remove")
        self.purge()
        return card

    def purge(self) -> None:
        """Erase those who have expired, if they were also seen to have a day or more ago.

        So one run with a wrong clock loses nobody. They are hidden from the first moment.
        """
        with self.database.transaction() as connection:
            due, sightings = self._overdue(connection)
            if not due and sightings == self.database.settings.get("sightings", []):
                return
        try:
            with self.database.transaction(write=True) as connection:
                due, sightings = self._overdue(connection)
                noted = self.database.settings.get("sightings", [])
                for card in due:
                    delete_person(connection, card.id)
                    note_change(self.database, connection, "expire")
                self.database.change_settings(connection, sightings=sightings)
        except GalleryError as error:
            if not self._said_stuck:
                _log.warning("Expired people are hidden, but cannot be erased. %s", error)
            self._said_stuck = True
            return
        for card in due:
            _log.warning("Erased %r, who expired on %s", card.entry.subject, card.entry.expires)
        if set(sightings) - set(noted):
            _log.warning(
                "By this clock (%s UTC), someone in %s has expired. They no longer match, and "
                "will be erased a day from now.",
                time.strftime("%Y-%m-%d %H:%M", time.gmtime(sightings[-1])),
                self.database.path,
            )

    def _overdue(self, connection: sqlite3.Connection) -> tuple[list[Card], list[float]]:
        """Who is to be erased now, and the times at which the others were first seen expired."""
        now = time.time()
        # A sighting that lies in the future was made by a wrong clock.
        seen = [each for each in self.database.settings.get("sightings", []) if each <= now]
        ripe = max((each for each in seen if each <= now - SECOND_LOOK_SECONDS), default=0)
        due = [c for c in self._select(connection, "expires <= ?", [ripe]) if c.entry.has_expired]
        query = "SELECT 1 FROM cards WHERE expires > ? AND expires <= ?"
        fresh = connection.execute(query, [max(seen, default=0), now]).fetchone()
        return due, [each for each in seen if each > ripe] + [now] * bool(fresh)

    def card(self, subject: str) -> Card:
        self.purge()
        with self.database.transaction() as connection:
            card = self._find(connection, subject)
        if card is None or card.entry.has_expired:
            raise self._unknown(subject)
        return card

    def ids(self) -> Array:
        """Every enrolment's id, in order."""
        with self.database.transaction() as connection:
            rows = connection.execute("SELECT id FROM cards")
            ids = [each for (each,) in rows]
            if not all(type(each) is int for each in ids):
                raise BrokenSealError
        return np.sort(np.array(ids, np.int64))

    def cards(self, ids: Sequence[int] | Array, *, expired: bool = False) -> Iterator[Card]:
        """The cards of these ids, less the removed and `expired`. Writers get turns in between."""
        for some in _batches(ids):
            with self.database.transaction() as connection:
                cards = self._select(connection, _among("id", some), some)
            yield from (card for card in cards if expired or not card.entry.has_expired)

    def first_cards(self, count: int) -> tuple[list[Card], int]:
        """The earliest enrolments, less the expired, and how many there are in all."""
        with self.database.transaction() as connection:
            cards = self._select(connection, "1 ORDER BY id LIMIT ?", [count])
            (total,) = connection.execute("SELECT count(*) FROM cards").fetchone()
        return [card for card in cards if not card.entry.has_expired], total

    def record(self, card: Card) -> bytes:
        with self.database.transaction() as connection:
            query = "SELECT template FROM templates WHERE id = ?"
            if row := connection.execute(query, [card.id]).fetchone():
                return self._opened(row[0], _record_place(card))
            if self._select(connection, "id = ?", [card.id]):
                raise BrokenSealError
        raise self._unknown(card.entry.subject)

    def update(self, card: Card, record: bytes | None = None) -> None:
        """Keep a card's new signature, or its new record, unless the person has gone."""
        with self.database.transaction(write=True) as connection:
            # The entry may have been edited since the card was read.
            for present in self._select(connection, "id = ?", [card.id]):
                signed = replace(present, kind=card.kind, signature=card.signature)
                query = "UPDATE cards SET card = ? WHERE id = ?"
                connection.execute(query, [self._sealed_card(signed), card.id])
            if record is not None:
                query = "UPDATE templates SET template = ? WHERE id = ?"
                connection.execute(query, [self._sealed(record, _record_place(card)), card.id])

    def fingerprints(self, ids: Sequence[int] | Array) -> dict[int, int]:
        """For each of these cards that is there, a number that changes with it."""
        found: dict[int, int] = {}
        for some in _batches(ids):
            with self.database.transaction() as connection:
                rows = connection.execute(
                    f"SELECT id, card FROM cards WHERE {_among('id', some)}", some
                )
                found |= {number: hash(sealed) for number, sealed in rows}
        return found

    def version(self) -> tuple[Any, ...]:
        """A value that changes whenever any process changes a card, but not with the log."""
        with self.database.transaction() as connection:
            is_old = self.database.is_format_1
            query = "PRAGMA data_version" if is_old else "SELECT mark FROM revision"
            return connection, connection.execute(query).fetchone()

    def setting(self, name: str) -> dict[str, Any]:
        with self.database.transaction():
            return self.database.settings.get(name, {})

    def calibrate(self, calibrations: dict[str, Any]) -> None:
        with self.database.transaction(write=True) as connection:
            self.database.change_settings(connection, calibrations=calibrations, tails={})
            detail = None if calibrations else "reset"
            note_change(self.database, connection, "calibrate", detail=detail)

    def insert(self, connection: sqlite3.Connection, card: Card, record: bytes) -> None:
        row = card.id, *self._columns(card), card.first_id
        connection.execute("INSERT INTO cards VALUES (?, ?, ?, ?, ?)", row)
        sealed = self._sealed(record, _record_place(card))
        connection.execute("INSERT INTO templates VALUES (?, ?)", [card.id, sealed])

    def _enrol(
        self, connection: sqlite3.Connection, card: Card, record: bytes, earlier: Card | None
    ) -> int:
        """Returns the person's number."""
        # An id from the clock is never used again, even by a gallery restored from a backup.
        (last,) = connection.execute("SELECT coalesce(max(id), 0) FROM cards").fetchone()
        first_id = earlier.number if earlier else None
        card = replace(card, id=max(time.time_ns(), last + 1), first_id=first_id)
        if earlier:
            delete_person(connection, earlier.id)
        self.insert(connection, card, record)
        return card.number

    def _note_models(self, connection: sqlite3.Connection, models: Mapping[str, str]) -> None:
        known = self.database.settings.get("models", {})
        if not models.keys() <= known.keys():
            self.database.change_settings(connection, models={**known, **models})

    def _columns(self, card: Card) -> tuple[bytes, float | None, bytes]:
        tag, expires = self.database.seal.tag(card.entry.subject), card.entry.expires
        return tag, expires.timestamp() if expires else None, self._sealed_card(card)

    def _find(self, connection: sqlite3.Connection, subject: str) -> Card | None:
        cards = self._select(connection, "tag = ?", [self.database.seal.tag(subject)])
        if cards and cards[0].entry.subject != subject:
            raise BrokenSealError
        return cards[0] if cards else None

    def _select(self, connection: sqlite3.Connection, where: str, values: list[Any]) -> list[Card]:
        cards = []
        rows = connection.execute(f"SELECT id, card FROM cards WHERE {where}", values).fetchall()
        for number, sealed in rows:
            text, _, signature = self._opened(sealed, b"card %a" % number).partition(b"\n")
            fields = json.loads(text.decode())
            entry, vector = Entry.from_dict(fields), np.frombuffer(signature, "<f4")
            cards.append(Card(entry, fields["kind"], vector, number, fields.get("first_id")))
        return cards

    def _sealed_card(self, card: Card) -> bytes:
        fields = {**card.entry.to_dict(), "kind": card.kind, "first_id": card.first_id}
        text = json.dumps(fields, ensure_ascii=False)
        content = text.encode() + b"\n" + card.signature.astype("<f4").tobytes()
        return self._sealed(content, b"card %a" % card.id)

    def _sealed(self, content: bytes, place: bytes) -> bytes:
        return _PADDING + self.database.seal.seal(content, place)

    def _opened(self, sealed: object, place: bytes) -> bytes:
        if not isinstance(sealed, bytes) or not sealed.startswith(_PADDING):
            raise BrokenSealError
        return self.database.seal.open(sealed[len(_PADDING) :], place)

    def _unknown(self, subject: str) -> UnknownSubjectError:
        return UnknownSubjectError(
            f"{subject!r} is not enrolled in {self.database.path}. `relit list` shows who is."
        )

    def _taken(self, entry: Entry) -> AlreadyEnrolledError:
        state = "has expired but is not yet erased" if entry.has_expired else "is enrolled already"
        return AlreadyEnrolledError(
            f"{entry.subject!r} {state}. Give ", Option("replace"), " to enrol them anew."
        )


def _batches(ids: Sequence[int] | Array) -> Iterator[list[int]]:
    for start in range(0, len(ids), _CARDS_A_TRANSACTION):
        yield [int(each) for each in ids[start : start + _CARDS_A_TRANSACTION]]


def _among(column: str, values: list[int]) -> str:
    return f"{column} IN ({','.join('?' * len(values))})"


def _changes(old: Card, new: Card) -> str | None:
    """Which fields differ. Their values may name the person, so the log never has them."""
    fields = {"subject": "name", "consent": "consent", "expires": "expiry"}
    differ = (
        x for name, x in fields.items() if getattr(old.entry, name) != getattr(new.entry, name)
    )
    return ", ".join(differ) or None


def delete_person(connection: sqlite3.Connection, card_id: int) -> None:
    connection.execute("DELETE FROM cards WHERE id = ?", [card_id])
    connection.execute("DELETE FROM templates WHERE id = ?", [card_id])


def _record_place(card: Card) -> bytes:
    """Format 1 calls a person's record their template."""
    return b"template %d" % card.id
