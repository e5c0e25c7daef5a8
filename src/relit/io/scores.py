"""Score files: the CSV that `bob.bio.base` reads, with a `match` column."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from relit.arrays import Array
from relit.io.files import PathLike
from relit.io.lists import ProbeRow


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
    """Read a score file."""
    import pandas as pd

    table = pd.read_csv(path, dtype=str, keep_default_na=False)

    def labels(column: pd.Series) -> Labels:
        codes, names = pd.factorize(column)
        return Labels(codes.astype(np.int32), list(names))

    both = labels(pd.concat([table.pop("bio_ref_subject_id"), table.pop("probe_subject_id")]))
    reference, subject = (Labels(codes, both.labels) for codes in np.split(both.codes, 2))
    key = labels(table.pop("probe_key"))
    match = (table["match"] == "1").to_numpy() if "match" in table else None
    names = [name for name in table if name.startswith("probe_") and name != "probe_template_id"]
    extra = {name.removeprefix("probe_"): labels(table[name]) for name in names}
    score = table["score"].to_numpy().astype(float)
    return Scores(reference, subject, key, score, match, extra, str(path))


class ScoreWriter:
    """Write each of `probes` against all `subjects`, in the list's order.

    With `resume`, the complete probes of an existing file are kept, and `done` counts them:
    go on with `probes[writer.done:]`.
    """

    def __init__(
        self,
        path: PathLike,
        subjects: Sequence[str],
        probes: Sequence[ProbeRow],
        *,
        resume: bool = False,
    ) -> None:
        self.done = 0
        self._subjects, self._probes = subjects, probes
        self._file = Path(path).open("w", encoding="utf-8", newline="")  # noqa: SIM115
        self._rows = csv.writer(self._file, lineterminator="\n")
        fixed = "bio_ref_subject_id,probe_subject_id,probe_key,probe_template_id,score,match"
        self._rows.writerow([*fixed.split(","), *(f"probe_{name}" for name in probes[0].extra)])

    def append(self, scores: Sequence[float] | Array, matches: Sequence[bool] | Array) -> None:
        """Write the rows of `probes[done]`: a score (nan if not acquired) for each subject."""
        probe = self._probes[self.done]
        for subject, score, match in zip(self._subjects, scores, matches, strict=True):
            labels = subject, probe.subject, probe.key, probe.key
            self._rows.writerow([*labels, float(score), int(match), *probe.extra.values()])
        self._file.flush()
        self.done += 1

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
