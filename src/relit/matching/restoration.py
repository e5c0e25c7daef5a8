"""A hard photo's face with its cast shadows and noise taken off, for matching only."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from relit.arrays import Array
from relit.networks.crop import brighten, crop
from relit.networks.shadows import shadow_log_gain
from relit.shape.finder import FoundFace

_SIZE, _REACH = 160, 1.33
_GAMMA = 2.2


@dataclass(frozen=True, eq=False)
class Restoration:
    """A square sRGB `image`, the face in its pixels, and the mean log `gain` that it took."""

    image: Array
    found: FoundFace
    gain: float


def restore(pixels: Array, found: FoundFace) -> Restoration:
    window = found.window.scaled(_REACH)
    image = crop(pixels, window, _SIZE)
    gain = shadow_log_gain(image)
    image *= np.exp(gain / _GAMMA)
    middle = slice(_SIZE // 4, -_SIZE // 4)
    image = brighten(image / max(float(image[middle, middle].max()), 1e-3))
    luma, *chroma = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    chroma = [cv2.GaussianBlur(each, (0, 0), 5) for each in chroma]
    smooth = cv2.merge([cv2.bilateralFilter(luma, 7, 0.11, 1.8), *chroma])
    to_crop = window.to_crop(_SIZE)
    moved = replace(
        found, landmarks=found.landmarks.transformed(to_crop), view=found.view.transformed(to_crop)
    )
    image = cv2.cvtColor(smooth, cv2.COLOR_YCrCb2RGB).clip(0, 1)
    return Restoration(image, moved, float(gain[middle, middle].mean()))
