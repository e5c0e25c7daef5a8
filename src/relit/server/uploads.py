"""A request's files, in memory, under names by which a message can be traced back to them."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartParser

from relit.io.files import Upload
from relit.io.scan import is_scan

# Starlette would move any upload over 1 MB to a temporary file. Zero keeps it in memory.
MultiPartParser.spool_max_size = 0

_UNNAMED = {
    "photo": ("the photo", "the video"),
    "texture": ("the texture",),
    "depth": ("the depth image",),
}
"""What the library calls a field's one file. A camera's own name for it would mean nothing."""


@dataclass(frozen=True)
class SentFile:
    """An uploaded file. `index` counts from 0 among those of its `field`."""

    field: str
    index: int
    name: str


class Uploads:
    def __init__(self, form: FormData) -> None:
        sent = {
            each: SentFile(field, index, each.filename or "")
            for field in form
            for index, each in enumerate(form.getlist(field))
            if isinstance(each, UploadFile)
        }
        names = Counter(each.name for each in sent.values())
        fields = Counter(each.field for each in sent.values())
        self._sent = sent
        self._labels = {
            file: _label(each.name, number, is_unique=names[each.name] == 1)
            if each.field not in _UNNAMED or fields[each.field] > 1
            else ""
            for number, (file, each) in enumerate(sent.items(), 1)
        }

    def of(self, file: UploadFile) -> Upload:
        """Once only. Closing the form's copy halves the memory that a waiting request holds."""
        with file.file as content:
            return Upload(self._labels[file], content.read())

    def named_in(self, message: str) -> list[SentFile]:
        named = set()
        # The longest first, since "a.jpg" is part of "data.jpg".
        for file, label in sorted(self._labels.items(), key=lambda each: -len(each[1])):
            names = [label, *["the scan"] * is_scan(label)] if label else []
            for text in names or _UNNAMED[self._sent[file].field]:
                if text in message:
                    named.add(file)
                    message = message.replace(text, "\0")
        return [each for file, each in self._sent.items() if file in named]


def _label(name: str, number: int, *, is_unique: bool) -> str:
    """Browsers call every blob "blob", and a bare word could be any word of a message."""
    suffix = PurePath(name).suffix
    if suffix and is_unique:
        return name
    return f"{name.removesuffix(suffix) or 'file'} ({number}){suffix}"
