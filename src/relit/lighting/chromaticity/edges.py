"""The mask of shadow edges, and the guided filter that steadies it (thesis, section 3.4.2)."""

from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array, kernel
from relit.lighting.chromaticity.projection import project

_FILTER_RADIUS = 2
_FILTER_SOFTNESS = 0.03


@dataclass(frozen=True, kw_only=True)
class EdgeSettings:
    """What counts as a shadow's edge, on a face that fills 180 x 180 pixels.

    Slopes are in natural logarithms for each pixel, and radii in pixels.
    """

    invariant_slope: float = 0.01
    """Equation 3.20's tau 1: the least-entropy projection must change more slowly."""
    variant_slope: float = 0.01
    """Equation 3.20's tau 2: the most-entropy projection must change faster."""
    brightness_slope: float = 0.09
    """Brightness must change at least this fast. The thesis has no such test."""
    feature_radius: int = 10
    """Dark marks up to twice this wide, such as brows, are kept. The thesis keeps none."""
    penumbra_radius: int = 5
    """How far the mask grows from each edge, to cover its soft sides."""


AS_PUBLISHED = EdgeSettings(
    invariant_slope=0.005,
    variant_slope=0.02,
    brightness_slope=0,
    feature_radius=0,
    penumbra_radius=2,
)
"""Equation 3.20 alone, with thresholds that do well on synthetic shadows."""


def guided_filter(image: Array, guide: Array | None, *, radius: int, softness: float) -> Array:
    """Smooth an (H, W) float32 image but keep the edges of `guide` (He, Sun and Tang 2010).

    Edges whose local variance is under `softness` are smoothed too. `None` is a flat guide.
    """

    def mean(values: Array) -> Array:
        return cv2.blur(values, (2 * radius + 1,) * 2)

    image_mean = mean(image)
    if guide is None:
        return mean(image_mean)
    guide_mean = image_mean if guide is image else mean(guide)
    variance = mean(guide * guide) - guide_mean**2
    covariance = variance if guide is image else mean(guide * image) - guide_mean * image_mean
    slope = covariance / (variance + softness)
    return mean(slope) * guide + mean(image_mean - slope * guide_mean)


def without_features(log_rgb: Array, radius: int) -> Array:
    """Level an (H, W, 3) image's dark marks up to `2 * radius` wide, and glints half as wide.

    Steps between wider areas, such as a shadow's edge, keep their shape.
    """
    filled = cv2.morphologyEx(log_rgb, cv2.MORPH_CLOSE, _square(radius))
    return cv2.morphologyEx(filled, cv2.MORPH_OPEN, _square(radius // 2))


def shadow_edges(
    chromaticity: Array,
    brightness: Array,
    angles: tuple[float, float],
    trusted: Array,
    *,
    settings: EdgeSettings,
    scale: float = 1.0,
) -> Array:
    """Mark where the light changes and the surface does not. Returns (H, W) booleans.

    `chromaticity` is (H, W, 2), `brightness` an (H, W) float32 logarithm, and `angles` those of
    least and most entropy in degrees. No edge is marked outside the boolean mask `trusted`.
    `scale` is the face's size over that which `settings` are for.
    """
    radius = max(1, round(_FILTER_RADIUS * scale))
    invariant, variant = (project(chromaticity, angle) for angle in angles)
    invariant = guided_filter(invariant, None, radius=radius, softness=_FILTER_SOFTNESS)
    variant = guided_filter(variant, variant, radius=radius, softness=_FILTER_SOFTNESS)
    # Equation 3.20 turns each projection back into two coordinates, and takes the steeper one.
    turns = np.radians(angles)
    least, most = scale * np.maximum(np.abs(np.cos(turns)), np.abs(np.sin(turns)))
    edges = (
        trusted
        & ~_is_steep(invariant, settings.invariant_slope / least)
        & _is_steep(variant, settings.variant_slope / most)
        & _is_steep(cv2.blur(brightness, (3, 3)), settings.brightness_slope / scale)
    )
    return grow(edges, round(settings.penumbra_radius * scale)) & trusted


def grow(mask: Array, radius: int) -> Array:
    """Widen a boolean (H, W) mask by `radius` pixels each way."""
    return cv2.dilate(mask.view(np.uint8), _square(radius)).view(bool)


def _square(radius: int) -> Array:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


@kernel
def _is_steep(image: Array, slope: float) -> Array:
    height, width = image.shape
    least = np.float32(2 * slope) ** 2
    steep = np.empty((height, width), np.bool_)
    for y in range(height):
        up, row, down = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
        for x in range(width - 2):
            steep[y, x + 1] = (row[x + 2] - row[x]) ** 2 + (down[x + 1] - up[x + 1]) ** 2 >= least
        steep[y, 0], steep[y, -1] = steep[y, 1], steep[y, -2]
    return steep
