"""Landmark files: pixel positions as text, CSV, iBUG `.pts` or JSON."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io import limits
from relit.io.files import PathLike, read_file, refusing_damage
from relit.io.table import read_number

# A comment or the end of a .pts file, but not a spreadsheet error such as #DIV/0! or #N/A.
_REMARK = re.compile(r"\s*(}|#(?![a-z/0]+[!?][,;\t]|n/a))")


def read_landmarks(path: PathLike) -> Array:
    """Read float64 (N, 2) x and y in the upright photo, with the top left pixel at 0, 0.

    `.pts` files count from 1 and menpo's `.ljson` files give y first; both are converted.
    """
    suffix = Path(path).suffix.lower()
    content = read_file(path, limit=limits.MAX_LANDMARK_BYTES)
    with refusing_damage(str(path)):
        text = content.decode("utf-8-sig")
        is_json = suffix in (".json", ".ljson")
        points = np.array(
            _from_json(json.loads(text)) if is_json else _from_text(text, path), float
        )
    if points.ndim != 2 or points.shape[1] not in (2, 3) or not np.isfinite(points).all():
        raise InputError(f"{path} does not hold landmarks. Give one x and y for each point.")
    points = points[:, 1::-1] if suffix == ".ljson" else points[:, :2]
    return np.ascontiguousarray(points - (suffix == ".pts"))


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [[point["x"], point["y"]] if isinstance(point, dict) else point for point in value]
    for key in ("landmarks", "points", "groups", *(value if len(value) == 1 else ())):
        if key in value:
            return _from_json(value[key])
    raise ValueError("it has no 'landmarks' or 'points'")


def _from_text(text: str, path: PathLike) -> list[list[float]]:
    """One point a line. A heading with `x` and `y` picks those columns out of several."""
    points: list[list[float]] = []
    columns = None
    for number, line in enumerate(text.lower().splitlines(), 1):
        delimiter = next((mark for mark in ";\t," if mark in line.strip()), " ")
        row = next(csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True))
        cells = [cell.strip() for cell in row]
        if not any(cells) or _REMARK.match(line):
            continue
        if {"x", "y"} <= set(cells):
            columns = [cells.index("x"), cells.index("y")]
            continue
        chosen = [cell for cell in cells if cell]
        if columns:
            chosen = [cells[column] for column in columns if column < len(cells)]
        # Above the points lie titles, units and lines such as "n_points: 68".
        is_data = [bool(re.match(r"[-+.]?\d", cell)) for cell in chosen]
        if not points and not any(is_data if columns else is_data[:1]):
            continue
        try:
            if len(chosen) != 2:
                raise ValueError("give two numbers, or name the columns x and y in a header.")
            point = [read_number(cell, delimiter) for cell in chosen]
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        points.append(point)
    if (stated := re.search(r"n_points:\s*(\d+)", text)) and int(stated[1]) != len(points):
        raise ValueError(f"it holds {len(points)} of {stated[1]} points")
    return points
