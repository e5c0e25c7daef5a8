"""A folder with a subfolder for each person, read as the rows of an enrolment list."""

import logging
import re
import unicodedata
from pathlib import Path
from urllib.parse import quote

from relit.errors import InputError
from relit.io.files import PathLike, read_file, unreadable
from relit.io.limits import MAX_SCAN_BYTES
from relit.io.lists import EnrolmentRow
from relit.io.scan import is_scan
from relit.io.video import is_video
from relit.matching.attempts.footage import FRAME_SUFFIX

# What systems, archivers, network drives and photo programs leave in folders unasked.
_LITTER = re.compile(
    r"(?is)(\.|~\$).*|(eh)?thumbs\.db|desktop\.ini|picasa\.ini|icon\r|__MACOSX|@eaDir|#recycle"
    r"|\$RECYCLE\.BIN|System Volume Information|lost\+found|.*(\.aae|\.xmp|\.thm|:Zone\.Identifier)"
)
# By name as well as by content, so that a damaged video is refused and not passed over.
_VIDEO_SUFFIX = re.compile(r"(?i)\.(mp4|m4v|mov|3gp|mkv|webm|avi|mpe?g|mts)")
_SCAN_COMPANION = re.compile(r"(?i).*\.(mtl|bin)|textures")
_log = logging.getLogger("relit")


def read_enrolment_folder(folder: PathLike) -> list[EnrolmentRow]:
    """A row for each photo, video and scan. Its `line` means nothing."""
    entries = _entries(Path(folder))
    if not (people := [each for each in entries if each.is_dir()]):
        raise InputError(
            f"{folder} has no subfolders. Put each person's files in one of their name."
        )
    for each in entries:
        if not each.is_dir() and _is_source(each):
            _log.warning("Left out %s, which is in nobody's folder", each)
    rows = []
    for person in people:
        try:
            rows += [EnrolmentRow(0, person.name, path) for path in _sources_in(person)]
        except InputError as error:
            rows.append(EnrolmentRow(0, person.name, problem=error.message))
    return rows


def _sources_in(folder: Path) -> list[Path]:
    entries = _entries(folder)
    sources = [each for each in entries if not each.is_dir() and _is_source(each)]
    if not sources:
        raise InputError(f"{folder} holds no photo, video or scan.")
    scans = [each for each in sources if is_scan(each)]
    for each in entries:
        if each not in sources and not (scans and _SCAN_COMPANION.fullmatch(each.name)):
            _log.warning("Left out %s, which is no photo, video or scan", each)
    if not scans or scans == sources:
        return sources
    materials = [each for each in entries if each.suffix.lower() == ".mtl"]
    textures = _named_in([*scans, *materials], [each for each in sources if each not in scans])
    return [each for each in sources if each not in textures]


def _named_in(files: list[Path], images: list[Path]) -> set[Path]:
    """The images that a scan names are its textures, and no photos of a face."""
    named = set()
    for file in files:
        content = read_file(file, limit=MAX_SCAN_BYTES).lower()
        for image in images:
            forms = (unicodedata.normalize(form, image.name) for form in ("NFC", "NFD"))
            names = {x.encode(errors="replace") for each in forms for x in (each, each.lower())}
            names |= {quote(each).encode() for each in names}
            escaped = (re.escape(each.lower()) for each in names)
            if any(re.search(rb"%s(?<![\w.-]%s)" % (each, each), content) for each in escaped):
                named.add(image)
    return named


def _is_source(path: Path) -> bool:
    if FRAME_SUFFIX.fullmatch(path.suffix) or _VIDEO_SUFFIX.fullmatch(path.suffix) or is_scan(path):
        return (
            path.is_file() or not path.exists()
        )  # A broken link is refused by name; a pipe would hang.
    return path.is_file() and is_video(path)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if not _LITTER.fullmatch(each.name))
    except (OSError, ValueError) as error:
        raise unreadable(folder, error) from error
