"""An enrolled face: the template deformed to one person, with their texture."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import cv2
import numpy as np

from relit.arrays import Array
from relit.io.colour import to_integers
from relit.io.scan import Scan
from relit.shape.grid import (
    CONTROL_SIZE,
    TEXTURE_SIZE,
    grid_triangles,
    grid_uv,
    resample,
    sample_uv,
)
from relit.shape.surface import Surface
from relit.shape.template import face_mask, layout, template


@dataclass(frozen=True, eq=False)
class Face:
    """All float32, over the template's UV.

    Attributes:
        shape: (128, 128, 3) control points in face space, in millimetres.
        texture: (256, 256, 3) sRGB from 0 to 1, or None for a face known by shape alone.
        visibility: (256, 256), one where the enrolment saw the face and zero where it is guessed.
    """

    shape: Array
    texture: Array | None
    visibility: Array
    _levels: dict[int, tuple[Array, Array]] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    @cache
    def average() -> Face:
        """The template itself."""
        return Face(template().mean, None, np.ones((TEXTURE_SIZE, TEXTURE_SIZE), np.float32))

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.shape)

    def geometry_image(self) -> Array:
        """The paper's seven channels, (256, 256, 7): position, colour and visibility."""
        return np.dstack([resample(self.shape, TEXTURE_SIZE), self.colours(), self.visibility])

    def colours(self, size: int = TEXTURE_SIZE) -> Array:
        """The texture at a size; for a bare shape, the template's skin."""
        return self._at(size)[0]

    def weights(self, size: int = TEXTURE_SIZE) -> Array:
        """(size, size): one where a texel is both on the face and was seen."""
        return self._at(size)[1]

    def landmarks(self, name: str) -> Array:
        """(N, 3) places of a layout's landmarks on this face."""
        return sample_uv(self.shape, layout(name).uv)

    def _at(self, size: int) -> tuple[Array, Array]:
        if size not in self._levels:
            skin = template().skin if self.texture is None else self.texture
            # Small gaps, such as the nostrils, are filled well enough to count.
            seen = cv2.morphologyEx(self.visibility, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
            weights = resample(seen, size) * face_mask(size)
            self._levels[size] = resample(skin, size), weights
        return self._levels[size]

    def to_scan(self) -> Scan:
        """The face as an ordinary mesh in millimetres, without the scalp and neck around it."""
        triangles = grid_triangles(CONTROL_SIZE)
        on_face = (face_mask(CONTROL_SIZE).ravel()[triangles] > 0).any(1)
        used, corners = np.unique(triangles[on_face], return_inverse=True)
        vertices, faces = self.shape.reshape(-1, 3)[used], corners.reshape(-1, 3).astype(np.int32)
        if self.texture is None:
            return Scan(vertices, faces)
        uv = grid_uv(CONTROL_SIZE).reshape(-1, 2)[used]
        return Scan(vertices, faces, uv=uv, texture=to_integers(self.texture))
