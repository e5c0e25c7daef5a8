"""The log of a gallery's decisions and changes: writing, reading and forgetting it."""

import heapq
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import Any, get_args

from relit.errors import GalleryError, InputError
from relit.gallery.entries import Moment, moment_of, subject_name
from relit.gallery.events import (
    Action,
    Outcome,
    Row,
    SealedRow,
    calling_token,
    insert_rows,
    note_change,
)
from relit.gallery.seal import BrokenSealError
from relit.gallery.spool import Spool
from relit.gallery.store import SECOND_LOOK_SECONDS, Store
from relit.io.score_writer import csv_cell

DEFAULT_DAYS, _MOST_DAYS = 90, 36_500
_ROWS_A_TRANSACTION = 2000
_LAST_NANOSECOND = 2**63 - 1
_log = logging.getLogger("relit")
_is_paused = ContextVar("is_paused", default=False)


@dataclass(frozen=True, slots=True)
class Event:
    """`subject` is the person's present name, and None once they are erased.

    `token` is None for a call from Python or the command line.
    """

    time: datetime
    action: Action
    outcome: Outcome
    subject: str | None
    token: str | None
    detail: str | None

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON holds them."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        return fields | {"time": self.time.isoformat(timespec="milliseconds")}


def csv_lines(events: Iterable[Event]) -> Iterator[bytes]:
    """A header and a line for each event, in UTF-8, with no cell that a spreadsheet would run."""
    yield ",".join(Event.__slots__).encode() + b"\n"
    for event in events:
        yield b",".join(csv_cell(x or "") for x in event.to_dict().values()) + b"\n"


