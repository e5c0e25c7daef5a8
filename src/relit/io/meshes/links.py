"""The files that a scan names: materials, textures and buffers."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from relit.io import limits
from relit.io.files import read_file


@dataclass(frozen=True)
class Links:
    """How a reader reaches past its own file.

    Attributes:
        name: What to call the scan in a message.
        folder: Where its files are. None, for an upload, means that no file is ever read.
        wants_textures: False when the file's own textures will not be used.
    """

    name: str
    folder: Path | None
    wants_textures: bool = True

    def find(self, link: str) -> Path | None:
        """Find a linked file in any letter case, with either slash, or moved beside the scan.

        Of an absolute path or a URL, only the last name is used.
        """
        if self.folder is None:
            return None
        for spelling in (link, unquote(link)):
            path = PureWindowsPath(spelling)
            beside = [(path.name,), ("textures", path.name)]
            for steps in beside if path.anchor else [path.parts, *beside]:
                if found := _follow(self.folder, steps):
                    return found
        return None

    def read(self, link: str) -> bytes | None:
        """The content of a linked file, or None if it cannot be found."""
        path = self.find(link)
        return None if path is None else read_file(path, limit=limits.MAX_SCAN_BYTES)

    @staticmethod
    def text(name: bytes) -> str:
        """A name from a format with no stated encoding, without its quotes."""
        return name.strip(b'\0\t\r\n "').decode(errors="replace")


def _follow(path: Path, steps: tuple[str, ...]) -> Path | None:
    try:
        for step in steps:
            if (path / step).exists():
                path /= step
            else:
                path = min(entry for entry in path.iterdir() if _fold(entry.name) == _fold(step))
        return path if path.is_file() else None
    except (OSError, ValueError):
        return None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
