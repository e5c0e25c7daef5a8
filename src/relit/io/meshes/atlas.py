"""Several textures packed into one at full resolution, and a texture's direction."""

import math
from dataclasses import replace

import cv2
import numpy as np

from relit.arrays import Array, unit
from relit.io import limits
from relit.io.meshes.part import Part

_MARGIN = 4
"""Pixels around each tile, so that filtering never reaches its neighbour."""


def wrap(part: Part) -> Part:
    """Bring uv into 0 to 1. Textures repeat, so each triangle moves by whole tiles."""
    uv = part.uv
    if uv is None or 0 <= uv.min() <= uv.max() <= 1:
        return part
    if not len(part.triangles):
        return replace(part, uv=uv % 1)
    corners = uv[part.triangles]
    corners = np.clip(corners - np.floor(corners.mean(axis=1, keepdims=True)), 0, 1).reshape(-1, 2)
    return part.with_corner_uv(corners, np.arange(len(corners)).reshape(-1, 3))


def pack(textures: list[Array], uvs: list[Array], *, name: str) -> tuple[Array, list[Array]]:
    """Put the distinct uint8 (H, W, 3) textures on shelves, and move each one's (V, 2) uv there."""
    tiles = sorted({id(texture): texture for texture in textures}.values(), key=len, reverse=True)
    if len(tiles) == 1:
        return tiles[0], uvs
    sizes = np.array([tile.shape[1::-1] for tile in tiles]) + 2 * _MARGIN
    shelf_length = max(sizes[:, 0].max(), math.isqrt(sizes.prod(axis=1).sum()))
    corners = np.zeros_like(sizes)
    x = y = shelf_height = 0
    for corner, (width, height) in zip(corners, sizes, strict=True):
        if x >= shelf_length:
            x, y, shelf_height = 0, y + shelf_height, 0
        corner[:] = x, y
        x, shelf_height = x + width, max(shelf_height, height)
    extent = (corners + sizes).max(axis=0)
    limits.check_count(
        extent.prod(), limit=limits.MAX_ATLAS_PIXELS, what="texture pixels", name=name
    )

    atlas = np.zeros((extent[1], extent[0], 3), np.uint8)
    for tile, (x, y), (width, height) in zip(tiles, corners, sizes, strict=True):
        padding = (_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)
        atlas[y : y + height, x : x + width] = np.pad(tile, padding, mode="edge")
    origins = {id(tile): corner + _MARGIN for tile, corner in zip(tiles, corners, strict=True)}
    return atlas, [
        (uv * texture.shape[1::-1] + origins[id(texture)]) / extent
        for texture, uv in zip(textures, uvs, strict=True)
    ]


def is_upside_down(vertices: Array, triangles: Array, uv: Array, texture: Array) -> bool:
    """Tell whether a face's texture clearly fits better with v reversed.

    Eyes, nostrils and lips are both creased and rich in contrast. On real scans the rank
    correlation of the two is 0.3 to 0.7 the right way up, and under 0.2 the wrong way.
    """
    if len(triangles) < 100:
        return False
    corners = vertices[triangles] / np.ptp(vertices, axis=0).max() * 1000
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    around = np.zeros(vertices.shape)
    np.add.at(around, triangles, unit(normals)[:, None])
    valence = np.maximum(np.bincount(triangles.ravel(), minlength=len(vertices)), 1)
    bend = (1 - np.linalg.norm(around, axis=1) / valence)[triangles].mean(axis=1)
    creases = bend / np.maximum(np.linalg.norm(normals, axis=1), 1e-12)

    grey = cv2.resize(texture, (256, 256), interpolation=cv2.INTER_AREA).mean(axis=2)
    contrast = cv2.GaussianBlur(np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 3)), (0, 0), 2)
    x, y = np.rint(uv[triangles].mean(axis=1) * 255).astype(int).T
    stated, reversed_ = (
        _rank_correlation(creases, side[y, x]) for side in (contrast, contrast[::-1])
    )
    return reversed_ > max(stated, 0) + 0.2


def _rank_correlation(first: Array, second: Array) -> float:
    ranks = [np.searchsorted(np.sort(values), values) for values in (first, second)]
    a, b = (unit(rank - rank.mean()) for rank in ranks)
    return float(a @ b)
