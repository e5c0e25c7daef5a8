"""Log chromaticity, and the angle along which it ignores the light (thesis, section 3.3)."""

import numpy as np

from relit.arrays import Array, kernel, unit

BLACK = 1e-3
"""Linear light below this, about level 3 of 255 in sRGB, has no usable logarithm."""

_PLANE = unit(np.array([[1, -1, 0], [1, 1, -2]], np.float32))
_BINS = 256


def log_light(linear: Array) -> Array:
    """The float32 natural logarithm of linear light, with black held at `BLACK`."""
    return np.log(np.maximum(linear, BLACK, dtype=np.float32))


def log_chromaticity(log_rgb: Array) -> Array:
    """Equation 3.12: from (H, W, 3) `log_light` to (H, W, 2) points that ignore brightness."""
    return (log_rgb.reshape(-1, 3) @ _PLANE.T).reshape(*log_rgb.shape[:-1], 2)


def project(chromaticity: Array, angle: float) -> Array:
    """Equation 3.15: (..., 2) log chromaticity along a direction, in degrees."""
    turn = np.radians(angle)
    return chromaticity @ np.array([np.cos(turn), np.sin(turn)], np.float32)


def entropy_curve(points: Array) -> Array:
    """The (180,) entropy in bits of (N, 2) log chromaticities, projected at each whole degree.

    All angles share one bin width, the Freedman-Diaconis width of the cloud's narrow axis. With a
    width for each angle, entropy would no longer measure spread.
    """
    across, up = centred = np.ascontiguousarray(points.T - points.mean(axis=0)[:, None], np.float32)
    narrow = np.sort(np.linalg.eigh(centred @ centred.T).eigenvectors[:, 0] @ centred)
    spread = float(narrow[len(narrow) * 3 // 4] - narrow[len(narrow) // 4])
    reach = float(np.sqrt((across**2 + up**2).max()))
    width = max(2 * spread / len(points) ** (1 / 3), reach / (_BINS / 2 - 2), 1e-4)
    return _entropies(across / width, up / width)


def entropy_angles(entropy: Array) -> tuple[float, float]:
    """The angles in degrees of least and most entropy on an `entropy_curve`.

    The first is sought from 90 to 180, where Planckian light puts it for any RGB camera.
    """
    # The curve repeats each half turn. Smoothing it removes the ripple that the bins leave.
    smooth = np.convolve(np.r_[entropy[-2:], entropy, entropy[:2]], [1, 2, 3, 2, 1], "valid")
    return float(90 + smooth[90:].argmin()), float(smooth.argmax())


@kernel
def _entropies(across: Array, up: Array) -> Array:
    count = len(across)
    shares = np.arange(1, count + 1) / count
    information = np.append(0.0, -shares * np.log2(shares))
    entropy = np.zeros(180)
    bins = np.empty(count, np.uint32)
    for angle in range(180):
        cosine, sine = np.float32(np.cos(np.radians(angle))), np.float32(np.sin(np.radians(angle)))
        for i in range(count):
            bins[i] = np.uint32(across[i] * cosine + up[i] * sine + np.float32(_BINS / 2 + 0.5))
        counts = np.zeros(_BINS, np.uint32)
        for i in range(count):
            counts[min(bins[i], np.uint32(_BINS - 1))] += 1
        for members in counts:
            entropy[angle] += information[members]
    return entropy
