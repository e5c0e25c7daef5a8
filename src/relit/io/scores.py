"""Score files: the CSV that `bob.bio.base` reads, with a `match` column."""

import re
import unicodedata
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
_NOT_ACQUIRED = ["nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "None"]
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


@dataclass(frozen=True, eq=False)
class _Chunk:
    """Consecutive rows: their line numbers, scores as pandas read them, and trimmed text."""

    lines: Array
    scores: Array
    texts: dict[str, Labels]

    def holds(self, column: str, text: str) -> Array:
        labels = self.texts[column]
        return np.array([label.casefold() == text for label in labels.labels])[labels.codes]

    def select(self, rows: Array) -> _Chunk:
        texts = {name: Labels(text.codes[rows], text.labels) for name, text in self.texts.items()}
        return _Chunk(self.lines[rows], self.scores[rows], texts)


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
        codes: dict[str, dict[str, int]] = {name: {} for name in [_REFERENCE, key, *extra]}
        codes[_SUBJECT] = codes[_REFERENCE]
        pieces: dict[str, list[Array]] = defaultdict(list)
        unscored: dict[int, int] = {}
        for chunk in _chunks(table):
            for name, known in codes.items():
                pieces[name].append(
                    _encode(chunk.texts[name], known, name in (_REFERENCE, _SUBJECT))
                )
            scores, empty = _scores(chunk, table)
            pieces[_SCORE].append(scores)
            if _MATCH in chunk.texts:
                pieces[_MATCH].append(_matches(chunk, scores, table))
            for probe, line in zip(pieces[key][-1][empty], chunk.lines[empty], strict=True):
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


def _chunks(table: Table) -> Iterator[_Chunk]:
    import pandas as pd

    def trimmed(column: Any) -> Labels:
        codes, labels = pd.factorize(column.to_numpy())
        return Labels(codes, [label.strip() for label in labels])

    names = [name or f"unnamed {n}" for n, name in enumerate(table.columns)] + [_OVERFLOW]
    # Not "category", under which pandas reads 001 as the number 1.
    texts = {name: object for name in names if name != _SCORE}
    try:
        with pd.read_csv(
            table.file,
            sep=table.delimiter,
            names=names,
            dtype=texts,
            keep_default_na=False,
            na_values={_SCORE: _NOT_ACQUIRED},
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=_CHUNK_ROWS,
        ) as reader:
            for frame in reader:
                if frame.empty:
                    continue
                if not isinstance(frame.index, pd.RangeIndex):
                    raise InputError(table.too_many_cells(table.header_line + 1))
                lines = frame.index.to_numpy() + table.header_line + 1
                columns = {name: trimmed(frame[name]) for name in texts}
                chunk = _data_rows(_Chunk(lines, frame[_SCORE].to_numpy(), columns), table)
                if len(chunk.lines):
                    yield chunk
    except pd.errors.ParserError as error:
        if wide := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(table.too_many_cells(table.header_line + int(wide[1]))) from error
        raise InputError(f"{table.name} has a quotation mark out of place ({error}).") from error


def _data_rows(chunk: _Chunk, table: Table) -> _Chunk:
    """Leave out empty rows and repeated headers."""
    if (wide := ~chunk.holds(_OVERFLOW, "")).any():
        raise InputError(table.too_many_cells(chunk.lines[wide][0]))
    if (unnamed := chunk.holds(_REFERENCE, "")).any():
        filled = unnamed & ~np.all([chunk.holds(name, "") for name in chunk.texts], axis=0)
        if filled.any():
            raise InputError(table.at(chunk.lines[filled][0], f"{_REFERENCE} is empty."))
    skipped = unnamed | chunk.holds(_REFERENCE, _REFERENCE)
    for name in (_KEY, _TEMPLATE):
        if name in chunk.texts and (stray := chunk.holds(name, "") & ~skipped).any():
            problem = f"{name} is empty. Remove notes, totals and incomplete rows."
            raise InputError(table.at(chunk.lines[stray][0], problem))
    return chunk.select(~skipped) if skipped.any() else chunk


def _encode(column: Labels, known: dict[str, int], are_people: bool) -> Array:
    """Number the labels that rows use, adding new ones to `known`."""
    numbers = np.zeros(len(column.labels), np.int32)
    for code in np.flatnonzero(np.bincount(column.codes)).tolist():
        label = from_text(column.labels[code])
        # macOS spells accents apart from their letters, which must not make a second person.
        label = unicodedata.normalize("NFC", label) if are_people else label
        numbers[code] = known.setdefault(label, len(known))
    return numbers[column.codes]


def _scores(chunk: _Chunk, table: Table) -> tuple[Array, Array]:
    """The scores, and which of their cells are empty."""
    empty = np.zeros(len(chunk.lines), bool)
    if chunk.scores.dtype.kind in "fiu":
        scores = chunk.scores.astype(np.float64)
    else:
        scores = np.full(len(empty), np.nan)
        for row, cell in enumerate(chunk.scores.tolist()):
            try:
                if text := str(cell).strip():
                    scores[row] = table.number(text)
                else:
                    empty[row] = True
            except ValueError as error:
                raise InputError(table.at(chunk.lines[row], f"the score {error}")) from None
    if (infinite := np.isinf(scores)).any():
        problem = "the score is infinite. Write nan for a probe that was not acquired."
        raise InputError(table.at(chunk.lines[infinite][0], problem))
    return scores, empty


def _matches(chunk: _Chunk, scores: Array, table: Table) -> Array:
    """Read the decisions. A row with no score is never a match."""
    column = chunk.texts[_MATCH]
    meanings = [_DECISIONS.get(label.casefold(), -1) for label in column.labels]
    decisions = np.where(np.isnan(scores), 0, np.array(meanings, np.int8)[column.codes])
    if (unclear := decisions < 0).any():
        text = column.labels[column.codes[unclear][0]]
        raise InputError(table.at(chunk.lines[unclear][0], f"match is {text!r}. Give 1 or 0."))
    return decisions.astype(bool)
