"""The rows of a gallery's log.

A row holds a person's number and never their name, which only their card has. So a rename or an
erasure reaches every row at once, even one that another process is still about to write.
"""

import json
import sqlite3
import time
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

from relit.gallery.database import Database
from relit.gallery.seal import BrokenSealError, Seal

Action = Literal[
    "verify",
    "identify",
    "export",
    "backup",
    "enroll",
    "replace",
    "add",
    "edit",
    "remove",
    "expire",
    "calibrate",
    "token_add",
    "token_revoke",
    "log_keep",
]
Outcome = Literal[
    "match", "no_match", "unknown", "not_acquired", "not_enrolled", "too_many_attempts", "done"
]
SealedRow = tuple[int, bytes]
# Rows are padded to a multiple of this, or their lengths would show their outcomes.
_ROW_BYTES = 128
calling_token: ContextVar[str | None] = ContextVar("calling_token", default=None)


class Row(NamedTuple):
    nanoseconds: int
    action: Action
    outcome: Outcome
    number: int | None
    token: str | None
    detail: str | None

    @classmethod
    def now(
        cls,
        action: Action,
        number: int | None = None,
        *,
        outcome: Outcome = "done",
        detail: str | None = None,
    ) -> Row:
        token = None if action == "expire" else calling_token.get()
        return cls(time.time_ns(), action, outcome, number, token, detail)

    def sealed(self, seal: Seal) -> SealedRow:
        content = json.dumps(self[1:]).encode()
        padded = content + b" " * (-len(content) % _ROW_BYTES)
        return self.nanoseconds, seal.seal(padded, _place(seal, self.nanoseconds))

    @classmethod
    def opened(cls, seal: Seal, nanoseconds: Any, sealed: Any) -> Row:
        if not isinstance(sealed, bytes):
            raise BrokenSealError
        content = seal.open(sealed, _place(seal, nanoseconds))
        return cls(nanoseconds, *json.loads(content.decode()))


def _place(seal: Seal, nanoseconds: object) -> bytes:
    """The tag ties even a plain row to its gallery."""
    return b"event %a in %s" % (nanoseconds, seal.tag(""))


def insert_rows(connection: sqlite3.Connection, rows: Iterable[SealedRow]) -> int:
    """Returns how many were not in the log already."""
    return connection.executemany("INSERT OR IGNORE INTO log VALUES (?, ?)", rows).rowcount


def note_change(
    database: Database,
    connection: sqlite3.Connection,
    action: Action,
    number: int | None = None,
    detail: str | None = None,
) -> None:
    """Log a change, in the transaction that makes it."""
    insert_rows(connection, [Row.now(action, number, detail=detail).sealed(database.seal)])
