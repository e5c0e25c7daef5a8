"""The points of a report's charts, thinned so that their number does not grow with the scores."""

from dataclasses import dataclass

import numpy as np

from relit.arrays import Array
from relit.evaluation import rates
from relit.matching.thresholds import EXPECTED_ERRORS

_POINTS = 200
_BINS = 60


@dataclass(frozen=True)
class Curve:
    """Misses against false alarms, from the lowest rate of false alarms that the data supports."""

    false_alarms: list[float]
    misses: list[float]


@dataclass(frozen=True)
class Histogram:
    """The share of each kind of finite score that falls between each two `edges`."""

    edges: list[float]
    genuine: list[float]
    impostor: list[float]


@dataclass(frozen=True)
class Curves:
    """Everything that is drawn of one system. Failures to acquire count as misses."""

    verification: Curve
    """FNMR against FMR: the DET curve, and upside down the ROC."""
    open_set: Curve
    """FNIR against FPIR."""
    cmc: dict[int, float]
    histogram: Histogram


def trace(genuine: Array, impostor: Array, searches: rates.Searches) -> Curves:
    """Return the curves of a system's genuine scores, impostor scores and searches."""
    last_rank = searches.rank.max(where=np.isfinite(searches.rank), initial=10)
    ranks = np.unique(np.geomspace(1, last_rank, _POINTS).round().astype(int))
    return Curves(
        _curve(genuine, impostor),
        _curve(searches.hits(), searches.rival),
        dict(zip(ranks.tolist(), rates.cmc(searches, ranks).tolist(), strict=True)),
        _histogram(genuine, impostor),
    )


def _curve(genuine: Array, impostor: Array) -> Curve:
    lowest = EXPECTED_ERRORS / len(rates.acquired(impostor))
    if lowest >= 1:
        return Curve([], [])
    _, fmr, fnmr = rates.error_curve(genuine, impostor)
    allowed = np.geomspace(lowest, 1, _POINTS)
    return Curve(allowed.tolist(), fnmr[np.searchsorted(-fmr, -allowed)].tolist())


def _histogram(genuine: Array, impostor: Array) -> Histogram:
    kinds = [scores[np.isfinite(scores)] for scores in (genuine, impostor)]
    edges = np.histogram_bin_edges(np.concatenate(kinds), _BINS)
    shares = (np.histogram(scores, edges)[0] / max(len(scores), 1) for scores in kinds)
    return Histogram(edges.tolist(), *(share.tolist() for share in shares))
