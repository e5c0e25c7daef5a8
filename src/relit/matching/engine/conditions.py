"""What kind of photo, and of enrolment, a pair has. That decides which evidence tells most."""

import numpy as np

from relit.arrays import Array

READINGS = ("error", "blur", "turn", "cropped", "pooled")
CONDITIONS = ("any", "damaged", "doubtful", "blurred", "turned", "cropped", "pooled", "hard")
# Each condition runs from 0 to 1 over the range that the protocols show, and no further.
_DAMAGED_BY_CLARITY = (0.4, 0.95), (1, 0)
_DOUBTFUL_BY_ERROR_MM, _BLURRED_BY_MM = (np.log([0.9, 3.0]), (0, 1)), (np.log([0.8, 4.0]), (0, 1))
_FRONTAL_BY_TURN = (25, 60), (1, 0)
_CAUTION_BY_SOUNDNESS = (0.67, 0.75), (0.3, 0)
_SHARED_BY_HARDNESS = (0.22, 0.36), (0, 1)


def conditions(readings: Array, clarities: Array) -> Array:
    """(..., C) `CONDITIONS` from 0 to 1, by (..., R) `readings` and (..., M) `clarities`."""
    error, blur, turn, cropped, pooled = np.moveaxis(readings, -1, 0)
    damaged = np.interp(_known_mean(clarities), *_DAMAGED_BY_CLARITY)
    each = (
        np.ones_like(damaged),
        damaged,
        np.interp(np.log(error + 1e-3), *_DOUBTFUL_BY_ERROR_MM),
        np.interp(np.log(blur + 1e-3), *_BLURRED_BY_MM),
        np.minimum(turn / 90, 1) ** 2,
        cropped,
        pooled,
        1 - (1 - damaged) ** 3 * np.interp(turn, *_FRONTAL_BY_TURN),
    )
    return np.stack(each, -1)


CLEAREST = np.eye(len(CONDITIONS))[0]


def caution(soundnesses: Array, conditions: Array | None) -> Array:
    """What divides N people's scores, by their (N, M) `soundnesses` and any (..., C) conditions.

    A stranger's photo may share the defect of a poor enrolment, unless it is known to be easy.
    """
    hard = 1 if conditions is None else conditions[..., CONDITIONS.index("hard"), None]
    most = np.interp(_known_mean(soundnesses), *_CAUTION_BY_SOUNDNESS)
    return 1 + most * np.interp(hard, *_SHARED_BY_HARDNESS)


def _known_mean(each: Array) -> Array:
    """Over the last axis; one if none is known."""
    known = np.isfinite(each).sum(-1)
    return np.where(known, np.nansum(each, -1) / np.maximum(known, 1), 1)
