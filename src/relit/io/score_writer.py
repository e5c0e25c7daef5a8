"""Writing a score file one probe at a time, so that a stopped run can go on."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from relit.arrays import Array
from relit.errors import InputError
from relit.io.files import FileKind, PathLike, unwritable
from relit.io.lists import ProbeRow

COLUMNS = (
    "bio_ref_subject_id",
    "probe_subject_id",
    "probe_key",
    "probe_template_id",
    "score",
    "match",
)
SCORE_FILE = FileKind("a score file", rb"[^\n\0]*\b" + COLUMNS[0].encode())
_FORMULA = re.compile(r"(?!'*[-+]\d+(\.\d+)?\Z)'*\s*[=+\-@]")


def as_text(value: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + value if _FORMULA.match(value) else value


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class ScoreWriter:
    """Write each of `probes` against all `subjects`, in the list's order.

    With `resume`, the complete probes of an existing file are kept and `done` counts them: go
    on with `probes[writer.done:]`. A file of other subjects or probes is refused, untouched.
    The file does not record the matcher, so resume only with the settings that began it.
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
        self._path, self._probes = Path(path), probes
        self._subjects = [csv_cell(subject) for subject in subjects]
        extra = [f"probe_{name}" for name in probes[0].extra] if probes else []
        extra = [
            name.replace("probe_", "probe_list_", 1) if name in COLUMNS else name for name in extra
        ]
        header = b",".join(map(csv_cell, [*COLUMNS, *extra])) + b"\n"
        if not resume:
            SCORE_FILE.check_replaces(path)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            kept = self._complete_bytes(header) if resume and self._path.is_file() else 0
            self._file = self._path.open("ab" if kept else "wb")
            if kept:
                self._file.truncate(kept)
        except OSError as error:
            raise unwritable(path, error) from error
        if not kept:
            self._write(header)

    def append(self, scores: Sequence[float] | Array, matches: Sequence[bool] | Array) -> None:
        """Write the rows of `probes[done]`: a score (nan if not acquired) for each subject."""
        before, after = _around_score(self._probes[self.done])
        rows = zip(self._subjects, map(float, scores), matches, strict=True)
        self._write(
            b"".join(
                b"%s%s%r,%d%s" % (subject, before, score, bool(match), after)
                for subject, score, match in rows
            )
        )
        self.done += 1

    def close(self) -> None:
        """Close the file. Every appended probe is in it already."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write(self, content: bytes) -> None:
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            raise unwritable(self._path, error) from error

    def _complete_bytes(self, header: bytes) -> int:
        """Count the file's complete probes into `done`, and return where the last one ends."""
        foreign = InputError(
            f"{self._path} was begun with other probes or subjects, so it cannot be resumed. "
            "Remove it, or choose another name."
        )
        with self._path.open("rb") as file:

            def holds(expected: bytes) -> bool:
                found = file.read(len(expected))
                if not expected.startswith(found):
                    raise foreign
                return found == expected

            if not holds(header):
                return 0
            end = file.tell()
            for probe in self._probes:
                before, after = _around_score(probe)
                first_line, _, other_lines = after.partition(b"\n")
                for subject in self._subjects:
                    if not holds(subject + before) or not (rest := file.readline()).endswith(b"\n"):
                        return end
                    if rest.partition(b",")[2][1:-1] != first_line:
                        raise foreign
                    if not holds(other_lines):
                        return end
                self.done, end = self.done + 1, file.tell()
            if file.read(1):
                raise foreign
            return end


def _around_score(probe: ProbeRow) -> tuple[bytes, bytes]:
    """What stands in a row between the subject and the score, and after the match."""
    before = b",%s,%s,%s," % (csv_cell(probe.subject), csv_cell(probe.key), csv_cell(probe.key))
    return before, b"".join(b"," + csv_cell(value) for value in probe.extra.values()) + b"\n"


def csv_cell(value: str) -> bytes:
    """Text as one cell of a CSV file, which no spreadsheet runs as a formula."""
    # Semicolons and tabs are quoted too, for spreadsheets that would start a new cell there.
    text = as_text(value)
    return (
        '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
    ).encode()
