"""Confidence intervals that resample people, since one person's scores are not independent.

Each round draws the people with replacement. A trial of one person then counts as often as that
person was drawn, and a trial of two by the product of their draws.
"""

import math
from typing import NamedTuple

import numpy as np

from relit.arrays import Array, kernel

ROUNDS = 400
_NORMAL_QUANTILE = 1.96
_STEPS = 500


class Estimate(NamedTuple):
    """A rate and its 95% interval, as fractions."""

    value: float
    low: float
    high: float


class Trials(NamedTuple):
    """Scores with the two people of each, as integers from 0. All arrays are (trials,)."""

    scores: Array
    probe_person: Array
    enrolled_person: Array

    def where(self, keep: Array) -> "Trials":
        return Trials(*(column[keep] for column in self))


def draw_people(people: int, *, rounds: int = ROUNDS, seed: int = 0) -> Array:
    """Return how often each person is drawn in each round, as (people, rounds) uint8."""
    generator = np.random.default_rng(seed)
    draws = np.empty((people, rounds), np.uint8)
    for counts in draws.T:
        counts[:] = np.bincount(generator.integers(people, size=people), minlength=people)
    return draws


def resampled_matches(trials: Trials, thresholds: Array, draws: Array) -> tuple[Array, Array]:
    """Count the trials that reach each of the rising `thresholds`, in each round of `draws`.

    Returns those counts (thresholds, rounds) and the number of trials, failures included (rounds,).
    """
    levels = np.searchsorted(thresholds, trials.scores, side="right")
    levels[np.isnan(trials.scores)] = 0
    counts = np.zeros((len(thresholds) + 1, draws.shape[1]), np.int64)
    _tally(levels, trials.probe_person, trials.enrolled_person, draws, counts)
    at_least = counts[::-1].cumsum(axis=0)[::-1]
    return at_least[1:], at_least[0]


def resampled_share(flags: Trials, draws: Array) -> Estimate:
    """Return the share of trials whose score, a boolean here, is true."""
    matches, totals = resampled_matches(flags, np.array([True]), draws)
    count = len(flags.scores)
    return estimate(np.count_nonzero(flags.scores) / count, _divide(matches[0], totals), count)


class ResampledCurve:
    """The error curve of every round, so that intervals include the threshold's own uncertainty."""

    def __init__(self, genuine: Trials, impostor: Trials, draws: Array) -> None:
        """`impostor` holds acquired trials only, and at least one."""
        thresholds = threshold_grid(genuine.scores, impostor.scores)
        false_matches, impostors = resampled_matches(impostor, thresholds, draws)
        self._matches, self._genuines = resampled_matches(genuine, thresholds, draws)
        self._fmr = _divide(false_matches, impostors)
        self._rounds = np.arange(draws.shape[1])

    def fnmr_at_fmr(self, fmr: float, *, count_failures: bool = True) -> Array:
        """Return each round's FNMR at `fmr`; NaN for a round that drew no trial."""
        steps = np.argmax(self._fmr <= fmr, axis=0)
        totals = self._genuines if count_failures else self._matches[0]
        fnmr = 1 - _divide(self._matches[steps, self._rounds], totals)
        return np.where(np.isnan(self._fmr[0]), np.nan, fnmr)

    def equal_error_rate(self) -> Array:
        """Return each round's EER, without failures to acquire."""
        fnmr = 1 - _divide(self._matches, self._matches[0])
        steps = np.argmin(np.abs(fnmr - self._fmr), axis=0)
        return (fnmr + self._fmr)[steps, self._rounds] / 2


def threshold_grid(genuine: Array, impostor: Array) -> Array:
    """Return up to 1,000 rising thresholds from -inf to inf, densest where errors are rare."""
    steps = [np.array([-np.inf, np.inf])]
    for worst_first in (np.sort(genuine), -np.sort(-impostor)):
        if count := np.count_nonzero(~np.isnan(worst_first)):
            steps.append(worst_first[np.geomspace(1, count, _STEPS).round().astype(int) - 1])
    return np.unique(np.concatenate(steps))


def estimate(value: float, rounds: Array, trials: int) -> Estimate:
    """Return `value` with the middle 95% of its resampled `rounds`.

    Resampling finds no spread where there are no errors, so the interval is never narrower than
    Wilson's (1927) for as many independent `trials`.
    """
    pseudo = _NORMAL_QUANTILE**2 / trials
    radius = math.sqrt(pseudo * value * (1 - value) + pseudo**2 / 4)
    ends = [value, *((value + pseudo / 2 + side * radius) / (1 + pseudo) for side in (-1, 1))]
    if not np.isnan(rounds).all():
        ends.extend(np.nanquantile(rounds, [0.025, 0.975]))
    return Estimate(float(value), float(max(min(ends), 0)), float(min(max(ends), 1)))


def _divide(counts: Array, totals: Array) -> Array:
    return counts / np.where(totals > 0, totals, np.nan)


@kernel
def _tally(levels: Array, first: Array, second: Array, draws: Array, counts: Array) -> None:
    for trial in range(len(levels)):
        row, one, other = counts[levels[trial]], draws[first[trial]], draws[second[trial]]
        if first[trial] == second[trial]:
            for index in range(len(row)):
                row[index] += one[index]
        else:
            for index in range(len(row)):
                row[index] += np.uint16(one[index]) * np.uint16(other[index])
