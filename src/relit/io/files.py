"""Reading a file within a size limit, and writing one whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from relit.errors import InputError

type PathLike = str | os.PathLike[str]

_LONGEST_SHOWN_PATH = 400


@dataclass(frozen=True)
class Upload:
    """A scan or photo in memory. `name` only tells the format: no file is ever opened for it."""

    name: str
    content: bytes


@dataclass(frozen=True)
class FileKind:
    """A kind of output, by a pattern that such a file starts with."""

    name: str
    start: bytes

    def check_replaces(self, path: PathLike) -> None:
        """Refuse to write where a file of another kind lies."""
        try:
            if not Path(path).is_file():
                return
            with Path(path).open("rb") as file:
                head = file.read(256)
        except (OSError, ValueError) as error:
            raise unreadable(path, error) from error
        if head and not re.match(self.start, head, re.DOTALL):
            raise InputError(
                f"{path} is not {self.name}, so relit will not replace it. Choose another output."
            )


def check_size(size: int, *, limit: int, name: str) -> None:
    """Refuse content that is empty or longer than `limit` bytes."""
    if size == 0:
        raise InputError(f"{name} is empty. Copy or export it again.")
    if size > limit:
        raise InputError(f"{name} is larger than the limit of {limit // 10**6:,} MB.")


def read_file(path: PathLike, *, limit: int) -> bytes:
    """Return the content of a file or pipe that holds from 1 to `limit` bytes."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > limit else file.read(size or limit + 1)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    check_size(max(size, len(content)), limit=limit, name=str(path))
    return content


def write_file(
    path: PathLike, content: bytes, *, kind: FileKind | None = None, private: bool = False
) -> None:
    """Replace `path` in one step, so that a failure leaves what was there. Makes its folder.

    With a `kind`, only a file of that kind is replaced. A `private` file is its owner's alone.
    """
    if kind:
        kind.check_replaces(path)
    target = Path(path)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.touch(0o600 if private else 0o666, exist_ok=False)
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a malformed file into an error that names the file."""
    try:
        yield
    except InputError, MemoryError, ImportError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} is truncated, damaged or of an unsupported kind ({str(error).strip()[:200]}). "
            "Copy or export it again."
        ) from error


def unreadable(path: PathLike, error: Exception) -> InputError:
    """The error to show when the system cannot open or read `path`."""
    if (name := shown(path)) != str(path):
        return InputError(f"Cannot read {name}: it is no path. Give a file, or decode it to bytes.")
    return InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")


def shown(path: PathLike) -> str:
    """A path, to repeat in a message. A photo that was given in place of one is left out."""
    text = str(path)
    if re.match(r"(?i)\s*data:[\w.+/-]*[;,]", text):
        return "a data URL"
    is_long = len(text) > _LONGEST_SHOWN_PATH and not os.path.lexists(text)
    return f"a text of {len(text):,} characters" if is_long else text


def unwritable(path: PathLike, error: OSError) -> InputError:
    """The error to show when the system cannot write `path`."""
    return InputError(f"Cannot write {path}: {error.strerror or error}.")
