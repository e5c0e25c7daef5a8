"""Enrolment lists, probe lists, groups and landmarks."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.io.depth import Camera
from relit.io.files import PathLike


@dataclass(frozen=True, slots=True)
class EnrolmentRow:
    """One row of an enrolment list. When `problem` is set, only `line` and `subject` hold."""

    line: int
    subject: str
    path: Path | None = None
    depth: Path | None = None
    camera: Camera | None = None
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class ProbeRow:
    """One row of a probe list. `key` is the path as listed, and `path` is where the file is."""

    line: int
    subject: str
    key: str
    path: Path
    extra: dict[str, str] = field(default_factory=dict)
    problem: str | None = None


def _rows(path: PathLike) -> Iterator[tuple[int, dict[str, str]]]:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        yield from enumerate(csv.DictReader(file), 2)


def read_enrolment_list(path: PathLike) -> list[EnrolmentRow]:
    """Read `subject,path[,depth,fx,fy,cx,cy]`."""
    folder = Path(path).parent
    return [
        EnrolmentRow(
            line,
            row["subject"],
            folder / row["path"] if row.get("path") else None,
            folder / row["depth"] if row.get("depth") else None,
            Camera(*(float(row[k]) for k in ("fx", "fy", "cx", "cy"))) if row.get("fx") else None,
        )
        for line, row in _rows(path)
    ]


def read_probe_list(path: PathLike) -> list[ProbeRow]:
    """Read `subject,path` and any other columns."""
    folder = Path(path).parent
    return [
        ProbeRow(line, row.pop("subject", ""), row["path"], folder / row.pop("path"), row)
        for line, row in _rows(path)
    ]


def read_groups(path: PathLike) -> dict[str, dict[str, str]]:
    """Read `subject` and any other columns as {column: {subject: value}}."""
    groups: dict[str, dict[str, str]] = {}
    for _, row in _rows(path):
        subject = row.pop("subject")
        for column, value in row.items():
            groups.setdefault(column, {})[subject] = value
    return groups


def read_landmarks(path: PathLike) -> Array:
    """Read (N, 2) pixel positions."""
    return np.loadtxt(path, delimiter=",")
