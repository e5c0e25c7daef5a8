"""A file beside the gallery, where decisions wait to be moved into it by the hundred.

A commit waits for the disk and locks every reader out. An append does neither, and still
outlives a kill and shows in other processes at once.
"""

import os
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

from relit.gallery.events import SealedRow

_MOVE_EVERY_BYTES = 128 * 1024


class Spool:
    """Rows go from `fresh` to `taken` to the gallery, and may be in two places meanwhile."""

    def __init__(self, gallery: Path) -> None:
        self._gallery = Path(os.path.realpath(gallery))
        self.fresh, self.taken = (Path(f"{self._gallery}-{x}") for x in ("log", "log-taken"))

    def append(self, row: SealedRow) -> bool:
        """Returns whether it is this caller's turn to move the rows."""
        # Each line also ends the one before, which a full disk may have cut short.
        line = b"\n%d %s\n" % (row[0], b64encode(row[1]))
        while True:
            with open(self.fresh, "ab", opener=self._open_as_owner) as file:
                file.write(line)
                file.flush()
                # If the file was taken meanwhile, it may have been read without this line.
                with suppress(FileNotFoundError):
                    if os.path.samestat(os.fstat(file.fileno()), self.fresh.stat()):
                        return file.tell() % _MOVE_EVERY_BYTES < len(line)

    def waiting(self) -> list[SealedRow]:
        """Read the gallery after this, and no row is missed on its way there."""
        return _rows(self.fresh) + _rows(self.taken)

    def take(self) -> list[SealedRow]:
        """The rows to move next. Hold the gallery's write lock for this and for `drop_taken`."""
        if not self.taken.exists():
            with suppress(FileNotFoundError):
                self.fresh.rename(self.taken)
        return _rows(self.taken)

    def drop_taken(self) -> None:
        self.taken.unlink(missing_ok=True)

    def is_empty(self) -> bool:
        return not (self.fresh.exists() or self.taken.exists())

    def _open_as_owner(self, path: str, flags: int) -> int:
        """A file that root kept for itself would lock the gallery's owner out of it."""
        if os.name != "posix":
            return os.open(path, flags)
        file = os.open(path, flags | os.O_NOFOLLOW, 0o600)
        if os.geteuid() == 0 and not os.fstat(file).st_size:
            with suppress(OSError):
                os.fchown(file, self._gallery.stat().st_uid, -1)
        return file


def _rows(path: Path) -> list[SealedRow]:
    rows = []
    with suppress(FileNotFoundError):
        for line in filter(None, path.read_bytes().split(b"\n")):
            with suppress(ValueError):
                nanoseconds, sealed = line.split()
                rows.append((int(nanoseconds), b64decode(sealed)))
    return rows
