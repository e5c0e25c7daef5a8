"""The two tokens that are files beside the gallery, which only their owner can read."""

import hmac
import logging
import os
import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path

from relit.errors import InputError
from relit.gallery.tokens import Token
from relit.io.files import read_file, unwritable

_TOKEN = re.compile(rb"[A-Za-z0-9._~+/=-]{32,}")
_LONGEST_FILE = 4096
_RENEW = "Delete it, and relit makes a new token at its next start."


class Role(Enum):
    ADMIN = "admin-token"
    VERIFY = "verify-token"


class TokenFiles:
    """Makes any that is missing. They are read at each use, so a replaced one counts at once."""

    def __init__(self, gallery: Path) -> None:
        self.paths = {role: Path(f"{gallery}.{role.value}") for role in Role}
        now = datetime.now(UTC)
        self._tokens = {
            Role.ADMIN: Token(Role.ADMIN.value, ("administer",), False, now),
            Role.VERIFY: Token(Role.VERIFY.value, ("verify",), False, now),
        }
        for path in self.paths.values():
            _make(path)
        _, self._faults = self._read()
        if self._faults:
            raise InputError(self._faults[0])

    def find(self, secret: str) -> Token | None:
        """A file that has become unsafe opens nothing, and the log says so once."""
        held, faults = self._read()
        for fault in set(faults) - set(self._faults):
            logging.getLogger("relit").warning("A token is out of use. %s", fault)
        self._faults = faults
        roles = [role for role, own in held.items() if hmac.compare_digest(secret.encode(), own)]
        return self._tokens[roles[0]] if roles else None

    def _read(self) -> tuple[dict[Role, bytes], list[str]]:
        held, faults = {}, []
        for role, path in self.paths.items():
            try:
                held[role] = _token_in(path)
            except (InputError, OSError) as error:
                faults.append(str(error))
        if len(set(held.values())) < len(held):
            return {}, [f"{self.paths[Role.VERIFY]} holds the administrator's token. {_RENEW}"]
        return held, faults


def _make(path: Path) -> None:
    try:
        with suppress(FileExistsError), open(path, "x", opener=_for_owner_only) as file:
            file.write(secrets.token_hex(32) + "\n")
    except OSError as error:
        raise unwritable(path, error) from error


def _token_in(path: Path) -> bytes:
    status = path.stat()
    if os.name == "posix" and status.st_mode & 0o077:
        raise InputError(f"Other users can open {path}; its mode must be 600. {_RENEW}")
    content = read_file(path, limit=_LONGEST_FILE) if status.st_size else b""
    token = content.removeprefix(b"\xef\xbb\xbf").strip()
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{path} does not hold a token of 32 or more letters and digits. {_RENEW}")
    return token


def _for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
