"""How a gallery's records are protected: by a checksum, or by encryption under a key."""

import hmac
import os
import zlib

from relit.errors import InputError
from relit.io.files import PathLike, read_file

_SHORTEST_KEY, _LONGEST_KEY = 12, 4096
_NONCE_BYTES, _TAG_BYTES = 12, 16


class BrokenSealError(Exception):
    """A record that was changed, moved, or sealed with another key."""


def find_key(key: str | bytes | None = None, key_file: PathLike | None = None) -> bytes | None:
    """The key given, else a file's content, else `RELIT_KEY`, else the file in `RELIT_KEY_FILE`."""
    if key is None and key_file is None:
        key = os.environ.get("RELIT_KEY")
        key_file = os.environ.get("RELIT_KEY_FILE")
    if key is None:
        if key_file is None:
            return None
        key = read_file(key_file, limit=10**6)
    # Editors add a byte order mark or a line end, and a shell's $(cat file) drops the line end.
    key = os.fsencode(key).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
    if not _SHORTEST_KEY <= len(key) <= _LONGEST_KEY:
        raise InputError(
            f"A gallery's key has {_SHORTEST_KEY} to {_LONGEST_KEY} characters. "
            "`openssl rand -hex 32` makes a good one."
        )
    return key


class Seal:
    """Notices damage. `place` says where a record belongs, so that a moved one fails too."""

    def __init__(self, salt: bytes) -> None:
        self._tag_key = salt

    def tag(self, subject: str) -> bytes:
        """What a person is looked up by, so that no index holds a name."""
        return hmac.digest(self._tag_key, subject.encode(), "sha256")[:_TAG_BYTES]

    def seal(self, content: bytes, place: bytes) -> bytes:
        return zlib.crc32(content, zlib.crc32(place)).to_bytes(4) + content

    def open(self, sealed: bytes, place: bytes) -> bytes:
        if self.seal(sealed[4:], place) != sealed:
            raise BrokenSealError
        return sealed[4:]


class KeyedSeal(Seal):
    """AES-256-GCM, under a key stretched by scrypt in case it is a passphrase."""

    def __init__(self, salt: bytes, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

        keys = Scrypt(salt, length=64, n=2**15, r=8, p=1).derive(key)
        self._tag_key, self._cipher = keys[:32], AESGCM(keys[32:])

    def seal(self, content: bytes, place: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, content, place)

    def open(self, sealed: bytes, place: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], place)
        except InvalidTag, ValueError:
            raise BrokenSealError from None
