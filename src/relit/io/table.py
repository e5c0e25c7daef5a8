"""CSV files as spreadsheets save them: finding the header, and reading rows and numbers."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

from relit.errors import InputError
from relit.io import limits
from relit.io.files import PathLike, check_size, unreadable

_TITLE_LINES = 100
_LONGEST_HEADER = 100_000
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,'\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")


@dataclass(frozen=True)
class Table:
    """An open CSV file, positioned below its header.

    `columns` are in lower case with underscores for spaces, and empty where unnamed.
    """

    file: TextIO
    name: str
    columns: list[str]
    delimiter: str
    header_line: int

    def rows(self) -> Iterator[tuple[int, dict[str, str], str | None]]:
        """Yield each row's line number, its trimmed cells by column, and any problem."""
        reader = csv.reader(self.file, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        width, count = len(self.columns), 0
        line = self.header_line + 1
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells) and not self._is_header(cells):
                    count += 1
                    named = dict(zip(self.columns, cells + [""] * width, strict=False))
                    named.pop("", None)
                    if "subject" in named:
                        named["subject"] = unicodedata.normalize("NFC", named["subject"])
                    yield line, named, self.too_many_cells(line) if any(cells[width:]) else None
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                self.at(line, f"a quotation mark is out of place ({error}).")
            ) from error
        if not count:
            raise InputError(f"{self.name} has no rows below its header.")

    def number(self, text: str) -> float:
        return read_number(text, self.delimiter)

    def at(self, line: int, problem: str) -> str:
        """A message about one line."""
        return f"{self.name}, line {line}: {problem}"

    def too_many_cells(self, line: int) -> str:
        """The message for a row that is wider than the header."""
        return self.at(
            line, f"more cells than the header has. Put quotes around text with {self.delimiter!r}."
        )

    def _is_header(self, cells: list[str]) -> bool:
        """Joined files repeat their header."""
        return all(
            _column(cell) == name for cell, name in zip_longest(cells, self.columns, fillvalue="")
        )


def read_number(text: str, delimiter: str) -> float:
    """Read a number with a decimal point or comma. Raises ValueError with the reason."""
    if delimiter != ";" and _THOUSANDS.fullmatch(text):
        raise ValueError(
            f"{text!r} may hold a decimal comma or a thousands mark. Write it with a decimal point."
        )
    grouped = _GROUPED.fullmatch(text)
    digits = text.replace(grouped[1], "") if grouped else text
    try:
        return float(digits.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        raise ValueError(f"{text!r} is not a number.") from None


@contextmanager
def open_table(
    path: PathLike,
    required: Sequence[Sequence[str]],
    *,
    max_bytes: int = limits.MAX_LIST_BYTES,
    max_rows: int | None = limits.MAX_LIST_ROWS,
) -> Iterator[Table]:
    """Open a UTF-8 CSV file whose header has one name from each group in `required`."""
    name = str(path)
    try:
        if Path(path).is_file():
            check_size(Path(path).stat().st_size, limit=max_bytes, name=name)
            if max_rows:
                limits.check_count(
                    _count_lines(Path(path)) - 1, limit=max_rows, what="rows", name=name
                )
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            yield _find_header(file, name, required)
    except UnicodeDecodeError as error:
        raise InputError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except OSError as error:
        raise unreadable(path, error) from error


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _find_header(file: TextIO, name: str, required: Sequence[Sequence[str]]) -> Table:
    """The header is the first line that holds the required names under some delimiter."""
    fewest_missing = list(required)
    nearest = 1
    for line in range(1, _TITLE_LINES + 1):
        text = file.readline(_LONGEST_HEADER)
        readings = [
            (mark, next(csv.reader([text], delimiter=mark, skipinitialspace=True)))
            for mark in ",;\t|"
        ]
        for delimiter, cells in sorted(readings, key=lambda reading: -len(reading[1])):
            columns = [_column(cell) for cell in cells]
            missing = [group for group in required if not set(group) & set(columns)]
            if not missing:
                table = Table(file, name, columns, delimiter, line)
                if twice := [column for column in columns if column and columns.count(column) > 1]:
                    raise InputError(table.at(line, f"the column {twice[0]!r} appears twice."))
                return table
            if len(missing) < len(fewest_missing):
                fewest_missing, nearest = missing, line
    lacking = ", ".join(" or ".join(map(repr, group)) for group in fewest_missing)
    example = ",".join(group[0] for group in required)
    raise InputError(
        f"{name}, line {nearest}: the header has no column {lacking}. It needs at least {example}."
    )


def _column(cell: str) -> str:
    return "_".join(cell.lstrip("#\N{ZERO WIDTH NO-BREAK SPACE}").casefold().split())
