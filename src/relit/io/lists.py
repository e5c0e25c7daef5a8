"""Enrolment lists, probe lists, groups and landmarks.

Subjects are text, so `001` is not `1`. A bad row carries its `problem`, so that the caller can
count it and go on; a bad file raises `InputError`.
"""

from dataclasses import dataclass, field
from pathlib import Path

from relit.errors import InputError
from relit.io.depth import Camera
from relit.io.files import PathLike
from relit.io.landmarks import read_landmarks
from relit.io.table import Table, open_table

__all__ = [
    "EnrolmentRow",
    "ProbeRow",
    "read_enrolment_list",
    "read_groups",
    "read_landmarks",
    "read_probe_list",
]

_CAMERA_COLUMNS = ("fx", "fy", "cx", "cy")


@dataclass(frozen=True, slots=True)
class EnrolmentRow:
    """One row of an enrolment list. When `problem` is set, only `line` and `subject` hold."""

    line: int
    subject: str
    path: Path | None = None
    depth: Path | None = None
    camera: Camera | None = None
    problem: str | None = None
    consent: str | None = None
    expires: str | None = None


@dataclass(frozen=True, slots=True)
class ProbeRow:
    """One row of a probe list. `key` is the path as listed, and `path` is where the file is."""

    line: int
    subject: str
    key: str
    path: Path
    extra: dict[str, str] = field(default_factory=dict)
    problem: str | None = None


def read_enrolment_list(path: PathLike, *, camera: Camera | None = None) -> list[EnrolmentRow]:
    """Read `subject,path[,depth,fx,fy,cx,cy][,consent][,expires]`.

    `camera` serves depth rows that give none.
    """
    folder, rows = Path(path).parent, []
    with open_table(path, [["subject"], ["path", "depth"]]) as table:
        for line, cells, problem in table.rows():
            row = EnrolmentRow(line, cells["subject"], problem=problem)
            try:
                rows.append(row if problem else _enrolment(line, cells, table, folder, camera))
            except ValueError as error:
                rows.append(EnrolmentRow(line, row.subject, problem=table.at(line, str(error))))
    return rows


def read_probe_list(path: PathLike) -> list[ProbeRow]:
    """Read `path`, an optional `subject`, and any other columns into `extra`."""
    folder, rows = Path(path).parent, []
    with open_table(path, [["path"]]) as table:
        for line, cells, problem in table.rows():
            subject, key = cells.pop("subject", ""), cells.pop("path")
            problem = problem or (None if key else table.at(line, "the path is empty."))
            rows.append(ProbeRow(line, subject, key, _resolve(folder, key), cells, problem))
    return rows


def read_groups(path: PathLike) -> dict[str, dict[str, str]]:
    """Read `subject` and other columns as {column: {subject: value}}, without the empty cells."""
    with open_table(path, [["subject"]]) as table:
        groups: dict[str, dict[str, str]] = {
            name: {} for name in table.columns if name not in ("", "subject")
        }
        if not groups:
            raise InputError(f"{path} has no column of groups beside 'subject'.")
        for line, cells, problem in table.rows():
            subject = cells.pop("subject")
            if problem or not subject:
                raise InputError(problem or table.at(line, "the subject is empty."))
            for column, value in cells.items():
                if value and (earlier := groups[column].setdefault(subject, value)) != value:
                    raise InputError(
                        table.at(
                            line, f"{subject!r} has the {column} {value!r}, but {earlier!r} above."
                        )
                    )
    return groups


def _enrolment(
    line: int, cells: dict[str, str], table: Table, folder: Path, camera: Camera | None
) -> EnrolmentRow:
    path, depth = (
        _resolve(folder, cells[key]) if cells.get(key) else None for key in ("path", "depth")
    )
    if not cells["subject"]:
        raise ValueError("the subject is empty.")
    if path is None and depth is None:
        raise ValueError("the path is empty.")
    missing = [key for key in _CAMERA_COLUMNS if not cells.get(key)]
    if not missing:
        camera = Camera(*(table.number(cells[key]) for key in _CAMERA_COLUMNS))
    elif depth is None:
        camera = None
    elif camera is None or len(missing) < len(_CAMERA_COLUMNS):
        raise ValueError(f"a depth image needs its camera. Fill in {', '.join(missing)}.")
    consent, expires = (cells.get(key) or None for key in ("consent", "expires"))
    return EnrolmentRow(line, cells["subject"], path, depth, camera, None, consent, expires)


def _resolve(folder: Path, listed: str) -> Path:
    return folder / listed.replace("\\", "/")
