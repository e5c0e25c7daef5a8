"""Lines of numbers, parsed in bulk though their lengths differ."""

from collections.abc import Callable

import numpy as np

from relit.arrays import Array
from relit.io.meshes.part import numbers

_BATCH_LINES = 20_000


def in_batches(parse: Callable[[bytes], tuple[Array, Array]], lines: list[bytes]) -> list[Array]:
    """Parse lines a batch at a time, which keeps the working arrays small."""
    starts = range(0, len(lines), _BATCH_LINES)
    batches = [parse(b"\n".join(lines[start : start + _BATCH_LINES])) for start in starts]
    return [np.concatenate(arrays) for arrays in zip(*batches, strict=True)]


def table_of(lines: list[bytes], *, width: int, most: int) -> Array:
    """From `width` to `most` columns, with NaN where a line is shorter than others."""
    if not lines:
        return np.empty((0, width))
    sizes, values = numbers_by_line(lines)
    if sizes.min() < width:
        raise ValueError(f"a line has fewer than {width} coordinates")
    if sizes.min() == sizes.max():
        return values.reshape(len(sizes), -1)[:, :most]
    columns = np.arange(min(sizes.max(), most))
    table = values.take((np.cumsum(sizes) - sizes)[:, None] + columns, mode="clip")
    return np.where(columns < sizes[:, None], table, np.nan)


def numbers_by_line(lines: list[bytes]) -> list[Array]:
    """How many numbers each line has, and all of them."""
    return in_batches(lambda text: (words_per_line(text), numbers(text.replace(b",", b"."))), lines)


def words_per_line(text: bytes) -> Array:
    characters = np.frombuffer(b"\n" + text + b"\n", np.uint8)
    is_space = characters <= ord(" ")
    words = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    return np.diff(np.searchsorted(words, np.flatnonzero(characters == ord("\n"))))
