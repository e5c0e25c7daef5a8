"""Reading a file within a size limit, and writing one whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from relit.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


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


def write_file(path: PathLike, content: bytes) -> None:
    """Replace `path` in one step, so that a failure leaves what was there. Makes its folder."""
    target = Path(path)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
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
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is truncated, damaged or of an unsupported kind ({str(error).strip()[:200]}). "
            "Copy or export it again."
        ) from error


def unreadable(path: PathLike, error: Exception) -> InputError:
    """The error to show when the system cannot open or read `path`."""
    return InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")


def unwritable(path: PathLike, error: OSError) -> InputError:
    """The error to show when the system cannot write `path`."""
    return InputError(f"Cannot write {path}: {error.strerror or error}.")
