"""Things that hide a face, drawn over a picture of it: masks, dark glasses, hands and scarves."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from relit.arrays import Array, floats
from relit.io.colour import to_integers, to_unit_range
from relit.lighting.poor_camera import smooth_noise
from relit.shape.grid import sample
from relit.training.portraits import Portrait

_FINE = 8  # OpenCV draws between pixels when its coordinates are shifted by three bits


def covered(portrait: Portrait, random: Generator) -> tuple[Portrait, Array]:
    """With something over the `lit` face, and (N,) how much that hides of each landmark."""
    lit, hidden = cover(to_unit_range(portrait.lit), portrait.landmarks, random)
    alpha = np.maximum(portrait.alpha, to_integers(hidden))
    at_landmarks = floats(sample(hidden[..., None], portrait.landmarks)[:, 0])
    return replace(portrait, lit=to_integers(lit), alpha=alpha), at_landmarks


def cover(image: Array, landmarks: Array, random: Generator) -> tuple[Array, Array]:
    """Hide part of an (n, n, 3) float32 face, given (N, 2) pixels that start with Multi-PIE's 68.

    Returns the picture, and (n, n) how much of each pixel is hidden.
    """
    size, hidden = len(image), np.zeros(image.shape[:2], np.float32)
    kinds = [_mask, _dark_glasses, _band, _blob]
    for index in random.choice(4, random.choice([1, 1, 1, 2]), False, [0.33, 0.3, 0.12, 0.25]):
        drawn = np.zeros((size, size), np.uint8)
        for outline in kinds[index](landmarks, random):
            hull = cv2.convexHull((outline * _FINE).astype(np.int32))
            cv2.fillConvexPoly(drawn, hull, 255, cv2.LINE_AA, 3)
        colour = random.random() + random.uniform(-0.25, 0.25, 3) * (random.random() < 0.7)
        opacity = 1.0
        if kinds[index] is _dark_glasses and random.random() < 0.8:
            colour, opacity = random.uniform(0, 0.12, 3), min(random.uniform(0.85, 1.3), 1)
        elif kinds[index] is _blob and random.random() < 0.4:
            colour = image[drawn > 0].mean(0) * random.uniform(0.8, 1.3) if drawn.any() else colour
        folds = smooth_noise(
            random, (int(random.integers(3, 30)), int(random.integers(3, 12))), size
        )
        cloth = floats(colour) * (1 + folds * random.uniform(0, 0.55) ** 2)[..., None]
        share = floats(drawn) / 255
        image = image + (cloth.clip(0, 1) - image) * (share * opacity)[..., None]
        hidden = np.maximum(hidden, share)
    return image, hidden


def _height(landmarks: Array) -> float:
    """From between the eyes to the chin, about 115 mm."""
    return float(np.linalg.norm(landmarks[27] - landmarks[8]))


def _mask(landmarks: Array, random: Generator) -> list[Array]:
    ear = int(random.integers(1, 4))
    points = landmarks[[*range(ear, 17 - ear), *range(int(random.integers(28, 31)), 36), 51, 57]]
    middle = points.mean(0)
    return [middle + (points - middle) * random.uniform(0.85, 1.12)]


def _dark_glasses(landmarks: Array, random: Generator) -> list[Array]:
    across = landmarks[42:48].mean(0) - landmarks[36:42].mean(0)
    down = (landmarks[8] - landmarks[27]) * random.uniform(0.13, 0.2)
    wide = across * random.uniform(0.36, 0.55) + down[::-1] * [0.15, -0.15]
    turn = np.linspace(0, 2 * np.pi, 16)[:, None]
    x, y = (np.sign(t) * np.abs(t) ** random.uniform(0.5, 1) for t in (np.cos(turn), np.sin(turn)))
    lenses = [landmarks[eye : eye + 6].mean(0) + x * wide + (y + 0.15) * down for eye in (36, 42)]
    return [*lenses, np.concatenate([landmarks[[39, 42]] - down * share for share in (0.2, 0.45)])]


def _band(landmarks: Array, random: Generator) -> list[Array]:
    """A scarf up to the nose, or a brim or a visor down over the eyes."""
    down = landmarks[8] - landmarks[27]
    across = down[::-1] * [1, -1] * random.uniform(0.7, 1) + down * random.normal(0, 0.08)
    below = random.random() < 0.6
    edge = landmarks[27] + down * (
        random.uniform(0.2, 0.6) if below else random.uniform(0.05, 0.25)
    )
    far = edge + down * (random.uniform(0.8, 1.3) if below else -random.uniform(0.3, 1))
    return [np.stack([edge - across, edge + across, far + across, far - across])]


def _blob(landmarks: Array, random: Generator) -> list[Array]:
    """A hand, a cup, a phone or a smear on the lens."""
    reach = _height(landmarks) * random.uniform(0.15, 0.55)
    return [landmarks[random.integers(68)] + random.uniform(-1, 1, (7, 2)) * reach]
