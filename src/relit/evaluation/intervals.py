"""Confidence intervals that resample people, since one person's scores are not independent.

Each round draws the people with replacement. A trial of one person then counts as often as that
person was drawn, and a trial of two by the product of their draws.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relit.arrays import Array, kernel
from relit.evaluation import rates
from relit.matching.thresholds import trials_needed

ROUNDS = 400
_NORMAL_QUANTILE = 1.96
_GRID_STEPS = 500


@dataclass(frozen=True)
class Estimate:
    """A rate and its 95% interval, as fractions."""

    value: float
    low: float
    high: float


class Trials(NamedTuple):
    """Scores with the two people of each, as int32 from 0. All arrays are (trials,)."""

    scores: Array
    probe_person: Array
    enrolled_person: Array

    def where(self, keep: Array) -> Trials:
        return Trials(*(column[keep] for column in self))


def draw_people(people: int, *, rounds: int = ROUNDS, seed: int = 0) -> Array:
    """Return how often each person is drawn in each round, as (people, rounds) uint8."""
    generator = np.random.default_rng(seed)
    draws = np.empty((people, rounds), np.uint8)
    for counts in draws.T:
        counts[:] = np.bincount(generator.integers(people, size=people), minlength=people)
    return draws


class Resampled:
    """Trials counted in each round of `draws`.

    `totals` (rounds,) counts them all, and `matches` (thresholds, rounds) those that reach each of
    the rising `thresholds`.
    """

    def __init__(
        self, trials: Trials, draws: Array, thresholds: Array | Sequence[float] = ()
    ) -> None:
        levels = np.searchsorted(thresholds, trials.scores, side="right")
        levels[np.isnan(trials.scores)] = 0
        counts = np.zeros((len(thresholds) + 1, draws.shape[1]), np.int64)
        _tally(levels, trials.probe_person, trials.enrolled_person, draws, counts)
        at_least = counts[::-1].cumsum(axis=0)[::-1]
        self.totals, self.matches = at_least[0], at_least[1:]
        self._trials, self._draws = trials, draws

    def share(self, flags: Array) -> Estimate | None:
        """Return the share of the trials that `flags` (trials,) marks; None with no trials."""
        flagged = Resampled(self._trials.where(flags), self._draws).totals
        return _estimate(rates.share(flags), _divide(flagged, self.totals), flags.size)


class ResampledCurve:
    """Rates whose threshold is chosen again in each round, so that its uncertainty counts too.

    `genuine` holds failures to acquire as NaN; `impostor` holds none. The value of each estimate is
    exact. Its interval comes from a grid of thresholds, which bounds the time at one pass.
    """

    def __init__(self, genuine: Trials, impostor: Trials, draws: Array) -> None:
        self._genuine_scores, self._impostor_scores = genuine.scores, impostor.scores
        thresholds = _threshold_grid(genuine.scores, impostor.scores)
        self.genuine = Resampled(genuine, draws, thresholds)
        self.impostor = Resampled(impostor, draws, thresholds)
        self._fmr = _divide(self.impostor.matches, self.impostor.totals)
        self._rounds = np.arange(draws.shape[1])

    def fnmr_at_fmr(self, fmr: float, *, count_failures: bool = True) -> Estimate | None:
        """Return FNMR at `fmr`; None where the impostors are too few to support that rate."""
        if len(self._impostor_scores) < trials_needed(fmr):
            return None
        scores = self._genuine_scores if count_failures else rates.acquired(self._genuine_scores)
        totals = self.genuine.totals if count_failures else self.genuine.matches[0]
        steps = np.argmax(self._fmr <= fmr, axis=0)
        rounds = 1 - _divide(self.genuine.matches[steps, self._rounds], totals)
        value = rates.fnmr_at_fmr(scores, self._impostor_scores, fmr)
        return _estimate(value, rounds[self.impostor.totals > 0], len(scores))

    def equal_error_rate(self) -> Estimate | None:
        """Return the EER, without failures to acquire; None with no scores of either kind."""
        fnmr = 1 - _divide(self.genuine.matches, self.genuine.matches[0])
        steps = np.argmin(np.abs(fnmr - self._fmr), axis=0)
        rounds = (fnmr + self._fmr)[steps, self._rounds] / 2
        value = rates.equal_error_rate(self._genuine_scores, self._impostor_scores)
        return _estimate(value, rounds, len(rates.acquired(self._genuine_scores)))


def _threshold_grid(genuine: Array, impostor: Array) -> Array:
    """Return up to 1,000 rising thresholds from -inf to inf, densest where errors are rare."""
    steps = [np.array([-np.inf, np.inf])]
    for worst_first in (np.sort(rates.acquired(genuine)), np.sort(impostor)[::-1]):
        if count := len(worst_first):
            steps.append(worst_first[np.geomspace(1, count, _GRID_STEPS).round().astype(int) - 1])
    return np.unique(np.concatenate(steps))


def _estimate(value: float, rounds: Array, trials: int) -> Estimate | None:
    """Return `value` with the middle 95% of its resampled `rounds`.

    Resampling finds no spread where there are no errors, so the interval is never narrower than
    Wilson's (1927) for as many independent `trials`.
    """
    if math.isnan(value):
        return None
    pseudo = _NORMAL_QUANTILE**2 / trials
    radius = math.sqrt(pseudo * value * (1 - value) + pseudo**2 / 4)
    ends = [value, *((value + pseudo / 2 + side * radius) / (1 + pseudo) for side in (-1, 1))]
    if not np.isnan(rounds).all():
        ends.extend(np.nanquantile(rounds, [0.025, 0.975]))
    return Estimate(value, float(max(min(ends), 0)), float(min(max(ends), 1)))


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
                row[index] += np.int32(one[index]) * np.int32(other[index])
