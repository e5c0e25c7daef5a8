"""Range images: grids of points, and the FRGC and Bosphorus files that hold them."""

import re
import struct
from dataclasses import replace

import numpy as np

from relit.arrays import Array
from relit.io.meshes.links import Links
from relit.io.meshes.part import Part, check_size, numbers

STEEPEST_SLOPE = 8.0
"""Depth over width beyond which neighbours lie on different surfaces (83 degrees)."""


def mesh_grid(points: Array, valid: Array, *, max_step: float | Array) -> Part:
    """Join neighbouring valid points of an (H, W, 3) grid, with uv at the pixel centres.

    No triangle spans more in z than `max_step`, one number or (H, W). Unjoined points stay in.
    """
    height, width = valid.shape
    index = np.arange(valid.size, dtype=np.int32).reshape(valid.shape)
    z = np.where(valid, points[..., 2], np.nan)
    steps = np.broadcast_to(max_step, valid.shape)
    top_left, top_right = np.s_[:-1, :-1], np.s_[:-1, 1:]
    bottom_left, bottom_right = np.s_[1:, :-1], np.s_[1:, 1:]
    halves = []
    for a, b, c in (top_left, bottom_left, top_right), (top_right, bottom_left, bottom_right):
        step = np.maximum(np.maximum(z[a], z[b]), z[c]) - np.minimum(np.minimum(z[a], z[b]), z[c])
        joined = step <= steps[a]
        halves.append(np.stack([index[a][joined], index[b][joined], index[c][joined]], axis=1))
    u, v = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    uv = np.stack([u, v], axis=-1, dtype=np.float32).reshape(-1, 2)
    return Part(points.reshape(-1, 3), np.concatenate(halves), uv=uv, uv_is_implied=True)


def read_abs(content: bytes, links: Links) -> list[Part]:
    """Read FRGC's text format: a three-line header, then all flags, all x, all y and all z."""
    header = re.match(rb"\s*(\d+)\s+rows\s+(\d+)\s+columns\s+pixels \(flag X Y Z\):", content)
    if header is None:
        raise ValueError("it lacks the header of an FRGC range image")
    height, width = int(header[1]), int(header[2])
    check_size(height * width, 0, name=links.name)
    planes = numbers(content[header.end() :]).reshape(4, height, width)
    return [_mesh_scanned_grid(np.moveaxis(planes[1:], 0, -1), planes[0] != 0).compact()]


def read_bnt(content: bytes, links: Links) -> list[Part]:
    """Read Bosphorus's binary format: a header that names the photo, then x, y, z, u and v."""
    height, width, background, name_length = struct.unpack_from("<HHdH", content)
    photo, count = struct.unpack_from(f"<{name_length}sI", content, 14)
    check_size(height * width, 0, name=links.name)
    planes = np.frombuffer(content, "<f8", count, 18 + name_length).reshape(5, height, width)
    part = _mesh_scanned_grid(np.moveaxis(planes[:3], 0, -1), planes[2] != background)
    uv, texture = planes[3:].reshape(2, -1).T, links.text(photo) or None
    return [replace(part, uv=uv, texture=texture, uv_may_be_flipped=True).compact()]


def _mesh_scanned_grid(points: Array, valid: Array) -> Part:
    gaps = np.linalg.norm(np.diff(points, axis=1), axis=-1)[valid[:, 1:] & valid[:, :-1]]
    if not gaps.size:
        raise ValueError("it holds no surface")
    return mesh_grid(points, valid, max_step=STEEPEST_SLOPE * float(np.median(gaps)))
