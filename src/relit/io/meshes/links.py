"""The files that a scan names: materials, textures and buffers."""

import unicodedata
import zipfile
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from relit.io import limits
from relit.io.files import read_file

type Place = Path | zipfile.Path


@dataclass(frozen=True)
class Links:
    """How a reader reaches past its own file.

    Attributes:
        name: What to call the scan in a message.
        folder: Where its files are, on disk or in a zip file. With None, none is ever read.
        wants_textures: False when the file's own textures will not be used.
    """

    name: str
    folder: Place | None
    wants_textures: bool = True

    def find(self, link: str) -> Place | None:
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
        return None if path is None else content_of(path)

    @staticmethod
    def text(name: bytes) -> str:
        """A name from a format with no stated encoding, without its quotes."""
        return name.strip(b'\0\t\r\n "').decode(errors="replace")


def content_of(place: Place) -> bytes:
    if isinstance(place, Path):
        return read_file(place, limit=limits.MAX_SCAN_BYTES)
    with place.open("rb") as file:
        # Asked for everything, zipfile would unpack past the stated size before it noticed.
        return file.read(place.root.getinfo(place.at).file_size + 1)


def folder_of(member: zipfile.Path) -> zipfile.Path:
    """Unlike `parent`, this never leaves the zip file."""
    return zipfile.Path(member.root) / member.at.rstrip("/").rpartition("/")[0]


def _follow(path: Place, steps: tuple[str, ...]) -> Place | None:
    try:
        for step in steps:
            if step == ".." and isinstance(path, zipfile.Path):
                path = folder_of(path)
            elif (path / step).exists():
                path /= step
            else:
                alike = (each.name for each in path.iterdir() if _fold(each.name) == _fold(step))
                path /= min(alike)
        return path if path.is_file() else None
    except OSError, ValueError:
        return None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
