"""A face's surface at several levels of detail, with its normals, shadows and pictures."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from relit.arrays import Array, unit
from relit.shape.grid import CONTROL_SIZE, grid_normals, grid_triangles, grid_uv, resample
from relit.shape.landmarks import View
from relit.shape.raster import Raster, light_reaches, rasterise
from relit.shape.template import template

MESH_SIZE = 64
"""Texels along a side of the mesh that is drawn, and that casts shadows."""
_SHADOW_STEPS = 16
_MOST_SHADOWS = 64
_LAMP_RADIUS = 0.04
_CORNERS = np.array([*product((-1, 1), repeat=3)])


class Surface:
    """Keeps what it computes, since one face is posed and lit many times."""

    def __init__(self, shape: Array) -> None:
        self._positions = {len(shape): shape}
        self._normals = {len(shape): grid_normals(shape)}
        self._finest = len(shape)
        self._shadows: dict[bytes, Array] = {}

    def positions(self, size: int) -> Array:
        if size not in self._positions:
            self._positions[size] = resample(self._positions[self._finest], size)
        return self._positions[size]

    def normals(self, size: int) -> Array:
        if size not in self._normals:
            self._normals[size] = unit(resample(self._normals[self._finest], size))
        return self._normals[size]

    def moved(self, expression: Array, size: int = MESH_SIZE) -> Array:
        """(size, size, 3) positions under weights of the template's expressions."""
        offsets = np.asarray(expression, np.float32) @ _expression_rows()
        return self.positions(size) + resample(offsets.reshape(MESH_SIZE, MESH_SIZE, 3), size)

    def reached_by(self, direction: Array, size: int) -> Array:
        """(size, size) float32: one where a far light reaches, zero in the face's own shadow."""
        # Rounding to about four degrees lets one shadow serve the steps of a fit.
        rounded = np.round(unit(direction) * _SHADOW_STEPS).astype(np.int8)
        reached = self._shadows.get(rounded.tobytes())
        if reached is None:
            mesh = self.positions(MESH_SIZE)
            lifted = mesh + 1.5 * self.normals(MESH_SIZE)
            reached = light_reaches(lifted, mesh, grid_triangles(MESH_SIZE), unit(rounded))
            if len(self._shadows) >= _MOST_SHADOWS:
                self._shadows = {}
            self._shadows[rounded.tobytes()] = reached
        return resample(reached.astype(np.float32), size)

    def draw(self, view: View, shape: tuple[int, ...], size: int = MESH_SIZE) -> Raster:
        """Rasterise the surface in a view. `uv_image` tells which texel each pixel shows."""
        projected = view.pose.project(self.moved(view.expression, size))
        return rasterise(projected, grid_triangles(size), shape)


class SoftlyShadowed(Surface):
    """For pictures: finer shadows, as from a lamp of some size. They take 30 times as long."""

    def reached_by(self, direction: Array, size: int) -> Array:
        mesh, triangles = self.positions(CONTROL_SIZE), grid_triangles(CONTROL_SIZE)
        lifted = self.positions(size) + 1.5 * self.normals(size)
        lamp = unit(unit(direction) + _LAMP_RADIUS * _CORNERS)
        reached = [light_reaches(lifted, mesh, triangles, each, texel_mm=1) for each in lamp]
        return cv2.GaussianBlur(np.mean(reached, 0, np.float32), (0, 0), size / 170)


def uv_image(raster: Raster) -> Array:
    """(H, W, 2) UV of a drawn surface."""
    return raster.interpolate(grid_uv(round((len(raster.triangles) / 2) ** 0.5) + 1))


@cache
def _expression_rows() -> Array:
    modes = template().expression
    return np.ascontiguousarray(np.moveaxis(modes, 2, 0)).reshape(modes.shape[2], -1)
