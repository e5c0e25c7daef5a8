"""ICT-FaceKit (Li et al. 2020) as a source of whole heads with known shape."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.shape.template import EXPRESSIONS

# The origin of relit's face space in the kit's, and the point from which UV is laid out.
_ORIGIN = np.array([0, 0, 75], np.float32)
UV_CENTRE = np.array([0, 22, -62], np.float32)

_BLENDSHAPES = {
    "smile": ("mouthSmile",),
    "jaw": ("jawOpen",),
    "upper lip": ("mouthUpperUp",),
    "lower lip": ("mouthLowerDown",),
    "squint": ("cheekSquint", "eyeSquint"),
    "brows": ("browInnerUp", "browOuterUp"),
    "pucker": ("mouthPucker",),
    "blink": ("eyeBlink",),
}


@dataclass(frozen=True, eq=False)
class Heads:
    """In relit's face space: `mean` (V, 3), and modes (M, V, 3) in the template's order."""

    mean: Array
    triangles: Array
    identity: Array
    expression: Array
    landmarks: Array

    @classmethod
    def load(cls, path: Path) -> Heads:
        if not path.is_file():
            raise InputError(f"{path} does not exist; give the path of ICT-FaceKit's ict.npz")
        with np.load(path) as kit:
            names, shapes = kit["expression_names"], kit["expression"].astype(np.float32)
            expression = [
                shapes[[name.startswith(_BLENDSHAPES[each]) for name in names]].sum(0)
                for each in EXPRESSIONS
            ]
            identity = kit["identity"].astype(np.float32)
            mean = kit["mean"] - _ORIGIN
            return cls(mean, kit["triangles"], identity, np.stack(expression), kit["landmarks"])

    def vertices(self, identity: Array, expression: Array | None = None) -> Array:
        """(V, 3) for the first weights of identity, and weights of `EXPRESSIONS`."""
        head = self.mean + np.tensordot(np.float32(identity), self.identity[: len(identity)], 1)
        if expression is not None:
            head += np.tensordot(np.float32(expression), self.expression, 1)
        return head


def bearings(points: Array) -> Array:
    """Azimuth and elevation in degrees, (..., 2), of points of the mean head from `UV_CENTRE`."""
    x, y, z = np.moveaxis(points - UV_CENTRE, -1, 0)
    return np.degrees(np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], -1))
