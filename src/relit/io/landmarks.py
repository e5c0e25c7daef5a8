"""Landmark files: pixel positions as text, CSV, iBUG `.pts` or JSON."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.io import limits
from relit.io.files import PathLike, read_file, refusing_damage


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
        cells = _cells(line)
        if not any(cells) or line.lstrip().startswith(("#", "}")):
            continue
        try:
            chosen = cells if columns is None else [cells[column] for column in columns]
            point = [float(cell.replace(",", ".")) for cell in chosen if cell]
        except (ValueError, IndexError):
            if not points and not re.match(r"[-+.]?\d", cells[0]):
                columns = [cells.index("x"), cells.index("y")] if {"x", "y"} <= set(cells) else None
                continue
            point = []
        if len(point) != 2:
            raise InputError(
                f"{path}, line {number}: give two numbers, or name the columns x and y in a header."
            )
        points.append(point)
    if (stated := re.search(r"n_points:\s*(\d+)", text)) and int(stated[1]) != len(points):
        raise ValueError(f"it holds {len(points)} of {stated[1]} points")
    return points


def _cells(line: str) -> list[str]:
    line = line.strip()
    if ";" in line or "\t" in line:
        cells = re.split(r"[;\t]", line)
    else:
        cells = line.split(",") if "," in line else line.split()
    return [cell.strip(' "') for cell in cells] or [""]
