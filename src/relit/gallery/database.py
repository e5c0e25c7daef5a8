"""The gallery's SQLite file: its format, its transactions and its sealed settings."""

import json
import os
import re
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from relit.errors import GalleryError, InputError
from relit.gallery.seal import BrokenSealError, KeyedSeal, Seal

FORMAT_VERSION = 2
PAGE_BYTES = 1024
_APPLICATION_ID = int.from_bytes(b"rlit")
_PATIENCE_SECONDS, _IMPATIENCE_SECONDS = 60, 0.1
_FORMAT_1 = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    "CREATE TABLE header (salt BLOB, encrypted INTEGER, settings BLOB)",
    "CREATE TABLE cards (id INTEGER PRIMARY KEY, tag BLOB UNIQUE, expires REAL, card BLOB)",
    "CREATE INDEX expiring ON cards (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE templates (id INTEGER PRIMARY KEY, template BLOB)",
)
# Format 2 only adds, so a gallery of format 1 is read as it is, until its first change.
_TO_FORMAT_2 = (
    "PRAGMA user_version = 2",
    "ALTER TABLE cards ADD COLUMN first_id INTEGER",
    "CREATE INDEX enrolled_anew ON cards (first_id) WHERE first_id IS NOT NULL",
    "CREATE TABLE tokens (digest BLOB PRIMARY KEY, token BLOB) WITHOUT ROWID",
    "CREATE TABLE log (time INTEGER, event BLOB, PRIMARY KEY (time, event)) WITHOUT ROWID",
    "CREATE TABLE revision AS SELECT random() AS mark",
    *(
        f"CREATE TRIGGER revise_on_{change} AFTER {change} ON cards "
        "BEGIN UPDATE revision SET mark = random(); END"
        for change in ("insert", "update", "delete")
    ),
)


