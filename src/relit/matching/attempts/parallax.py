"""Whether two frames differ as a head's would, or as a sheet's.

One frame is warped onto the other twice. The first warp flexes as a flat, bent or folded sheet can.
The second flexes just as freely, and adds what no sheet does: the nose passes in front of the
cheeks, the eyes fall behind, and the shading moves over them. Whichever leaves less difference
tells what turned. The template's relief serves as well as a person's own.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.geometry.window import crop, inside_photo
from relit.io.colour import to_grey
from relit.matching.attempts.following import Sighting
from relit.shape.face import Face
from relit.shape.grid import sample
from relit.shape.landmarks import View
from relit.shape.surface import MESH_SIZE
from relit.shape.template import face_mask, layout

_SIZE, _FEWEST_PIXELS = 72, 300
_STEPS_BY_BLUR = {2.0: 2, 1.2: 2, 0.7: 3}
"""Gauss-Newton steps at each blur, in pixels, from coarse to fine."""
_LEAST_FACING, _DEPTH_SLACK_MM = 0.25, 6
_BLACK = 0.05
_CONTRAST_BLUR, _CONTRAST_FLOOR = 4, 0.15
_DAMPING = 0.002
_OUTLIER_FROM = 0.5
_NOSE = np.s_[29:31]


@dataclass(frozen=True)
class Parallax:
    """Of two views that are `degrees` apart.

    `relief` runs from -1, where only a sheet explains the change, to 1, where only a head does.
    `misfit` is what a head leaves unexplained: zero for nothing, about 1 for unrelated pictures.
    `strain` is how far the head had to be stretched out of shape for that, as a share of its size.
    """

    degrees: float
    relief: float
    misfit: float
    strain: float


def parallax(one: Sighting, other: Sighting) -> Parallax:
    first, second = sorted((one, other), key=lambda each: each.face.view.pose.turn)
    degrees = first.face.degrees_from(second.face)
    (fixed, here), (moving, there) = _cut(first), _cut(second)
    surface, shape = Face.average().surface, (_SIZE, _SIZE)
    raster = surface.draw(here, shape)
    normals = raster.interpolate(surface.normals(MESH_SIZE))
    moved = there.pose.project(raster.interpolate(surface.moved(here.expression)))
    seen = surface.draw(View(there.pose, here.expression), shape).sees(moved, slack=_DEPTH_SLACK_MM)
    facing = np.minimum(normals @ here.pose.to_camera, normals @ there.pose.to_camera)
    on_face = raster.interpolate(face_mask(MESH_SIZE)[..., None])[..., 0]
    whole = np.minimum(on_face, np.minimum(fixed[..., 1], sample(moving, moved)[..., 1])) > 0.95
    inside = cv2.erode(whole.astype(np.uint8), np.ones((3, 3))) > 0
    mask = inside & seen & (facing > _LEAST_FACING)
    if mask.sum() < _FEWEST_PIXELS:
        return Parallax(degrees, 0, np.inf, 0)

    flexes = _flexes(here.pose.project(layout("multipie").mean[_NOSE]).mean(0))
    as_sheet = flexes @ _fit(flexes[mask], moved[mask][:, :2])
    as_head = np.where(inside[..., None], moved[..., :2], as_sheet)
    x, y, z = cv2.split(normals)
    shading = [x, y, z, x * x, y * y, x * y, x * z, y * z]
    bands = [_Band(fixed[..., 0], mask, blur) for blur in _STEPS_BY_BLUR]
    sheet, _ = _left_over(bands, moving[..., 0], as_sheet, flexes, [])
    head, flexed = _left_over(bands, moving[..., 0], as_head, flexes, shading)
    # What counts is where the two warps differ, and both frames see the skin well.
    weights = np.linalg.norm(as_head - as_sheet, axis=2)[mask] * facing[mask] ** 2
    relief = weights @ (sheet - head) / (weights @ (sheet + head) + 1e-9)
    return Parallax(
        degrees, float(relief), float(head.mean()), _strain(as_head[mask], flexed[mask])
    )


@dataclass(frozen=True, eq=False)
class _Band:
    """The detail of images at one scale, within a mask, to compare with the `fixed` image's."""

    fixed: Array
    mask: Array
    blur: float

    def __call__(self, image: Array) -> Array:
        return self._mean(image, self.blur) - self._mean(image, 1.5 + 2 * self.blur)

    @cached_property
    def target(self) -> Array:
        return self(self.fixed)

    def evened(self, *images: Array) -> Array:
        """The masked pixels of each image as a column, in units of the target's local contrast."""
        return np.column_stack([each[self.mask] for each in images]) / self._contrast[:, None]

    @cached_property
    def _contrast(self) -> Array:
        energy = self.target**2
        floor = _CONTRAST_FLOOR * energy[self.mask].mean() + 1e-10
        return np.sqrt(self._mean(energy, _CONTRAST_BLUR)[self.mask] + floor)

    def _mean(self, image: Array, blur: float) -> Array:
        sums = cv2.GaussianBlur(cv2.merge([image * self.mask, floats(self.mask)]), (0, 0), blur)
        return sums[..., 0] / (sums[..., 1] + 1e-4)


