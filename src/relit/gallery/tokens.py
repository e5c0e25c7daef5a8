"""Named tokens for the service, each with its rights. A gallery holds only their hashes."""

import builtins
import hashlib
import json
import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from relit.errors import GalleryError, InputError
from relit.gallery.database import Database
from relit.gallery.entries import one_line
from relit.gallery.events import note_change
from relit.gallery.seal import BrokenSealError

Right = Literal["verify", "identify", "monitor", "administer"]
RIGHTS: tuple[Right, ...] = get_args(Right)
_LONGEST_NAME = 64
FILE_TOKENS = ("admin-token", "verify-token")
"""What the log calls the service's two token files."""


class UnknownTokenError(GalleryError):
    """No token has this name."""


class TokenExistsError(GalleryError):
    """A token has this name already."""


@dataclass(frozen=True, slots=True)
class Token:
    """With `live`, each of its attempts must pass the live check."""

    name: str
    rights: tuple[Right, ...]
    live: bool
    created: datetime

    def allows(self, right: Right) -> bool:
        """To administer is to be allowed everything."""
        return right in self.rights or "administer" in self.rights

    @property
    def terms(self) -> str:
        return ", ".join(self.rights) + "; demands the live check" * self.live

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON holds them."""
        return {
            "name": self.name,
            "rights": list(self.rights),
            "live": self.live,
            "created": self.created.isoformat(),
        }


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, name: str, rights: str | Iterable[str] = "verify", *, live: bool | None = None
    ) -> str:
        """Make a token, and return its secret, which nothing can show again.

        Unless `live` says otherwise, a door's, which cannot administer, demands the live check.
        """
        name, granted = _token_name(name), _rights(rights)
        is_door = "administer" not in granted and granted != ("monitor",)
        live = is_door if live is None else bool(live)
        token = Token(name, granted, live, datetime.now(UTC).replace(microsecond=0))
        secret = f"relit_{secrets.token_hex(32)}"
        with self._database.transaction(write=True) as connection:
            if any(each.name == name for each in self.by_digest(connection).values()):
                raise TokenExistsError(
                    f"There is a token named {name!r} already. Revoke it, or choose another name."
                )
            self.insert(connection, _digest(secret), token)
            note_change(self._database, connection, "token_add", detail=f"{name}: {token.terms}")
        return secret

    def list(self) -> builtins.list[Token]:
        """Every token, by name."""
        with self._database.transaction() as connection:
            return sorted(self.by_digest(connection).values(), key=lambda token: token.name)

    def revoke(self, name: str) -> None:
        """From now on the token opens nothing, in any process."""
        name = _token_name(name)
        with self._database.transaction(write=True) as connection:
            digests = {token.name: each for each, token in self.by_digest(connection).items()}
            if name not in digests:
                raise UnknownTokenError(
                    f"{self._database.path} has no token named {name!r}. "
                    "`relit token list` shows those it has."
                )
            connection.execute("DELETE FROM tokens WHERE digest = ?", [digests[name]])
            note_change(self._database, connection, "token_revoke", detail=name)

    def find(self, secret: str) -> Token | None:
        """The token with this secret. Nothing is cached, so a revocation counts at once."""
        with self._database.transaction() as connection:
            found = self._select(connection, "digest = ?", [_digest(secret)])
        return next(iter(found.values()), None)

    def by_digest(self, connection: sqlite3.Connection) -> dict[bytes, Token]:
        return self._select(connection, "1", [])

    def insert(self, connection: sqlite3.Connection, digest: bytes, token: Token) -> None:
        sealed = self._database.seal.seal(json.dumps(token.to_dict()).encode(), _place(digest))
        connection.execute("INSERT INTO tokens VALUES (?, ?)", [digest, sealed])

    def _select(
        self, connection: sqlite3.Connection, where: str, values: builtins.list[bytes]
    ) -> dict[bytes, Token]:
        if self._database.is_format_1:
            return {}
        rows = connection.execute(f"SELECT digest, token FROM tokens WHERE {where}", values)
        return {digest: self._opened(digest, sealed) for digest, sealed in rows.fetchall()}

    def _opened(self, digest: bytes, sealed: object) -> Token:
        if not isinstance(sealed, bytes):
            raise BrokenSealError
        fields = json.loads(self._database.seal.open(sealed, _place(digest)))
        created = datetime.fromisoformat(fields["created"])
        return Token(fields["name"], tuple(fields["rights"]), fields["live"], created)


def _place(digest: bytes) -> bytes:
    return b"token %a" % digest


def _digest(secret: str) -> bytes:
    """A secret is 256 random bits, so its hash needs neither salt nor stretching."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _token_name(name: str) -> str:
    name = one_line(name, "A token's name", _LONGEST_NAME)
    if name in FILE_TOKENS:
        raise InputError(
            f"{name!r} is the name of one of the service's token files, not of a named token."
        )
    return name


def _rights(rights: str | Iterable[str]) -> tuple[Right, ...]:
    text = rights if isinstance(rights, str) else " ".join(rights)
    given = set(text.lower().replace(",", " ").split())
    if not given or not given <= set(RIGHTS):
        raise InputError(f"A token's rights are among {', '.join(RIGHTS)}, not {text[:200]!r}.")
    return tuple(right for right in RIGHTS if right in given)
