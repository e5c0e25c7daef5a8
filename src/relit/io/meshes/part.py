"""What every scan reader returns, and the steps that the readers share."""

from dataclasses import dataclass, field, replace

import numpy as np

from relit.arrays import Array
from relit.io import limits


def _no_triangles() -> Array:
    return np.empty((0, 3), np.int32)


@dataclass(frozen=True, eq=False)
class Part:
    """A piece of a scan with one material.

    Attributes:
        vertices: (V, 3).
        triangles: (T, 3) indices, empty for points.
        colours: (V, 3) sRGB from 0 to 1 and NaN where a vertex has none, or None.
        uv: (V, 2) with the origin at the top left, or None.
        texture: The name of an image file, or the uint8 (H, W, 3) pixels that the file holds.
        uv_is_implied: Whether `uv` comes from a range image's grid and promises no texture.
        uv_may_be_flipped: Whether files of this kind are met with either direction of v.
    """

    vertices: Array
    triangles: Array = field(default_factory=_no_triangles)
    colours: Array | None = None
    uv: Array | None = None
    texture: str | Array | None = None
    uv_is_implied: bool = False
    uv_may_be_flipped: bool = False

    def select(self, vertices: Array, triangles: Array) -> Part:
        """Keep the given vertices, joined by `triangles`, which index the kept ones."""
        return replace(
            self,
            vertices=self.vertices[vertices],
            triangles=triangles,
            colours=None if self.colours is None else self.colours[vertices],
            uv=None if self.uv is None else self.uv[vertices],
        )

    def compact(self) -> Part:
        """Drop the vertices that no triangle uses."""
        check_indices(self.triangles, len(self.vertices))
        used = np.zeros(len(self.vertices), bool)
        used[self.triangles] = True
        return self.select(used, (np.cumsum(used, dtype=np.int32) - 1)[self.triangles])

    def with_corner_uv(self, uv: Array, indices: Array) -> Part:
        """Give each triangle corner `uv[indices]`, for (T, 3) indices. Seams split vertices."""
        check_indices(self.triangles, len(self.vertices))
        check_indices(indices, len(uv))
        values, ids = np.unique(
            np.ascontiguousarray(uv, np.float32).view(np.uint64), return_inverse=True
        )
        wanted = self.triangles.astype(np.int64) * len(values) + ids.ravel()[indices]
        # Most vertices have one uv, so only the corners along seams need sorting.
        usual = np.full(len(self.vertices), -1)
        usual[self.triangles] = wanted
        on_seam = usual[self.triangles] != wanted
        pairs = np.sort(np.concatenate([usual[usual >= 0], np.unique(wanted[on_seam])]))
        corners = np.searchsorted(pairs, usual)[self.triangles]
        corners[on_seam] = np.searchsorted(pairs, wanted[on_seam])
        part = self.select(pairs // len(values), corners)
        return replace(part, uv=values[pairs % len(values)].view(np.float32).reshape(-1, 2))

    def transformed(self, matrix: Array) -> Part:
        """Apply a 4 x 4 matrix. A mirroring one keeps the triangles facing outward."""
        triangles = self.triangles[:, ::-1] if np.linalg.det(matrix) < 0 else self.triangles
        vertices = self.vertices @ matrix[:3, :3].T + matrix[:3, 3]
        return replace(self, vertices=vertices, triangles=triangles)


def check_size(vertices: int, triangles: int, *, name: str) -> None:
    """Refuse a scan past the limits."""
    limits.check_count(vertices, limit=limits.MAX_VERTICES, what="vertices", name=name)
    limits.check_count(triangles, limit=limits.MAX_TRIANGLES, what="triangles", name=name)


def check_indices(indices: Array, count: int) -> None:
    """Raise ValueError unless every index is one of `count` items."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise ValueError("a face refers to a vertex that is not in the file")


def numbers(text: bytes, dtype: type = np.float64) -> Array:
    """Parse numbers between white space. Raises ValueError at anything else."""
    return np.fromstring(text.strip(), dtype, sep=" ")


def flip_v(uv: Array) -> Array:
    """Move the origin of (N, 2) coordinates between the top and the bottom left corner."""
    return np.stack([uv[:, 0], 1 - uv[:, 1]], axis=1)


def unit_colours(colours: Array) -> Array:
    """Scale (N, 3) colours that a file gives up to 1, 255 or 65,535 to run from 0 to 1.

    Most of the lit vertices decide which, so that one wild value spoils no other.
    """
    peaks = colours[:: len(colours) // 10_000 + 1].max(axis=1)
    peaks = peaks[peaks > 0]
    usual = np.quantile(peaks, 0.75, method="lower") if peaks.size else 0
    return colours / np.float32(1 if usual < 1.5 else 255 if usual < 256 else 65535)
