"""Texture descriptors with the settings of Zhang's thesis (2017, section 3.5.1).

Each takes an (H, W) image of any real type and scale: grey levels, a normaliser's response or
depth. The thesis counts codes over the whole face; `grid` counts them in cells, as the
descriptors' own papers do.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.matching.descriptors.codes import (
    BORDER,
    UNIFORM_PATTERNS,
    gabor_magnitudes,
    lbp_codes,
    lgbp_codes,
    lpq_codes,
)
from relit.matching.descriptors.histograms import (
    cell_histograms,
    chi_square,
    intersection_distance,
)


@dataclass(frozen=True)
class Descriptor:
    """A way to code each pixel's neighbourhood, and to compare histograms of the codes."""

    codes: Callable[[Array], Array]
    """From an image to (H, W) or (maps, H, W) uint8 codes."""
    bins: int
    distances: Callable[[Array, Array], Array]
    """From one (D,) vector and (N, D) others to (N,) distances; 0 is identical."""

    def describe(
        self, grey: Array, *, grid: tuple[int, int] = (1, 1), mask: Array | None = None
    ) -> Array:
        """Return a float32 vector that sums to 1: a histogram for each map and cell of `grid`.

        `grid` is (rows, columns). A pixel counts if its 5 x 5 neighbourhood lies in the image and
        in the boolean (H, W) `mask`, such as the readings of a depth map.
        """
        codes = self.codes(grey)
        if mask is not None and mask.shape != grey.shape:
            raise InputError(f"The mask is {mask.shape} but the image is {grey.shape}.")
        inside = np.ones(grey.shape, bool) if mask is None else mask != 0
        return cell_histograms(
            codes.reshape(-1, *grey.shape), inside, bins=self.bins, grid=grid, border=BORDER
        )


DESCRIPTORS: dict[str, Descriptor] = {
    "lbp": Descriptor(lbp_codes, UNIFORM_PATTERNS, chi_square),
    "lpq": Descriptor(lpq_codes, 256, chi_square),
    "lgbp": Descriptor(lgbp_codes, UNIFORM_PATTERNS, intersection_distance),
}

__all__ = [
    "DESCRIPTORS",
    "Descriptor",
    "chi_square",
    "gabor_magnitudes",
    "intersection_distance",
    "lbp_codes",
    "lgbp_codes",
    "lpq_codes",
]
