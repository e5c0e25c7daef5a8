"""A shape as one photo sees it, which is what each kind of evidence is measured on."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.geometry.window import crop, inside_photo
from relit.shape.grid import (
    CONTROL_SIZE,
    TEXTURE_SIZE,
    grid_normals,
    grid_triangles,
    resample,
    sample,
)
from relit.shape.landmarks import View
from relit.shape.lift import Lifted
from relit.shape.raster import Raster, rasterise
from relit.shape.surface import Surface

_REACH_IN_WINDOWS = 1.25
_LARGEST_CROP = 420
_DEPTH_SLACK_MM = 3.0
_CLARITY_BY_PIXELS_PER_MM = (0.2, 1.2), (0.15, 1)
_CLARITY_BY_BLUR_MM = (1.0, 2.0), (1, 0.3)


@dataclass(frozen=True, eq=False)
class Sight:
    """`image` is the head's part of a photo, (n, n, 4) float32: sRGB, and one where it is usable.

    `view` is in its pixels, to which the (2, 3) `from_photo` leads. `clarity` falls from one as
    the photo gets too small or blurred to place an edge or a mark well.
    """

    image: Array
    view: View
    surface: Surface
    from_photo: Array
    clarity: float

    @classmethod
    def of(cls, pixels: Array, view: View, surface: Surface, blur_mm: float = 0) -> Sight:
        window = view.pose.window().scaled(_REACH_IN_WINDOWS)
        size = int(np.clip(window.side, TEXTURE_SIZE, _LARGEST_CROP))
        image = np.dstack([crop(pixels, window, size), inside_photo(pixels.shape, window, size)])
        clarity = min(
            np.interp(view.pose.scale, *_CLARITY_BY_PIXELS_PER_MM),
            np.interp(blur_mm, *_CLARITY_BY_BLUR_MM),
        )
        from_photo = window.to_crop(size)
        return cls(image, view.transformed(from_photo), surface, from_photo, float(clarity))

    @property
    def view_in_photo(self) -> View:
        return self.view.transformed(cv2.invertAffineTransform(self.from_photo))

    @cached_property
    def points(self) -> Array:
        """(128, 128, 3) control points in the view's expression."""
        return self.surface.moved(self.view.expression, CONTROL_SIZE)

    @cached_property
    def normals(self) -> Array:
        return grid_normals(self.points)

    @cached_property
    def projected(self) -> Array:
        return self.view.pose.project(self.points)

    @cached_property
    def facing(self) -> Array:
        """(128, 128): the cosine between each normal and the ray to the camera."""
        pose = self.view.pose
        rays = unit(floats(pose.to_camera) - np.float32(pose.nearness) * self.points)
        return np.einsum("...k,...k", self.normals, rays)

    @cached_property
    def raster(self) -> Raster:
        return rasterise(self.projected, grid_triangles(CONTROL_SIZE), self.image.shape)

    def lifted(self, slips: Array | None = None) -> Lifted:
        """The image in UV, each texel read from (256, 256, 2) `slips` texels further on."""
        facing = self.facing.clip(0) * self.raster.sees(self.projected, slack=_DEPTH_SLACK_MM)
        places = resample(np.dstack([self.projected[..., :2], facing]), TEXTURE_SIZE)
        if slips is not None:
            places = sample(places, np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE].T + slips)
        sampled = sample(self.image, places)
        return Lifted(sampled[..., :3], places[..., 2] * (sampled[..., 3] > 0.99))
