"""relit's annotated face template: a mean face with its modes, landmarks and regions.

`relit.training.template` makes the file. Grids follow the layout of `relit.shape.grid`.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property

import numpy as np

from relit.arrays import Array
from relit.networks.runtime import ASSETS
from relit.shape.grid import CONTROL_SIZE, resample, sample_uv

TEMPLATE_FILE = ASSETS / "template.npz"
EXPRESSIONS = ("smile", "jaw", "upper lip", "lower lip", "squint", "brows", "pucker", "blink")


class Region(IntEnum):
    OUTSIDE = 0
    CHEEK = 1
    FOREHEAD = 2
    BROW = 3
    EYE = 4
    NOSE = 5
    LIPS = 6
    CHIN = 7


@dataclass(frozen=True)
class Layout:
    """A named set of N landmarks: `uv` (N, 2), `mean` (N, 3), and their modes, (N, M, 3)."""

    uv: Array
    mean: Array
    identity: Array
    expression: Array

    @cached_property
    def twins(self) -> Array:
        """For each landmark, the index of its mirror image on the other side of the face."""
        return np.linalg.norm(self.mean[:, None] - self.mean * [-1, 1, 1], axis=2).argmin(1)

    def of(self, identity: Array) -> Array:
        """The (N, 3) landmarks at rest of the face with these identity weights."""
        return self.mean + np.asarray(identity, np.float32) @ self.identity


@dataclass(frozen=True, eq=False)
class Template:
    """Millimetres throughout.

    `mean` is (128, 128, 3). `identity` (64, 64, K, 3) is scaled to unit normal weights, and
    `expression` (64, 64, E, 3) to weights from 0 to 1. `regions` (a `Region` each), `specular`
    (the Phong term's strength) and `skin` (the mean sRGB texture of many people) are 256 by 256.
    `landmarks` holds the UV of each layout: "dense", "facemesh", "multipie" and "paper".
    """

    mean: Array
    identity: Array
    expression: Array
    regions: Array
    specular: Array
    skin: Array
    landmarks: dict[str, Array]

    def shape(self, identity: Array) -> Array:
        """The (128, 128, 3) control points of the face with these identity weights."""
        return self.mean + displacement(self.identity, identity, CONTROL_SIZE)


def displacement(modes: Array, weights: Array, size: int) -> Array:
    """Sum (n, n, M, 3) modes by their weights into a (size, size, 3) grid."""
    return resample(np.asarray(weights, np.float32) @ modes, size)


def sample_modes(modes: Array, uv: Array) -> Array:
    """Read (n, n, M, 3) modes at (N, 2) UV. Returns (N, M, 3)."""
    return sample_uv(modes.reshape(*modes.shape[:2], -1), uv).reshape(len(uv), -1, 3)


@cache
def template() -> Template:
    with np.load(TEMPLATE_FILE) as stored:
        return Template(
            mean=stored["mean"],
            identity=stored["identity"].astype(np.float32),
            expression=stored["expression"].astype(np.float32),
            regions=stored["regions"],
            specular=stored["specular"].astype(np.float32),
            skin=stored["skin"] / np.float32(255),
            landmarks={name[3:]: stored[name] for name in stored if name.startswith("uv_")},
        )


@cache
def layout(name: str) -> Layout:
    """The layout of that name. Names joined by "+" give one after the other."""
    face = template()
    uv = np.concatenate([face.landmarks[part] for part in name.split("+")])
    modes = sample_modes(face.identity, uv), sample_modes(face.expression, uv)
    return Layout(uv, sample_uv(face.mean, uv), *modes)


@cache
def face_mask(size: int) -> Array:
    """(size, size) float32: one on the face, zero on the scalp, ears and neck around it."""
    return resample((template().regions != Region.OUTSIDE).astype(np.float32), size)
