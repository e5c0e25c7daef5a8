"""Named arrays in a file that holds no pickle."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from relit.io.files import refusing_damage, write_file


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """The file appears whole or not at all."""
    np.savez(file := BytesIO(), allow_pickle=False, **arrays)
    write_file(path, file.getvalue())


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, Any]]:
    """A missing or misshapen array inside the block is reported as damage to the file."""
    with refusing_damage(str(path)), path.open("rb") as file, np.load(file) as arrays:
        yield arrays
