"""Canonical correlation analysis: plain, regularised and with a kernel (thesis, section 2.3.1)."""

from dataclasses import dataclass, replace

import numpy as np

from relit.arrays import Array
from relit.errors import InputError

_LEAST_VARIANCE = 1e-6
"""Directions with less than this share of the largest variance hold only rounding."""


@dataclass(frozen=True)
class Projection:
    """One modality's way into the shared space: `(features - mean) @ weights`, all float32.

    With (A, D) `anchors`, features are first replaced by their Gaussian kernel with each anchor,
    `exp(-gamma * distance**2)`.
    """

    mean: Array
    weights: Array
    anchors: Array | None = None
    gamma: float = 0.0

    def __call__(self, features: Array) -> Array:
        if self.anchors is not None:
            features = np.exp(-self.gamma * _squared_distances(features, self.anchors))
        return (features - self.mean) @ self.weights


def fit_cca(
    first: Array, second: Array, *, components: int, ridge: float = 0.0, emphasis: float = 1.0
) -> tuple[Projection, Projection]:
    """Equations 2.11 and 2.14, for (N, D) and (N, E) features of the same N faces.

    `ridge` is the regularisation as a share of the features' mean variance. Each variate is
    scaled by its correlation to the power `emphasis`; zero leaves it as the thesis has it.
    """
    if len(first) != len(second) or len(first) < 2:
        raise InputError(f"CCA needs two or more pairs, not {len(first)} and {len(second)} rows.")
    means = [each.mean(0, np.float64).astype(np.float32) for each in (first, second)]
    first, second = first.astype(np.float32) - means[0], second.astype(np.float32) - means[1]
    left, right = _whitening(first, ridge), _whitening(second, ridge)
    coupling = left.T @ (first.T @ second / len(first)) @ right
    to_first, correlations, to_second = np.linalg.svd(coupling, full_matrices=False)
    scales = correlations[:components] ** emphasis
    return (
        Projection(means[0], left @ to_first[:, :components] * scales),
        Projection(means[1], right @ to_second[:components].T * scales),
    )


def fit_kernel_cca(
    first: Array,
    second: Array,
    *,
    components: int,
    ridge: float,
    emphasis: float = 1.0,
    anchors: int = 1000,
) -> tuple[Projection, Projection]:
    """Regularised CCA under a Gaussian kernel as wide as the mean distance between faces.

    It is exact for up to `anchors` pairs, and Nystroem's approximation beyond.
    """
    chosen = np.random.default_rng(0).permutation(len(first))[:anchors]
    lifts = [_kernel_lift(each[chosen].astype(np.float32)) for each in (first, second)]
    lifted = lifts[0](first), lifts[1](second)
    sides = fit_cca(*lifted, components=components, ridge=ridge, emphasis=emphasis)
    one, other = (
        replace(lift, weights=lift.weights @ side.weights, mean=_kernel_mean(lift, each))
        for lift, side, each in zip(lifts, sides, (first, second), strict=True)
    )
    return one, other


def _whitening(centred: Array, ridge: float) -> Array:
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > _LEAST_VARIANCE * variances[-1]
    if not kept.any():
        raise InputError("CCA needs faces that differ.")
    return axes[:, kept] / np.sqrt(variances[kept] + np.float32(ridge) * variances.mean())


def _kernel_lift(anchors: Array) -> Projection:
    distances = _squared_distances(anchors, anchors)
    gamma = 0.5 / max(float(distances.mean()), 1e-12)
    values, axes = np.linalg.eigh(np.exp(-gamma * distances))
    kept = values > _LEAST_VARIANCE * values[-1]
    mean = np.zeros(len(anchors), np.float32)
    return Projection(mean, axes[:, kept] / np.sqrt(values[kept]), anchors, gamma)


def _kernel_mean(lift: Projection, features: Array) -> Array:
    assert lift.anchors is not None
    kernel = np.exp(-lift.gamma * _squared_distances(features, lift.anchors))
    return kernel.mean(0, np.float64).astype(np.float32)


def _squared_distances(features: Array, anchors: Array) -> Array:
    lengths = np.square(features).sum(-1, keepdims=True) + np.square(anchors).sum(1)
    return np.maximum(lengths - 2 * (features @ anchors.T), 0)
