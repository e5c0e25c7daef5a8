"""The perspective camera that looks at a face.

Face space is in millimetres: x to the viewer's right, y up, z out of the face, with its origin
inside the head behind the nose. Camera space has x right, y down and z away. Pixel centres are
whole numbers.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from relit.arrays import Array, kernel
from relit.geometry.window import Window, transform_points

FACING_CAMERA = np.diag([1.0, -1.0, -1.0])
FACE_WINDOW_MM = 200.0
"""The side of the upright square about the origin that networks and matchers see."""
USUAL_NEARNESS = 1 / 1200
POSE_PARAMETERS = 7
"""A step of a pose: three turns about the camera's axes, log scale, centre x and y, nearness."""


@dataclass(frozen=True)
class Pose:
    """A pinhole camera aimed at the face's origin, in terms that stay stable at any distance.

    `rotation` (3, 3) takes face space to camera space. `scale` is pixels a millimetre at the
    origin, `centre` (2,) the origin's pixel, and `nearness` one over its distance in
    millimetres, so the focal length is `scale / nearness` and zero is orthographic.
    """

    rotation: Array
    scale: float
    centre: Array
    nearness: float = USUAL_NEARNESS

    @classmethod
    def looking(
        cls, size: int, *, yaw: float = 0, pitch: float = 0, side_mm: float = FACE_WINDOW_MM
    ) -> Pose:
        """Centre a face in a square image, turned right by `yaw` and up by `pitch` degrees."""
        turn = rotation_from([0, np.radians(yaw), 0]) @ rotation_from([-np.radians(pitch), 0, 0])
        return cls(FACING_CAMERA @ turn, size / side_mm, np.full(2, (size - 1) / 2))

    @property
    def to_camera(self) -> Array:
        """The unit direction of the camera in face space."""
        return -self.rotation[2]

    @property
    def turn(self) -> float:
        """Degrees between the camera and the face's straight ahead."""
        return float(np.degrees(np.arccos(np.clip(self.to_camera[2], -1, 1))))

    def project(self, points: Array) -> Array:
        """Map (..., 3) face points to float32 pixel x, pixel y and millimetres past the origin."""
        flat = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
        return _project(flat, *self._terms()).reshape(points.shape)

    def jacobian(self, points: Array, modes: Array) -> Array:
        """Return d(pixel)/d(step), (N, 2, 7 + M), for (N, 3) points with (N, M, 3) shape modes."""
        flat = np.ascontiguousarray(points, np.float32)
        return _jacobian(flat, np.ascontiguousarray(modes, np.float32), *self._terms())

    def stepped(self, step: Array) -> Pose:
        return Pose(
            rotation_from(step[:3]) @ self.rotation,
            self.scale * float(np.exp(np.clip(step[3], -1, 1))),
            self.centre + step[4:6],
            float(np.clip(self.nearness + step[6], 0, 1 / 200)),
        )

    def transformed(self, similarity: Array) -> Pose:
        """The same view, in the pixels that a (2, 3) shift, turn and scale lead to."""
        zoom = float(np.hypot(*similarity[:, 0]))
        roll = np.eye(3)
        roll[:2, :2] = similarity[:, :2] / zoom
        centre = transform_points(similarity, self.centre)
        return replace(self, rotation=roll @ self.rotation, scale=self.scale * zoom, centre=centre)

    def window(self) -> Window:
        """The square about the face, upright as nearly as one turn in the image can make it."""
        across, down = self.rotation[:2, 0], -self.rotation[:2, 1]
        angle = np.arctan2(across[1] - down[0], across[0] + down[1])
        x, y = self.centre
        return Window(float(x), float(y), self.scale * FACE_WINDOW_MM, float(angle))

    def _terms(self) -> tuple[Array, float, float, float, float]:
        rotation = np.ascontiguousarray(self.rotation, np.float32)
        x, y = self.centre
        return rotation, float(self.scale), float(x), float(y), float(self.nearness)


def rotation_from(vector: Array | list[float]) -> Array:
    """The (3, 3) turn about a vector by its length in radians."""
    return cv2.Rodrigues(np.array(vector, np.float64))[0]


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    left[:, 2] *= np.linalg.det(left @ right)
    return left @ right


@kernel
def _turned(rotation: Array, point: Array) -> tuple[float, float, float]:
    x, y, z = point[0], point[1], point[2]
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z,
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z,
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z,
    )


@kernel
def _project(
    points: Array, rotation: Array, scale: float, left: float, top: float, nearness: float
) -> Array:
    projected = np.empty_like(points)
    for i in range(len(points)):
        x, y, z = _turned(rotation, points[i])
        zoom = scale / max(1 + nearness * z, 0.05)
        projected[i, 0], projected[i, 1], projected[i, 2] = left + zoom * x, top + zoom * y, z
    return projected


@kernel
def _jacobian(
    points: Array,
    modes: Array,
    rotation: Array,
    scale: float,
    left: float,
    top: float,
    nearness: float,
) -> Array:
    out = np.empty((len(points), 2, POSE_PARAMETERS + modes.shape[1]), np.float32)
    for i in range(len(points)):
        x, y, z = _turned(rotation, points[i])
        shrink = 1 / max(1 + nearness * z, 0.05)
        zoom = scale * shrink
        u_by_z, v_by_z = -zoom * x * nearness * shrink, -zoom * y * nearness * shrink
        u, v = out[i, 0], out[i, 1]
        u[0], u[1], u[2] = u_by_z * y, zoom * z - u_by_z * x, -zoom * y
        v[0], v[1], v[2] = v_by_z * y - zoom * z, -v_by_z * x, zoom * x
        u[3], u[4], u[5], u[6] = zoom * x, 1, 0, -zoom * x * z * shrink
        v[3], v[4], v[5], v[6] = zoom * y, 0, 1, -zoom * y * z * shrink
        for m in range(modes.shape[1]):
            dx, dy, dz = _turned(rotation, modes[i, m])
            u[POSE_PARAMETERS + m] = zoom * dx + u_by_z * dz
            v[POSE_PARAMETERS + m] = zoom * dy + v_by_z * dz
    return out
