"""Lift a photo onto a posed surface, and merge what several photos show."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array
from relit.geometry.window import crop, inside_photo
from relit.shape.grid import fill_gaps, sample
from relit.shape.pose import Pose
from relit.shape.raster import rasterise

_DEPTH_SLACK_MM = 5.0


@dataclass(frozen=True)
class Lifted:
    """A photo in UV: `texture` (n, n, 3) sRGB from 0 to 1, and `facing` (n, n), the cosine to
    the camera, which is zero where a texel is hidden or outside the photo."""

    texture: Array
    facing: Array


def lift(
    pixels: Array,
    pose: Pose,
    positions: Array,
    normals: Array,
    occluder: tuple[Array, Array],
    *,
    reach: float = 1.25,
) -> Lifted:
    """Sample a photo at (n, n, 3) surface points, hidden by an occluder's vertices and triangles.

    `reach` is the side of the part of the photo that is read, in face windows.
    """
    window = pose.window().scaled(reach)
    size = int(np.clip(window.side, 64, 256 * reach))
    in_crop = pose.transformed(window.to_crop(size))
    projected = in_crop.project(positions)
    image = np.dstack([crop(pixels, window, size), inside_photo(pixels.shape, window, size)])
    sampled = sample(image, projected)
    coarse = pose.transformed(window.to_crop(int(128 * reach)))
    depth = rasterise(coarse.project(occluder[0]), occluder[1], (int(128 * reach),) * 2)
    seen = depth.sees(coarse.project(positions), slack=_DEPTH_SLACK_MM) & (sampled[..., 3] > 0.99)
    facing = np.maximum(normals @ pose.to_camera.astype(np.float32), 0) * seen
    return Lifted(np.ascontiguousarray(sampled[..., :3]), facing)


def merge(views: Sequence[Lifted]) -> tuple[Array, Array]:
    """Blend views into one texture without seams. Returns it, and (n, n) visibility from 0 to 1.

    Each texel takes its detail from the view that faces it best, since views never line up
    exactly, and its broad tone from all of them. The first view sets the exposure.
    """
    visible = np.stack([_visibility(view.facing) for view in views])
    textures = [views[0].texture]
    for view, seen in zip(views[1:], visible[1:], strict=True):
        shared = (seen * visible[0] * view.facing * views[0].facing)[..., None]
        gain = ((shared * textures[0]).sum((0, 1)) + 1) / ((shared * view.texture).sum((0, 1)) + 1)
        textures.append(view.texture * gain)
    blur = len(visible[0]) / 50
    facing = np.stack([cv2.GaussianBlur(view.facing, (0, 0), 2 * blur) for view in views])
    facing[0] *= 1.15
    filled = np.stack([fill_gaps(*pair) for pair in zip(textures, visible, strict=True)])
    tones = np.stack([cv2.GaussianBlur(texture, (0, 0), blur) for texture in filled])

    def blend(layers: Array, sharpness: float) -> Array:
        weights = (visible * (facing + 0.05) ** sharpness + 1e-30)[..., None]
        return (layers * weights).sum(0) / weights.sum(0)

    seen = visible.max(0)
    return np.clip(fill_gaps(blend(tones, 3) + blend(filled - tones, 16), seen), 0, 1), seen


def _visibility(facing: Array) -> Array:
    """Fade out towards the outline, where a small error of pose picks up the background."""
    steep = np.clip((facing - 0.15) / 0.25, 0, 1).astype(np.float32)
    return np.minimum(steep, cv2.GaussianBlur(steep, (0, 0), 1.5) * 2 - 1).clip(0, 1)