class Database:
    """One connection, which threads take turns at. The attributes hold in a transaction.

    The journal is SQLite's default one. Unlike a write-ahead log, it is gone once a change is
    confirmed, and takes the old pages with it. It has the file's own permissions.
    """

    seal: Seal
    settings: dict[str, Any]
    is_format_1: bool

    def __init__(self, path: Path, key: bytes | None) -> None:
        check_is_file_name(path)
        self.path, self._absolute, self._key = path, path.absolute(), key
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._header: tuple[Any, ...] = (None,)

    def exists(self) -> bool:
        """False where there is no file, or only the empty one that a stopped start leaves."""
        with self._lock, self.explained():
            return self._absolute.exists() and not _is_blank(self._connect())

    def is_writable(self) -> bool:
        return os.access(self._absolute, os.W_OK)

    def create(self) -> None:
        """Make an empty gallery, unless there is one."""
        with self._lock, self.explained():
            if self.exists():
                return
            self._absolute.parent.mkdir(parents=True, exist_ok=True)
            self._absolute.touch(0o600)
            connection = self._connect()
            self._absolute.chmod(0o600)
            connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            # With no free pages, an enrolment that is rolled back leaves nothing in the file.
            connection.execute("PRAGMA auto_vacuum = FULL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if _is_blank(connection):
                    for statement in (*_FORMAT_1, *_TO_FORMAT_2):
                        connection.execute(statement)
                    salt = os.urandom(16)
                    header = salt, self._key is not None, self._seal_for(salt).seal(b"{}", salt)
                    connection.execute("INSERT INTO header VALUES (?, ?, ?)", header)

    @contextmanager
    def transaction(
        self, *, write: bool = False, patient: bool = True
    ) -> Iterator[sqlite3.Connection]:
        """Commit all of the block's changes or none. The migration from format 1 is one of them.

        Reads may nest. Housekeeping is not `patient`: it gives up rather than hold up a decision.
        """
        with self._lock, self.explained():
            if self._connection and self._connection.in_transaction:
                if write:  # A finaliser can run at any point, and must not end the transaction.
                    raise GalleryError(f"{self.path} is in use by this very thread.")
                yield self._connection
                return
            connection = self._connect()
            with nullcontext() if patient else _impatient(connection), connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._read_header(connection)
                if write and self.is_format_1:
                    for statement in _TO_FORMAT_2:
                        connection.execute(statement)
                    self.is_format_1 = False
                yield connection

    def change_settings(self, connection: sqlite3.Connection, **values: Any) -> None:
        content = json.dumps(self.settings | values).encode()
        connection.execute(
            "UPDATE header SET settings = ?", [self.seal.seal(content, self._header[0])]
        )

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        """Follow the path, in case another file has taken the open one's place."""
        try:
            status = self._absolute.stat()
        except FileNotFoundError:
            raise self._absent() from None
        if self._connection is None or self._file != (status.st_dev, status.st_ino):
            self.close()
            self._check_format(status.st_size)
            connection = sqlite3.connect(
                sqlite_address(self._absolute.as_uri(), "mode=rw"),
                uri=True,
                timeout=_PATIENCE_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            weakref.finalize(self, connection.close).atexit = False
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA synchronous = EXTRA")
            self._connection, self._file = connection, (status.st_dev, status.st_ino)
        return self._connection

    def _check_format(self, size: int) -> None:
        """Look without locks or recovery, either of which could change another program's file."""
        if not self._absolute.is_file():
            raise self._foreign()
        address = sqlite_address(self._absolute.as_uri(), "mode=ro&immutable=1")
        with closing(sqlite3.connect(address, uri=True)) as look:
            # This lets SQLite read the first page of a file that is in the middle of a commit.
            look.execute("PRAGMA writable_schema = ON")
            (application,) = look.execute("PRAGMA application_id").fetchone()
            (version,) = look.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID and (application or size not in (0, PAGE_BYTES)):
            raise self._foreign()
        if application:
            self._check_version(version)

    def _check_version(self, version: int) -> None:
        if not 1 <= version <= FORMAT_VERSION:
            raise GalleryError(
                f"{self.path} has gallery format {version}, and this relit reads formats up to "
                f"{FORMAT_VERSION}. Upgrade relit."
            )

    def _read_header(self, connection: sqlite3.Connection) -> None:
        if _is_blank(connection):
            raise self._absent()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        self._check_version(version)
        self.is_format_1 = version == 1
        header = connection.execute("SELECT salt, encrypted, settings FROM header").fetchone()
        if header == self._header:
            return
        if header is None or tuple(map(type, header)) != (bytes, int, bytes):
            raise BrokenSealError
        salt, encrypted, settings = header
        if encrypted and self._key is None:
            raise GalleryError(f"{self.path} is encrypted. Give --key-file, or set RELIT_KEY.")
        if not encrypted and self._key is not None:
            raise GalleryError(
                f"{self.path} is not encrypted, yet a key was given. Leave out the key, or enrol "
                "into a new gallery with it."
            )
        seal = self.seal if salt == self._header[0] else self._seal_for(salt)
        try:
            self.settings = json.loads(seal.open(settings, salt))
        except BrokenSealError:
            if encrypted:
                raise GalleryError(f"Wrong key for {self.path}, or it is damaged.") from None
            raise
        self.seal, self._header = seal, header

    def _seal_for(self, salt: bytes) -> Seal:
        return Seal(salt) if self._key is None else KeyedSeal(salt, self._key)

    @contextmanager
    def explained(self) -> Iterator[None]:
        damaged = f"{self.path} is damaged or was altered. Restore it from a backup."
        try:
            yield
        except BrokenSealError, UnicodeDecodeError:
            raise GalleryError(damaged) from None
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise GalleryError(damaged) from error
            raise GalleryError(
                f"Cannot use {self.path}: {getattr(error, 'strerror', None) or error}. "
                "Check the free space, the permissions, and that no other program holds it."
            ) from error

    def _absent(self) -> GalleryError:
        return GalleryError(f"There is no gallery at {self.path}. `relit enroll` makes one.")

    def _foreign(self) -> GalleryError:
        return GalleryError(f"{self.path} is not a relit gallery. Name another file.")


def check_is_file_name(path: Path) -> None:
    """Whoever gives SQLite's name for a database in memory wants no face on the disk."""
    if re.fullmatch(r":memory:|file:(:memory:|.*[?&]mode=memory).*", str(path)):
        raise InputError(
            f"A gallery is a file, and cannot be {str(path)!r}. For a passing one, name a file in "
            "a temporary folder."
        )


def sqlite_address(uri: str, query: str) -> str:
    """SQLite refuses a host in an address, so a Windows share's host must stay in the path."""
    rest = uri.removeprefix("file://")
    return f"file://{'' if rest.startswith('/') else '//'}{rest}?{query}"


@contextmanager
def _impatient(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute(f"PRAGMA busy_timeout = {1000 * _IMPATIENCE_SECONDS:.0f}")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE_SECONDS}")


def _is_blank(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA application_id").fetchone()[0] == 0
