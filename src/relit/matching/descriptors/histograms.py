"""Histograms of texture codes, and the distances between them."""

import cv2
import numpy as np

from relit.arrays import Array, kernel
from relit.errors import InputError


def cell_histograms(
    codes: Array, mask: Array, *, bins: int, grid: tuple[int, int], border: int
) -> Array:
    """Count (maps, H, W) codes in each cell, at pixels over `border` deep in the boolean mask.

    Returns a flat float32 vector, ordered by map, cell row, cell column and bin, that sums to 1.
    """
    height, width = mask.shape
    rows, columns = grid
    if not (0 < rows <= height and 0 < columns <= width):
        raise InputError(f"A grid of {grid} cells does not fit an image of {mask.shape} pixels.")
    window = np.ones((2 * border + 1,) * 2, np.uint8)
    counted = cv2.erode(mask.view(np.uint8), window, borderValue=(0,))
    if not counted.any():
        raise InputError(
            f"Nothing to describe: the image, and the mask if there is one, must cover at least "
            f"{len(window)} x {len(window)} pixels."
        )
    counts = np.zeros((len(codes), rows, columns, bins), np.int32)
    _count(codes, counted, counts)
    return (counts.ravel() / counts.sum()).astype(np.float32)


def chi_square(one: Array, many: Array) -> Array:
    """`sum((a - b)^2 / (a + b))` from one (D,) histogram to each of (N, D): 0 to 2."""
    return _summed_gaps(*_comparable(one, many), True)


def intersection_distance(one: Array, many: Array) -> Array:
    """`1 - sum(min(a, b))` from one (D,) histogram to each of (N, D): 0 to 1."""
    # For histograms that sum to 1 this is the same, and exactly 0 between equals.
    return _summed_gaps(*_comparable(one, many), False) / 2


def _comparable(one: Array, many: Array) -> tuple[Array, Array]:
    one, many = np.ascontiguousarray(one, np.float32), np.ascontiguousarray(many, np.float32)
    if many.ndim != 2 or one.shape != many.shape[1:]:
        raise InputError(
            f"Expected one histogram (D,) and others (N, D), not {one.shape} and {many.shape}. "
            "Describe them with the same descriptor and grid."
        )
    return one, many


@kernel
def _count(codes: Array, counted: Array, counts: Array) -> None:
    maps, height, width = codes.shape
    rows, columns = counts.shape[1:3]
    for index in range(maps):
        for y in range(height):
            for column in range(columns):
                cell = counts[index, y * rows // height, column]
                start, stop = column * width // columns, (column + 1) * width // columns
                row, weights = codes[index, y, start:stop], counted[y, start:stop]
                for x in range(len(row)):
                    cell[row[x]] += weights[x]


@kernel
def _summed_gaps(one: Array, many: Array, relative: bool) -> Array:
    """Sum each row's absolute differences from `one`, or if `relative` its chi-square terms."""
    sums = np.empty(len(many), np.float32)
    for row in range(len(many)):
        total = np.float32(0)
        for i in range(len(one)):
            gap, mass = one[i] - many[row, i], one[i] + many[row, i] + np.float32(1e-20)
            total += gap * gap / mass if relative else abs(gap)
        sums[row] = total
    return sums
