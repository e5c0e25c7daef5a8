"""A zip file of one scan and the files that it names, read in memory."""

import zipfile
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import PurePosixPath

from relit.errors import InputError
from relit.io import limits


def scan_in_zip(
    content: bytes, name: str, formats: Sequence[str], format_of: Callable[[str], str]
) -> zipfile.Path:
    """The one scan in a zip file. Of copies that differ in suffix alone, the first of `formats`."""
    archive = zipfile.ZipFile(BytesIO(content))
    members = archive.infolist()
    limits.check_count(len(members), limit=limits.MAX_ZIPPED_FILES, what="files", name=name)
    unpacked = sum(member.file_size for member in members)
    limits.check_count(unpacked, limit=limits.MAX_SCAN_BYTES, what="bytes unzipped", name=name)
    # Python bounds what it unpacks only for these two methods.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError(f"{name} is not compressed with Deflate. Unzip it, and give the scan.")
    # macOS adds a hidden twin of every file.
    paths = [PurePosixPath(member.filename) for member in members if not member.is_dir()]
    scans = [path for path in paths if path.name[:1] != "." and format_of(path.name) in formats]
    if not scans:
        raise InputError(f"{name} holds no scan. Unzip it, and give the files themselves.")
    if len({path.stem for path in scans}) > 1 or len({path.suffix for path in scans}) < len(scans):
        raise InputError(
            f"{name} holds {len(scans)} scans, such as {scans[0]} and {scans[1]}. "
            "Unzip it, and give one of them."
        )
    best = min(scans, key=lambda path: formats.index(format_of(path.name)))
    return zipfile.Path(archive, str(best))
