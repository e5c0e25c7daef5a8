"""The chromaticity invariant image and its intensity regularisation (thesis, section 3.3.4)."""

import numpy as np

from relit.arrays import Array
from relit.lighting.chromaticity.projection import project


def invariant_image(
    chromaticity: Array, angle: float, face: Array, *, exponent: float = 0.1
) -> Array:
    """The (H, W) float32 grey image, from 0 to 1, that the light leaves unchanged.

    It is the exponential of the (H, W, 2) log chromaticity projected at `angle` degrees, scaled
    so that its power mean over the boolean (H, W) mask `face` is 0.5. The small `exponent` keeps
    outliers from setting the scale.
    """
    projection = project(chromaticity, angle)
    dominant = np.exp(exponent * projection[face]).mean() ** (1 / exponent)
    return np.minimum(np.exp(projection) * (0.5 / dominant), 1)
