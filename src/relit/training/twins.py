"""Made-up faces in the crop that embeddings take, each clean and as a poor camera sees it."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from relit.arrays import Array, floats
from relit.geometry.window import Window, crop, transform_points
from relit.io.colour import to_integers, to_unit_range
from relit.lighting.poor_camera import photograph, smooth_noise
from relit.networks.embedding import SIZE, aligned_window
from relit.shape.landmarks import Landmarks, rough_view
from relit.shape.template import layout
from relit.training.covers import cover
from relit.training.portraits import SIDE_MM, Studio, random_pose
from relit.training.portraits import SIZE as PORTRAIT_SIZE

_MARGIN = 8
_WIDE = SIZE + 2 * _MARGIN
_USES_OF_A_TWIN = 10
_SHARE_COVERED, _SHARE_CROPPED, _SHARE_SIDE_LIT = 0.03, 0.2, 0.4


@dataclass(frozen=True, eq=False)
class Twin:
    """uint8 pictures with a margin: `lit` is RGBA under any light, and `clean` is evenly lit RGB
    with a fourth channel that marks the face. `landmarks` are in the crop without its margin."""

    lit: Array
    clean: Array
    landmarks: Array
    pixel_mm: float

    def damaged(self, random: Generator) -> tuple[Array, Array]:
        """The (112, 112, 3) photo, a little out of line, and `clean` through the same window."""
        slip = random.normal(size=4) * [1.3, 1.3, 0.022, 0.025] * random.uniform(0.2, 1.3)
        x, y = (_WIDE - 1) / 2 + slip[:2]
        window = Window(x, y, SIZE * np.exp(slip[2]), slip[3])
        lit, clean = crop(self.lit, window, SIZE), crop(self.clean, window, SIZE)
        blotches = np.tanh(smooth_noise(random, 5, SIZE) * 4) * random.uniform(0, 0.5) ** 2
        wall = floats(random.random() ** 1.5 + random.uniform(-0.1, 0.1, 3))
        shown = (1 - lit[..., 3]) * (random.random() < 0.8)
        behind = cv2.merge([(blotches + each).clip(0, 1) * shown for each in wall])
        scene = cv2.cvtColor(lit, cv2.COLOR_RGBA2RGB) + behind
        if random.random() < _SHARE_COVERED:
            scene = cover(scene, self.landmarks, random)[0]
        harshness = float(random.choice([0.3, 0.65, 1.0], p=[0.15, 0.55, 0.3]))
        photo = photograph(scene, random, pixel_mm=self.pixel_mm, harshness=harshness)[0]
        if random.random() < _SHARE_CROPPED:
            tight = random.random() < 0.5
            left, right, top, bottom = (
                int(random.uniform(most - 10 if tight else -8, most)) for most in (27, 27, 38, 12)
            )
            frame = np.zeros((SIZE, SIZE), np.float32)
            cv2.rectangle(frame, (left, top), (SIZE - right, SIZE - bottom), 1.0, -1)
            photo *= frame[..., None]
            clean[..., 3] *= frame
        return photo, clean

    @property
    def portrait(self) -> Array:
        """The clean (112, 112, 3) face."""
        return to_unit_range(self.clean[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN, :3])


class Twins:
    """Makes twins as they are needed, and keeps the latest."""

    def __init__(self, studio: Studio, capacity: int, photo_share: float, seed: int) -> None:
        self.studio, self.photo_share = studio, photo_share
        self.random = np.random.default_rng(seed)
        self.kept = deque((self._made() for _ in range(min(capacity, 500))), capacity)

    def draw(self, count: int) -> list[Twin]:
        self.kept.extend(self._made() for _ in range(count // _USES_OF_A_TWIN))
        return [self.kept[i] for i in self.random.choice(len(self.kept), count, replace=False)]

    def _made(self) -> Twin:
        random, studio = self.random, self.studio
        if random.random() < self.photo_share:
            one = studio.photograph(random)
            if random.random() < _SHARE_SIDE_LIT:
                one = studio.side_lit(one, random)
        else:
            pose = random_pose(random, most_yaw=float(random.choice([40, 95])), most_pitch=45)
            one = studio.render(studio.character(random), pose, random, bare=False)
        marks = Landmarks("dense", one.landmarks, np.ones(len(one.landmarks)))
        sideways = rough_view(marks, layout("dense").mean).pose.to_camera[0]
        window = aligned_window(one.landmarks, sideways)
        lit, even = (
            crop(np.dstack([each, one.alpha]), window.scaled(_WIDE / SIZE), _WIDE)
            for each in (one.lit, one.even)
        )
        landmarks = transform_points(window.to_crop(SIZE), one.landmarks)
        face = np.zeros((_WIDE, _WIDE), np.float32)
        cv2.fillConvexPoly(face, cv2.convexHull(landmarks.astype(np.int32) + _MARGIN), 1.0)
        clean = even[..., :3] + 0.5 * (1 - even[..., 3:])
        clean = np.dstack([clean, cv2.blur(face, (9, 9))])
        pixel_mm = window.side / SIZE * SIDE_MM / PORTRAIT_SIZE
        return Twin(to_integers(lit), to_integers(clean), landmarks, pixel_mm)


def batch_of(images: list[Array] | tuple[Array, ...], device: torch.device) -> Tensor:
    """(B, C, H, W), channels last in memory."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2)
