"""A public-domain portrait, and a known shadow to lay over it."""

import cv2
import numpy as np
from skimage import data as samples

from relit.io.colour import to_integers, to_linear, to_srgb


def portrait():
    return samples.astronaut()[:256, 96:352].copy()


def face_of(photo):
    return photo[85:160, 95:165]


def with_bar(photo, *, left=0.25, softness=1.0):
    """A slanted bar over the cheek and nose that leaves this share of the light."""
    bar = cv2.line(np.zeros(photo.shape[:2], np.float32), (70, 160), (190, 100), (1,), 26)
    bar = cv2.GaussianBlur(bar, (0, 0), softness)[..., None]
    return to_integers(to_srgb(to_linear(photo) * (1 - bar * (1 - left))))


def error(photo, truth):
    return float(np.mean((face_of(photo) / 255 - face_of(truth) / 255) ** 2))
