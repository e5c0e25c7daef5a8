"""Score files: the CSV that `bob.bio.base` reads, with a `match` column."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io import limits
from relit.io.files import PathLike
from relit.io.score_writer import COLUMNS, ScoreWriter, from_text
from relit.io.table import Table, open_table

__all__ = ["Labels", "ScoreWriter", "Scores", "read_scores"]

_REFERENCE, _SUBJECT, _KEY, _TEMPLATE, _SCORE, _MATCH = COLUMNS
_NOT_ACQUIRED = ["nan", "NaN", "NAN", "NA", "N/A", "#N/A", "None"]
_DECISIONS = {"1": 1, "1.0": 1, "1,0": 1, "true": 1, "0": 0, "0.0": 0, "0,0": 0, "false": 0}
_OVERFLOW = "cells past the header"
_CHUNK_ROWS = 250_000


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of text: row i holds `labels[codes[i]]`. `codes` is int32 (N,)."""

    codes: Array
    labels: list[str]


@dataclass(frozen=True, eq=False)
class Scores:
    """The N rows of a score file, by column.

    `reference` and `probe_subject` share one list of labels, so equal codes mean one person.
    `score` is float64, nan where not acquired; `match` is bool, or None without that column.
    `extra` holds each `probe_<name>` column under its `name`.
    """

    reference: Labels
    probe_subject: Labels
    probe_key: Labels
    score: Array
    match: Array | None
    extra: dict[str, Labels]
    name: str

    @property
    def genuine(self) -> Array:
        """Bool (N,): the rows that compare a person with themselves."""
        return self.reference.codes == self.probe_subject.codes


def read_scores(path: PathLike) -> Scores:
    """Read a score file in chunks, holding about 30 bytes a row.

    An empty score counts as not acquired only if its probe has no score at all.
    """
    required = [[_REFERENCE], [_SUBJECT], [_KEY, _TEMPLATE], [_SCORE]]
    with open_table(path, required, max_bytes=limits.MAX_SCORE_BYTES, max_rows=None) as table:
        key = _KEY if _KEY in table.columns else _TEMPLATE
        extra = [
            name for name in table.columns if name.startswith("probe_") and name not in COLUMNS
        ]
        people: dict[str, int] = {}
        codes = {_REFERENCE: people, _SUBJECT: people} | {name: {} for name in [key, *extra]}
        pieces: dict[str, list[Array]] = defaultdict(list)
        unscored: dict[int, int] = {}
        for chunk in _chunks(table):
            for name, known in codes.items():
                pieces[name].append(_encode(chunk[name], known))
            pieces[_SCORE].append(_scores(chunk[_SCORE], table))
            if _MATCH in chunk:
                pieces[_MATCH].append(_matches(chunk[_MATCH], pieces[_SCORE][-1], table))
            empty = (chunk[_SCORE] == "").to_numpy()
            for probe, line in zip(pieces[key][-1][empty], chunk.index[empty], strict=True):
                unscored.setdefault(probe, line)
    if not pieces:
        raise InputError(f"{path} has no rows below its header.")

    columns = {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}
    if unscored:
        for probe in np.intersect1d(list(unscored), columns[key][~np.isnan(columns[_SCORE])]):
            raise InputError(
                table.at(unscored[probe], "the score is empty. Give a number, or nan.")
            )
    labels = {name: Labels(columns[name], list(known)) for name, known in codes.items()}
    return Scores(
        reference=labels[_REFERENCE],
        probe_subject=labels[_SUBJECT],
        probe_key=labels[key],
        score=columns[_SCORE],
        match=columns.get(_MATCH),
        extra={name.removeprefix("probe_"): labels[name] for name in extra},
        name=str(path),
    )


def _chunks(table: Table) -> Iterator[Any]:
    """Yield data frames indexed by line, without empty rows and repeated headers."""
    import pandas as pd

    names = [name or f"unnamed {n}" for n, name in enumerate(table.columns)] + [_OVERFLOW]
    try:
        with pd.read_csv(
            table.file,
            sep=table.delimiter,
            names=names,
            dtype={name: "category" for name in names if name != _SCORE},
            keep_default_na=False,
            na_values={_SCORE: _NOT_ACQUIRED},
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=_CHUNK_ROWS,
        ) as reader:
            for chunk in reader:
                if not isinstance(chunk.index, pd.RangeIndex):
                    raise InputError(table.too_many_cells(table.header_line + 1))
                chunk.index += table.header_line + 1
                if len(rows := _data_rows(chunk, table)):
                    yield rows
    except pd.errors.ParserError as error:
        if wide := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(table.too_many_cells(table.header_line + int(wide[1]))) from error
        raise InputError(f"{table.name} has a quotation mark out of place ({error}).") from error


def _data_rows(chunk: Any, table: Table) -> Any:
    if (wide := ~_is(chunk[_OVERFLOW], "")).any():
        raise InputError(table.too_many_cells(chunk.index[wide][0]))
    skipped = _is(chunk[_REFERENCE], _REFERENCE)
    if (unnamed := _is(chunk[_REFERENCE], "")).any():
        filled = (chunk[unnamed].astype(str).map(str.strip) != "").any(axis=1)
        if filled.any():
            raise InputError(table.at(filled.idxmax(), f"{_REFERENCE} is empty."))
        skipped |= unnamed
    return chunk[~skipped] if skipped.any() else chunk


def _is(column: Any, text: str) -> Array:
    equal = [label.strip().casefold() == text for label in column.cat.categories.tolist()]
    return np.array(equal)[column.cat.codes.to_numpy()]


def _encode(column: Any, known: dict[str, int]) -> Array:
    """Number the labels in the order of their first rows, adding new ones to `known`."""
    labels, codes = column.cat.categories.tolist(), column.cat.codes
    numbers = np.zeros(len(labels), np.int32)
    for code in codes.unique().tolist():
        numbers[code] = known.setdefault(from_text(labels[code].strip()), len(known))
    return numbers[codes.to_numpy()]


def _scores(column: Any, table: Table) -> Array:
    if column.dtype.kind in "fiu":
        scores = column.to_numpy(np.float64, copy=True)
    else:
        scores = np.empty(len(column))
        for row, cell in enumerate(column.tolist()):
            try:
                scores[row] = table.number(text) if (text := str(cell).strip()) else math.nan
            except ValueError as error:
                raise InputError(table.at(column.index[row], f"the score {error}")) from None
    if (infinite := np.isinf(scores)).any():
        problem = "the score is infinite. Write nan for a probe that was not acquired."
        raise InputError(table.at(column.index[infinite][0], problem))
    return scores


def _matches(column: Any, scores: Array, table: Table) -> Array:
    """Read the decisions. A row with no score is never a match."""
    meanings = [_DECISIONS.get(label.strip().casefold(), -1) for label in column.cat.categories]
    decisions = np.array(meanings, np.int8)[column.cat.codes.to_numpy()]
    decisions[np.isnan(scores)] = 0
    if (unclear := decisions < 0).any():
        line = column.index[unclear][0]
        raise InputError(table.at(line, f"match is {column[line]!r}. Give 1 or 0."))
    return decisions.astype(bool)
