"""Error rates of verification and identification, named as in ISO/IEC 19795-1.

A higher score is more alike, and a pair matches when its score is at or above the threshold.
NaN is a failure to acquire: it never matches and never helps to set a threshold. Thresholds
follow `bob.measure`, so both give the same rates. Rates are fractions, and NaN with no trials.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from relit.arrays import Array
from relit.errors import InputError


class Searches(NamedTuple):
    """The outcome of searching the gallery with each probe. Every array is (probes,)."""

    mated: Array
    """Whether the probe's person is enrolled."""
    mate: Array
    """The score of the probe's own person. NaN when not acquired or not enrolled."""
    rival: Array
    """The best score of anybody else: what the search would return with the mate left out."""
    rank: Array
    """The mate's place from 1, ties counting against it. Infinite where `mate` is NaN."""

    def hits(self) -> Array:
        """Return the mates' scores of mated probes, with -inf where somebody else came first."""
        return np.where((self.rank > 1) & ~np.isnan(self.mate), -np.inf, self.mate)[self.mated]


def acquired(scores: Array) -> Array:
    """Return the scores that are not NaN, flattened."""
    return scores[~np.isnan(scores)]


def share(flags: Array) -> float:
    """Return the fraction of `flags` that are true."""
    return float(np.count_nonzero(flags) / flags.size) if flags.size else math.nan


def threshold_at_fmr(impostor: Array, fmr: float) -> float:
    """Return the lowest impostor score that lets at most `fmr` of the impostors match.

    If even the highest lets too many through, the threshold lies just above it. Whether there are
    enough scores for `fmr` is the caller's concern: see `thresholds.trials_needed`.
    """
    if not 0 <= fmr < 1:
        raise InputError(f"A false match rate is a fraction from 0 to below 1, not {fmr}.")
    scores = acquired(impostor).astype(np.float64, copy=False)
    if not scores.size:
        raise InputError("A threshold needs scores of pairs of different people; there are none.")
    last_refused = scores.size - 1 - min(math.floor(round(fmr * scores.size, 6)), scores.size - 1)
    scores.partition(last_refused)
    tail = scores[last_refused:]
    above = tail[tail > tail[0]]
    return float(above.min() if above.size else np.nextafter(tail[0], np.inf))


def fnmr_at_fmr(
    genuine: Array, impostor: Array, fmr: float, *, count_failures: bool = True
) -> float:
    """Return the false non-match rate at the threshold that gives the false match rate `fmr`."""
    scores = genuine if count_failures else acquired(genuine)
    return share(~(scores >= np.float64(threshold_at_fmr(impostor, fmr))))


def error_curve(
    genuine: Array, impostor: Array, *, count_failures: bool = True
) -> tuple[Array, Array, Array]:
    """Return rising thresholds with the FMR and FNMR of each: every corner of the ROC and DET."""
    mates, others = np.sort(acquired(genuine)), np.sort(acquired(impostor))
    if not mates.size or not others.size:
        raise InputError("An error curve needs both genuine and impostor scores.")
    # Between two genuine scores only FMR changes, so the corners are at and just above them.
    steps = np.unique(mates[np.isfinite(mates)]).astype(np.float64)
    ends = [np.finfo(np.float64).min, np.inf]
    thresholds = np.unique(np.concatenate([ends, steps, np.nextafter(steps, np.inf)]))
    failures = genuine.size - mates.size if count_failures else 0
    fmr = 1 - np.searchsorted(others, thresholds) / others.size
    fnmr = (np.searchsorted(mates, thresholds) + failures) / (mates.size + failures)
    return thresholds, fmr, fnmr


def equal_error_rate(genuine: Array, impostor: Array) -> float:
    """Return the mean of FMR and FNMR where they are closest. Failures to acquire are left out."""
    mates, others = np.sort(acquired(genuine)), np.sort(acquired(impostor))
    if not mates.size or not others.size:
        return math.nan

    def errors(threshold: float) -> tuple[float, float]:
        false_matches = others.size - np.searchsorted(others, threshold)
        return false_matches / others.size, np.searchsorted(mates, threshold) / mates.size

    # FNMR - FMR rises with the threshold, so bisection finds the scores beside the crossing.
    nearby: list[float] = []
    for scores in (mates, others):
        crossing = bisect_left(scores, True, key=lambda score: errors(score)[1] >= errors(score)[0])
        nearby.extend(scores[max(crossing - 1, 0) : crossing + 1])
    candidates = [errors(threshold) for threshold in sorted(nearby, reverse=True)]
    return float(np.mean(min(candidates, key=lambda pair: abs(pair[0] - pair[1]))))


def search(scores: Array, genuine: Array, probe: Array) -> Searches:
    """Rank each probe's pairs. All arrays are (pairs,); `probe` numbers the probes from 0."""
    count = int(probe.max()) + 1
    mate, rival = np.full((2, count), np.nan)
    np.fmax.at(mate, probe[genuine], scores[genuine])
    np.fmax.at(rival, probe, np.where(genuine, np.nan, scores))
    ahead = np.bincount(probe[~genuine & (scores >= mate[probe])], minlength=count)
    mated = np.bincount(probe[genuine], minlength=count) > 0
    return Searches(mated, mate, rival, np.where(np.isnan(mate), np.inf, ahead + 1))


def cmc(searches: Searches, ranks: Array | int = 1) -> Array:
    """Return the share of mated probes whose mate is within each rank. Failures are misses."""
    places = np.sort(searches.rank[searches.mated])
    return np.searchsorted(places, ranks, side="right") / places.size
