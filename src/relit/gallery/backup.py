"""A consistent copy of a gallery that is in use, with everything sealed anew."""

import glob
import os
import secrets
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from relit.arrays import Array
from relit.errors import InputError
from relit.gallery.database import check_is_file_name
from relit.gallery.events import insert_rows
from relit.gallery.log import Log
from relit.gallery.store import Store, delete_person
from relit.gallery.tokens import Tokens
from relit.io.files import unwritable

_PEOPLE_A_TURN = 100
# A change is committed within this time of being logged, or not at all.
_LONGEST_CHANGE_NANOSECONDS = 120 * 10**9


def write_backup(store: Store, path: Path, key: bytes | None) -> None:
    """Write `path` whole or not at all, and never over another file."""
    check_is_file_name(path)
    _check_vacant(path)
    store.purge()
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    copy = Store(partial, key)
    try:
        with closing(copy.database):
            _remove_partials(path)
            copy.database.path = path  # As errors name it.
            copy.database.create()
            with copy.database.transaction(write=True) as into:
                _copy(store, copy, into)
        _check_vacant(path)
        partial.rename(path)
        if os.name == "posix":
            os.fsync(folder := os.open(path.parent, os.O_RDONLY))
            os.close(folder)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        for each in (partial, Path(f"{partial}-journal")):
            with suppress(OSError):
                each.unlink()


def _copy(store: Store, copy: Store, into: sqlite3.Connection) -> None:
    """Copy the bulk while others write, then catch up with them under one short lock."""
    log, copied = Log(store), dict[int, int]()

    def copy_people(ids: Sequence[int] | Array) -> None:
        for start in range(0, len(ids), _PEOPLE_A_TURN):
            some = ids[start : start + _PEOPLE_A_TURN]
            with store.database.transaction():
                fingerprints = store.fingerprints(some)
                people = [(card, store.record(card)) for card in store.cards(some, expired=True)]
            for card, record in people:
                # The name may have passed on from someone whom the catching up will delete.
                if copy.number(card.entry.subject) is None:
                    copy.insert(into, card, record)
                    copied[card.id] = fingerprints[card.id]

    def copy_log(**span: int) -> None:
        insert_rows(into, (row.sealed(copy.database.seal) for row in log.rows(**span)))

    copy_people(store.ids())
    settled = time.time_ns() - _LONGEST_CHANGE_NANOSECONDS
    copy_log(end=settled)
    with store.database.transaction() as connection:
        present = store.fingerprints(store.ids())
        for card_id, _ in copied.items() - present.items():
            delete_person(into, card_id)
        copy_people(sorted(card_id for card_id, _ in present.items() - copied.items()))
        copy_log(start=settled)
        for digest, token in Tokens(store.database).by_digest(connection).items():
            Tokens(copy.database).insert(into, digest, token)
        copy.database.change_settings(into, **store.database.settings)


def _check_vacant(path: Path) -> None:
    """SQLite would play a journal that is left of an earlier file into the copy."""
    for each in (path, f"{path}-journal"):
        if os.path.lexists(each):
            raise InputError(f"{each} exists, and a backup replaces nothing. Name a new file.")


def _remove_partials(path: Path) -> None:
    """What a killed backup to this name has left."""
    for each in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial*"):
        each.unlink(missing_ok=True)
