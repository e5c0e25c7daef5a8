"""The two tokens, each in a file beside the gallery that only its owner can read."""

import hmac
import os
import re
import secrets
from contextlib import suppress
from enum import Enum
from pathlib import Path

from relit.errors import InputError
from relit.io.files import read_file, unwritable

_TOKEN = re.compile(rb"[A-Za-z0-9._~+/=-]{32,}")
_LONGEST_FILE = 4096
_RENEW = "Delete it, and relit makes a new token."


class Role(Enum):
    ADMIN = "admin"
    VERIFY = "verify"


class Tokens:
    """Reads a gallery's tokens, and makes any that is missing."""

    def __init__(self, gallery: Path) -> None:
        self.paths = {role: Path(f"{gallery}.{role.value}-token") for role in Role}
        self._tokens = {role: _token_in(path) for role, path in self.paths.items()}
        if len(set(self._tokens.values())) < len(Role):
            raise InputError(f"{self.paths[Role.VERIFY]} holds the administrator's token. {_RENEW}")

    def role_of(self, token: str) -> Role | None:
        given = token.encode()
        roles = [role for role, own in self._tokens.items() if hmac.compare_digest(given, own)]
        return roles[0] if roles else None


def _token_in(path: Path) -> bytes:
    try:
        with suppress(FileExistsError), open(path, "x", opener=_for_owner_only) as file:
            file.write(secrets.token_hex(32) + "\n")
    except OSError as error:
        raise unwritable(path, error) from error
    empty = path.is_file() and not path.stat().st_size
    content = b"" if empty else read_file(path, limit=_LONGEST_FILE)
    token = content.removeprefix(b"\xef\xbb\xbf").strip()
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise InputError(f"Other users can open {path}; its mode must be 600. {_RENEW}")
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{path} does not hold a token of 32 or more letters and digits. {_RENEW}")
    return token


def _for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