class Log:
    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database
        self._spool = Spool(store.database.path)
        self._said_stuck = self._has_spooled = False

    def read(
        self,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        subject: str | None = None,
        token: str | None = None,
        action: str | None = None,
        outcome: str | None = None,
        limit: int | None = None,
    ) -> list[Event]:
        """The events from `since` to just before `until`, oldest first; with `limit`, the last."""
        _check_among(action, Action, "action")
        _check_among(outcome, Outcome, "outcome")
        if limit is not None and not 0 < limit <= _LAST_NANOSECOND:
            raise InputError(f"The limit is 1 or more, not {limit}.")
        start, end = _nanoseconds(since, 0), _nanoseconds(until, _LAST_NANOSECOND)
        self._store.purge()
        self.tidy()
        number = None if subject is None else self._store.number(subject_name(subject))
        if subject is not None and number is None:
            return []
        wanted = (
            row
            for row in self.rows(start, end)
            if number in (None, row.number)
            and token in (None, row.token)
            and action in (None, row.action)
            and outcome in (None, row.outcome)
        )
        rows = list(islice(wanted, limit))
        names = self._store.names({row.number for row in rows if row.number})
        return [_event(row, names.get(row.number or 0)) for row in reversed(rows)]

    def rows(self, start: int = 0, end: int = _LAST_NANOSECOND) -> Iterator[Row]:
        """Those that are still kept, of a span of nanoseconds, newest first."""
        start = max(start, self._horizon(time.time()))
        with self._database.transaction():
            waiting = [row for _, row in self._genuine(self._spool.waiting())]
        waiting = sorted((row for row in waiting if start <= row.nanoseconds < end), key=_age)
        merged = heapq.merge(waiting, self._stored(start, end), key=_age)
        for _, together in groupby(merged, _age):
            yield from dict.fromkeys(together)

    def record(
        self, action: Action, subject: str | None, outcome: Outcome, detail: str | None = None
    ) -> None:
        """Log what changed nothing, such as a decision. A failure only warns: doors must work.

        A name that nobody has is not kept. It may be an erased one, or a mistyped password.
        """
        if _is_paused.get():
            return
        try:
            number = None if subject is None else self._store.number(subject_name(subject))
            if not self._database.is_writable():
                raise GalleryError(f"{self._database.path} is read-only.")
            row = Row.now(action, number, outcome=outcome, detail=detail)
            is_due = self._spool.append(row.sealed(self._database.seal))
        except (GalleryError, OSError) as error:
            if not self._said_stuck:
                _log.warning("Decisions are not being logged. %s", error)
            self._said_stuck = True
            return
        self._said_stuck, self._has_spooled = False, True
        if is_due:
            self.tidy()

    @contextmanager
    def by(self, token: str | None) -> Iterator[None]:
        """Log the block's calls, in this thread or task, as made for the token of this name."""
        before = calling_token.set(token)
        try:
            yield
        finally:
            calling_token.reset(before)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out the block's decisions, as for a warm-up. Changes are always logged."""
        before = _is_paused.set(True)
        try:
            yield
        finally:
            _is_paused.reset(before)

    @property
    def days(self) -> int:
        """How long events are kept."""
        with self._database.transaction():
            return self._database.settings.get("log_days", DEFAULT_DAYS)

    def keep(self, days: int) -> None:
        """Keep events for this long. Older ones are hidden at once, and erased a day later."""
        if not (isinstance(days, int) and 1 <= days <= _MOST_DAYS):
            raise InputError(f"The log is kept for 1 to {_MOST_DAYS:,} days, not {days!r}.")
        with self._database.transaction(write=True) as connection:
            self._database.change_settings(connection, log_days=days, log_sighting=None)
            note_change(self._database, connection, "log_keep", detail=f"{days} days")
        self.tidy()

    def tidy(self) -> None:
        """Move waiting decisions into the gallery and erase old events, if it can be done now."""
        with suppress(GalleryError):
            # The first round may only finish a move that was interrupted.
            for _ in range(1 + self._spool.taken.exists()):
                if not self._spool.is_empty():
                    self._move_waiting()
            self._erase_old()

    def close(self) -> None:
        """Leave the gallery as one file, unless others are still deciding."""
        if self._has_spooled:
            self._has_spooled = False
            self.tidy()

    def _move_waiting(self) -> None:
        """The file goes only once a second look, under the lock, finds it all committed."""
        for _ in range(2):
            with self._database.transaction(write=True, patient=False) as connection:
                rows = [sealed for sealed, _ in self._genuine(self._spool.take())]
                if not insert_rows(connection, rows):
                    self._spool.drop_taken()
                    return

    def _erase_old(self) -> None:
        """Only what was also old a day ago, so that one run with a wrong clock loses nothing."""
        now = time.time()
        with self._database.transaction():
            seen = self._database.settings.get("log_sighting") or 0
            has_old = any(self._stored(0, self._horizon(now), 1))
        # A sighting that lies in the future was made by a wrong clock.
        if seen > now or (has_old and seen <= now - SECOND_LOOK_SECONDS):
            with self._database.transaction(write=True, patient=False) as connection:
                if seen <= now:
                    connection.execute("DELETE FROM log WHERE time < ?", [self._horizon(seen)])
                self._database.change_settings(connection, log_sighting=now if has_old else None)

    def _horizon(self, seconds: float) -> int:
        return int((seconds - self.days * 86_400) * 1e9)

    def _stored(self, start: int, end: int, step: int = _ROWS_A_TRANSACTION) -> Iterator[Row]:
        """Newest first. Writers get turns in between."""
        query = """SELECT time, event FROM log WHERE time >= ? AND (time, event) < (?, ?)
            ORDER BY time DESC, event DESC LIMIT ?"""
        before: SealedRow = end, b""
        while True:
            with self._database.transaction() as connection:
                if self._database.is_format_1:
                    return
                sealed = connection.execute(query, [start, *before, step]).fetchall()
                seal = self._database.seal
            if not sealed:
                return
            with self._database.explained():
                rows = [Row.opened(seal, *each) for each in sealed]
            yield from rows
            before = sealed[-1]

    def _genuine(self, rows: list[SealedRow]) -> Iterator[tuple[SealedRow, Row]]:
        """Less any that were cut short, or belong to a gallery that had this name before."""
        for sealed in rows:
            with suppress(BrokenSealError):
                yield sealed, Row.opened(self._database.seal, *sealed)


def _age(row: Row) -> int:
    return -row.nanoseconds


def _event(row: Row, subject: str | None) -> Event:
    when = datetime.fromtimestamp(row.nanoseconds // 1000 / 1e6, UTC)
    return Event(when, row.action, row.outcome, subject, row.token, row.detail)


def _nanoseconds(moment: Moment | None, otherwise: int) -> int:
    if moment is None:
        return otherwise
    microseconds = round(moment_of(moment, "The time").timestamp() * 1e6)
    return min(max(microseconds * 1000, 0), _LAST_NANOSECOND)


def _check_among(value: str | None, choices: object, what: str) -> None:
    if value is not None and value not in get_args(choices):
        raise InputError(f"There is no {what} {value!r}. Give {', '.join(get_args(choices))}.")
