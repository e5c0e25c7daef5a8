"""Score normalisation over a gallery, as in Toderici et al. 2010 and the thesis. NaN stays NaN."""

import numpy as np

from relit.arrays import Array, unit


def z_normalise(scores: Array) -> Array:
    """Standardise each probe's (..., N) scores over the gallery. Equal scores become zeros."""
    known = ~np.isnan(scores)
    count = np.maximum(known.sum(-1, keepdims=True), 1)
    centred = scores - np.nansum(scores, -1, keepdims=True) / count
    spread = np.sqrt(np.nansum(centred**2, -1, keepdims=True) / count)
    return centred / np.where(spread > 1e-12, spread, np.inf)


def e_descriptions(among: Array) -> Array:
    """Describe each enrolled face by its row of (N, N) scores against the gallery.

    A face with no scores is described as being like itself alone.
    """
    unscored = np.isnan(among).all(1, keepdims=True)
    return _described(np.where(unscored, np.eye(len(among)), among))


def e_normalise(scores: Array, descriptions: Array) -> Array:
    """Compare (..., N) scores with `e_descriptions`, by correlation (Pekalska et al. 2002)."""
    return np.where(np.isnan(scores), np.nan, _described(scores) @ descriptions.T)


def _described(scores: Array) -> Array:
    return unit(np.nan_to_num(z_normalise(scores)))


def min_max_fusion(scores: Array) -> Array:
    """The thesis's fusion of (matchers, ..., N) scores over a gallery of N.

    Someone always gets the top score, so it can rank but must never meet a threshold.
    """
    lifted = scores - np.fmin.reduce(scores, -1, keepdims=True)
    return (lifted / np.fmax(np.fmax.reduce(lifted, -1, keepdims=True), 1e-12)).sum(0)
