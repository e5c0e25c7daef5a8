"""The camera's blur, fitted: the kernel that makes a drawing most like the photo."""

import numpy as np

from relit.arrays import Array, kernel

_TAPS = np.array([(y, x) for y in range(-3, 4) for x in range(-3, 4) if x * x + y * y <= 10])
_SWEEPS = 12


def blurred_to_match(drawn: Array, seen: Array, weights: Array, spacing: int) -> Array:
    """The non-negative sum of shifted copies of `drawn` that is nearest to `seen`.

    All are (n, n), and the shifts are `spacing` pixels apart. The result is for the pixels where
    `weights` is above zero, in order. It also absorbs a small error of place, and the contrast.
    """
    chosen = np.flatnonzero(weights > 0)
    copies = _shifted(drawn, chosen, _TAPS * spacing)
    weighted = copies * weights.take(chosen)
    return _non_negative(weighted @ copies.T, weighted @ seen.take(chosen)) @ copies


@kernel
def _shifted(image: Array, chosen: Array, shifts: Array) -> Array:
    size, flat = len(image), image.ravel()
    copies = np.empty((len(shifts), len(chosen)), np.float32)
    for k in range(len(shifts)):
        step = shifts[k, 0] * size + shifts[k, 1]
        for i in range(len(chosen)):
            copies[k, i] = flat[min(max(chosen[i] + step, 0), len(flat) - 1)]
    return copies


@kernel
def _non_negative(gram: Array, wanted: Array) -> Array:
    """Least squares by coordinate descent, starting from the middle of the kernel."""
    count = len(wanted)
    amounts, left = np.zeros(count, np.float32), wanted.copy()
    for step in range(_SWEEPS * count):
        k = (step + count // 2) % count
        change = max(left[k] / (gram[k, k] + 1e-12), -amounts[k])
        amounts[k] += change
        for j in range(count):
            left[j] -= change * gram[k, j]
    return amounts
