"""Portraits that carry their own shape, so that any light can be put on them later."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from relit.arrays import Array, floats, unit
from relit.io.colour import to_grey, to_integers, to_unit_range
from relit.lighting.poor_camera import smooth_noise
from relit.shape.grid import fill_gaps, grid_uv
from relit.shape.landmarks import Landmarks, fit_identity
from relit.shape.raster import rasterise, vertex_normals
from relit.training.portraits import SIZE, Portrait, Studio, random_pose

_LOWEST_MM, _DEPTH_MM = -110, 255
_EYES, _BROWS = (slice(36, 42), slice(42, 48)), (slice(17, 22), slice(22, 27))
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_HAIR = floats([(9, 8, 8), (20, 15, 12), (33, 24, 18), (48, 35, 24)]) / 100


@dataclass(frozen=True, eq=False)
class ReliefStudio(Studio):
    """`even` is a head's colour, and `lit` its shape, which `unpacked` reads."""

    def portrait(self, random: Generator, *, photo_share: float) -> Portrait:
        is_photo = random.random() < photo_share
        if is_photo:
            one = self.photograph(random)
        else:
            pose = random_pose(random, most_yaw=75, most_pitch=45)
            one = self.render(self.character(random), pose, random, bare=False)
        marks, colour = one.landmarks, to_unit_range(one.even)
        face = np.zeros((SIZE, SIZE), np.float32)
        cv2.fillConvexPoly(face, cv2.convexHull(marks.astype(np.int32)), 1.0)
        cover = to_unit_range(one.alpha)
        if is_photo:
            kept = _without_backdrop(one.even, face)
            colour, cover = colour * kept[..., None], cover * kept
        if random.random() < 0.35:
            colour = _squinting(colour, marks, min(random.uniform(0.3, 1.5), 1))
        if random.random() < 0.2:
            colour = _bearded(colour, marks, face * cover, random)
        shape = self._shape(marks, _hair(colour, face), random)
        return replace(one, lit=shape, even=to_integers(colour), alpha=to_integers(cover))

    def _shape(self, landmarks: Array, hair: Array, random: Generator) -> Array:
        """The x and y of the normals and the height, of the head that the landmarks suggest."""
        marks = Landmarks("dense", landmarks, np.ones(len(landmarks)))
        identity, (view,) = fit_identity([marks], steps=2)
        vertices, triangles = self.heads.vertices(identity, view.expression), self.heads.triangles
        projected = view.pose.project(vertices)
        normals = vertex_normals(vertices, triangles) @ floats(view.pose.rotation).T
        raster = rasterise(projected, triangles, (SIZE, SIZE))
        drawn = raster.interpolate(np.column_stack([normals, -projected[:, 2]]))
        # The heads are hollow, so an open mouth shows the inside of the skull.
        drawn = fill_gaps(drawn, raster.covered & (drawn[..., 2] < 0))
        beyond = np.maximum(hair, cv2.blur(floats(~raster.covered), (9, 9)))[..., None]
        folds = np.dstack([smooth_noise(random, (9, 22), SIZE) for _ in range(2)])
        slant = drawn[..., :2] * (1 - 0.45 * beyond) + 0.15 * folds * beyond
        slant = unit(np.dstack([slant, drawn[..., 2] - 0.4 * beyond[..., 0]]))[..., :2]
        height = drawn[..., 3] + hair * random.uniform(0, 25)
        return to_integers(np.dstack([slant / 2 + 0.5, (height - _LOWEST_MM) / _DEPTH_MM]))


def unpacked(shape: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, 2, H, W) normals' parts to the right and down, and the millimetres of height
    towards the camera, from zero."""
    return 2 * shape[:, :2] - 1, shape[:, 2:] * _DEPTH_MM


def _without_backdrop(photo: Array, face: Array) -> Array:
    """Both sets stand before a pale wall, which the portrait's tint has coloured."""
    sides = photo[SIZE // 5 : SIZE * 3 // 5 : 4, np.r_[20:45:4, -45:-20:4]].reshape(-1, 3)
    wall = np.median(sides[np.argsort(sides[:, 2])[-len(sides) // 4 :]], 0) + 1
    balanced = cv2.transform(photo, np.diag(220 / wall))
    _, saturation, value = cv2.split(cv2.cvtColor(balanced, cv2.COLOR_RGB2HSV))
    backdrop: Array = ((saturation < 24) & (value > 140)).astype(np.float32)
    backdrop = cv2.morphologyEx(backdrop, cv2.MORPH_OPEN, _DISC)  # glints are skin
    cover = np.maximum(1 - cv2.dilate(backdrop, np.ones((3, 3))), cv2.erode(face, _DISC))
    return cv2.GaussianBlur(cover, (0, 0), 0.7)


def _hair(colour: Array, face: Array) -> Array:
    """What is much darker than the face, and clear of its features."""
    grey = cv2.GaussianBlur(to_grey(colour), (0, 0), 1.5)
    darker = np.clip(3 - 5 * grey / (grey[face > 0].mean() + 0.01), 0, 1)
    return floats(darker * (1 - cv2.blur(cv2.dilate(face, np.ones((5, 5))), (7, 7))))


def _squinting(colour: Array, marks: Array, closed: float) -> Array:
    """People in the sun narrow or shut their eyes, so draw the upper lids down."""
    places = floats(grid_uv(SIZE) * SIZE - 0.5)
    x, y = places[0, :, 0], places[:, 0, 1]
    fall = np.zeros((SIZE, SIZE), np.float32)
    for eye, brow in zip(_EYES, _BROWS, strict=True):
        (left, top), (right, bottom) = marks[eye].min(0), marks[eye].max(0)
        across = np.clip(1 - ((x - (left + right) / 2) / (0.62 * (right - left) + 2)) ** 4, 0, 1)
        opening = closed * (bottom - top + 0.5)
        rows = min(marks[brow, 1].mean() + 3, top - 2), top - 1 + opening, bottom + 1.5
        fall = np.maximum(fall, np.interp(y, rows, (0, opening, 0))[:, None] * across)
    places[..., 1] -= fall
    return cv2.remap(colour, places, None, cv2.INTER_LINEAR)


def _bearded(colour: Array, marks: Array, face: Array, random: Generator) -> Array:
    """From stubble to a full beard, neither of which may pass for a shadow."""
    points = marks.astype(np.int32)
    cheeks = (marks[[4, 12]] + marks[[31, 35]]) / 2
    jaw = points[2:15] if random.random() < 0.7 else points[6:11]
    outline = np.vstack([jaw, cheeks[1], marks[[35, 33, 31]] + [0, 2], cheeks[0]])
    drawn = cv2.fillPoly(np.zeros_like(face), [outline.astype(np.int32)], (1.0,))
    area: Array = cv2.GaussianBlur(drawn, (0, 0), random.uniform(1.5, 5))
    lips = cv2.fillPoly(np.zeros_like(face), [points[48:60]], (1.0,))
    area *= (1 - cv2.blur(cv2.dilate(lips, np.ones((3, 3))), (3, 3))) * cv2.blur(face, (3, 3))
    tufts = 1 + 0.3 * smooth_noise(random, (110, 170), SIZE) + 0.15 * smooth_noise(random, 16, SIZE)
    cover = np.clip(area * tufts * random.uniform(0.25, 0.95), 0, 1)[..., None]
    return floats(colour + cover * (np.minimum(random.choice(_HAIR), colour) - colour))
