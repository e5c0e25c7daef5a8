"""From a false match rate to a threshold, by a model of how high impostors score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, Option

DEFAULT_FMR = 1e-3
DEFAULT_FPIR = 1e-2
FEWEST_SCORES = 30

EXPECTED_ERRORS = 3
"""The rule of three: even a run with no error shows only that the rate is under 3 / trials."""

_RAREST = 1e-15
_KNOTS = 24
_TAIL_SHARE = 1 / 200


@dataclass(frozen=True)
class Tail:
    """Of `count` impostor scores, `above[i]` lay above `scores[i]`, in rising order of score.

    Past the last of them the rate falls by a factor of e for each `decay` of score. Such an
    exponential tail is heavier than a normal one, so it errs towards refusing.
    """

    count: int
    above: list[int]
    scores: list[float]
    decay: float

    def supports(self, rate: float) -> bool:
        return supports(self.count, rate)

    def threshold(self, rate: float) -> float:
        """The lowest score that matches at this false match rate, extrapolated if need be."""
        rarity, knots = -np.log(rate), self._rarities()
        score = np.interp(rarity, knots, self.scores) + self.decay * max(rarity - knots[-1], 0)
        return float(np.nextafter(score, np.inf))

    def rarity(self, score: float) -> float:
        """Minus the logarithm of the share of impostors above a score; alike for every scale."""
        beyond = max(score - self.scores[-1], 0) / max(self.decay, 1e-12)
        return float(np.interp(score, self.scores, self._rarities()) + beyond)

    def _rarities(self) -> Array:
        return np.log(self.count / np.array(self.above))


def trials_needed(rate: float) -> int:
    """The fewest trials that can support a claim of this error rate."""
    return math.ceil(round(EXPECTED_ERRORS / rate, 6))


def supports(count: int, rate: float) -> bool:
    """Tell whether this many impostor scores can show a false match rate."""
    return count >= FEWEST_SCORES and count >= trials_needed(rate)


def check_rate(rate: float, name: str) -> None:
    if not _RAREST <= rate < 1:
        raise InputError(
            Option(name), f" is a fraction from {_RAREST:g} to below 1, such as 0.001, not {rate}."
        )


def check_support(count: int, rate: float, source: str) -> None:
    """Refuse a false match rate that `count` impostor scores from `source` cannot show."""
    if not supports(count, rate):
        needed = max(trials_needed(rate), FEWEST_SCORES)
        raise InputError(
            f"A false match rate of {rate:g} needs {needed:,.0f} scores of different people, and "
            f"{source} has {count:,}. Give a higher ",
            Option("fmr"),
            ", or `relit calibrate` on more photos.",
        )


def rate_per_comparison(fpir: float, people: int) -> float:
    """The false match rate at which a stranger matches any of `people` at the rate `fpir`."""
    return float(-np.expm1(np.log1p(-fpir) / people))


def fit_tail(impostor_scores: Array) -> Tail:
    """Summarise scores of pairs of different people. Those that are not finite are left out."""
    scores = np.asarray(impostor_scores, np.float64)
    falling = np.sort(scores[np.isfinite(scores)])[::-1]
    count = len(falling)
    if count < FEWEST_SCORES:
        raise InputError(f"A threshold needs {FEWEST_SCORES} impostor scores; there are {count}.")
    decades = np.floor(count / 10.0 ** np.arange(1, 10))
    ranks = np.append(np.geomspace(EXPECTED_ERRORS, count - 1, _KNOTS).round(), decades)
    above = np.unique(ranks[ranks >= EXPECTED_ERRORS]).astype(int)[::-1]
    top = max(round(count * _TAIL_SHARE), min(FEWEST_SCORES, count // 4))
    decay = np.mean(falling[:top] - falling[top])
    return Tail(count, above.tolist(), falling[above].tolist(), float(decay))


def highest_tail(tails: Sequence[Tail]) -> Tail:
    """A tail whose threshold holds for each of these, with the count of the largest.

    One threshold must serve every kind of photo, so the easy kinds have no say in it.
    """
    largest = max(tails, key=lambda tail: tail.count)
    rates = np.array(largest.above) / largest.count
    scores = [max(tail.threshold(rate) for tail in tails) for rate in rates]
    steepest = max(tails, key=lambda tail: tail.threshold(rates[-1] / 100))
    return Tail(largest.count, largest.above, scores, steepest.decay)