def _left_over(
    bands: list[_Band], moving: Array, warp: Array, flexes: Array, shading: list[Array]
) -> tuple[Array, Array]:
    """Flex a (n, n, 2) warp until the images agree best. Returns the masked losses, and it."""
    basis = flexes[bands[0].mask]
    to_moving = _fit(basis[:, :3], warp[bands[0].mask])[1:] / (_SIZE / 2)
    damping = np.kron(np.eye(2), _DAMPING * basis.T @ basis + 0.01 * np.eye(basis.shape[1]))
    for band in bands:
        shades = [band(each) for each in shading]
        for _ in range(_STEPS_BY_BLUR[band.blur]):
            warped = band(cv2.remap(moving, floats(warp), None, cv2.INTER_LINEAR))
            both = band.target + warped
            slopes = (cv2.Scharr(both, -1, across, 1 - across, scale=1 / 64) for across in (1, 0))
            error, *gradient = band.evened(band.target - warped, *slopes).T
            # Contrast and sharpness may differ between any two frames.
            excuses = band.evened(both, cv2.Laplacian(both, -1), *shades)
            error = error - excuses @ _fit(excuses, error)
            trust = 1 / np.sqrt(1 + error**2 / (2 * np.mean(error**2) + 1e-9))
            rows = np.hstack([basis * (each * trust)[:, None] for each in gradient])
            step = np.linalg.solve(rows.T @ rows + damping, rows.T @ (error * trust))
            warp = warp + flexes @ floats(step.reshape(2, -1).T @ to_moving)
    return np.log1p((error / _OUTLIER_FROM) ** 2), warp


def _strain(before: Array, after: Array) -> float:
    """What no shift, turn or zoom explains of a move of (N, 2) points, over their spread."""
    first, second = ((x - x.mean(0)) @ [1, 1j] for x in (before, after))
    moved = first * np.vdot(first, second) / np.vdot(first, first)
    return float(np.linalg.norm(second - moved) / np.linalg.norm(second))


def _cut(sighting: Sighting) -> tuple[Array, View]:
    """The face's log grey and which pixels are in frame, as two channels, and its view there."""
    pixels, window = sighting.scene.photo.pixels, sighting.face.window
    log = cv2.log(to_grey(crop(pixels, window, _SIZE)) + _BLACK)
    image = np.dstack([log, inside_photo(pixels.shape, window, _SIZE)])
    return image, sighting.face.view.transformed(window.to_crop(_SIZE))


def _flexes(nose: Array) -> Array:
    """(n, n, K) ways for a sheet to move: as a plane, in curves, and creased through the nose."""
    y, x = (np.mgrid[:_SIZE, :_SIZE] - nose[1::-1, None, None]) / (_SIZE / 2)
    return floats(np.dstack([x**0, x, y, x * x, x * y, y * y, x**3, y**3, abs(x), abs(y)]))


def _fit(columns: Array, values: Array) -> Array:
    gram = columns.T @ columns
    return floats(np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), columns.T @ values))
