"""Evidence into one score: each part standardised on a cohort of other faces, then weighted.

A score counts how many standard deviations a pair lies above the impostors of the same photo. The
functions here work on one pair or on arrays of them, so the fit runs this very code.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relit.arrays import Array

# In standard deviations, chosen on the benchmark's protocols.
_SURELY = 5.0
"""Embeddings that score this high end the comparison. It lies above the threshold for 1e-4."""
_SURER_FOR_EACH_FOLD = 0.35
"""`identify` needs a higher score for each e-fold of the gallery beyond 100 people."""
_SURELY_NOT = 1.2
"""Below this, by all the embeddings, a drawing almost never makes a match."""
_MOST_OVERRULED = 0.5
"""How far the last stage can lower a score, so that a poor 3D fit overrules no clear photo."""
_CLEAR_BY_CLARITY, _FRONTAL_BY_TURN = ((0.4, 0.96), (0, 1)), ((25, 60), (1, 0))
_UNSOUND = (0.67, 0.75), (1, 0)
_LIKE_SKIN = 0.08
"""Faces whose skin differs by this much, from 0 to 1 in grey, count 0.6 as much as a twin's."""
_LIKE_PRIOR = 1.0
"""The whole cohort counts as this many faces of like skin, for a person who has none there."""


class Term(NamedTuple):
    """One evidence's weight, and how its impostors lie, given a cohort's mean and variance.

    They centre on `lean * mean + offset`, with the variance `trust * variance + floor`.
    """

    weight: float
    lean: float
    offset: float
    trust: float
    floor: float


def cohort_moments(cohort: Array, counted: Array) -> tuple[Array, Array]:
    """The mean and variance of (..., K, E) evidence, over the faces that (..., N, K) counts."""
    known = np.isfinite(cohort)
    values = np.where(known, cohort, 0)
    count, total, squares = (counted @ x.astype(float) for x in (known, values, values**2))
    count = np.where(count > 1, count, np.nan)
    return total / count, np.maximum(squares - total**2 / count, 0) / (count - 1)


def like_skins(skins: Array | float, cohorts: Array) -> Array:
    """(..., K): how like each of a cohort's K skins is to each of `skins`, from 0 to 1."""
    return np.exp(-0.5 * (np.subtract.outer(skins, cohorts) / _LIKE_SKIN) ** 2)


def moments_among_like(cohort: Array, counted: Array, like: Array) -> tuple[Array, Array]:
    """`cohort_moments`, with the mean taken mostly over the faces that are `like` the person.

    Any two faces of a skin that is rare in the gallery would else stand out as alike. The variance
    is Student's for one more face, so that a small cohort lets no more impostors through.
    """
    mean, variance = cohort_moments(cohort, counted)
    known, weights = np.isfinite(cohort), counted * like
    total = weights @ np.where(known, cohort, 0) + _LIKE_PRIOR * mean
    count = np.maximum(counted @ known.astype(float), 4)
    widening = (1 + 1 / count) * (count - 1) / (count - 3)
    return total / (weights @ known + _LIKE_PRIOR), variance * widening


def conditions(
    clarity: Array | float, turn: Array | float, soundness: Array | float = 1.0
) -> Array:
    """(..., 3) from 0 to 1: one, how clear a photo is, and how clear and frontal. See `Fusion`.

    A poor photo may share its defect with an enrolment of low `soundness`, so it counts as clear.
    """
    clear = np.maximum(np.interp(clarity, *_CLEAR_BY_CLARITY), np.interp(soundness, *_UNSOUND))
    frontal = clear**3 * np.interp(turn, *_FRONTAL_BY_TURN)
    return np.stack([np.ones_like(clear), clear, frontal], -1)


@dataclass(frozen=True)
class Fusion:
    """A term for each evidence by name, and the impostors' correlations in the same order.

    Evidence with no term counts for nothing, and an absent model only drops its terms.
    A clear photo shows who is a look-alike, so its impostors reach higher. Scores are divided by
    `reach` times the photo's `conditions`, so that one threshold suits every photo.
    """

    terms: dict[str, Term]
    correlations: Array
    reach: tuple[float, ...] = (1.0, 0.0, 0.0)

    def standardised(
        self, names: Sequence[str], evidence: Array, mean: Array, variance: Array
    ) -> Array:
        """(..., E) evidence in standard deviations above the impostors, by `cohort_moments`."""
        _, lean, offset, trust, floor = np.array([self.terms.get(x, _UNUSED) for x in names]).T
        return (evidence - lean * mean - offset) / np.sqrt(trust * variance + floor)

    def summed(self, names: Sequence[str], standard: Array) -> Array:
        """The weighted sum of (..., E) standardised evidence, with a spread of one."""
        used = [i for i, name in enumerate(names) if name in self.terms]
        places = [list(self.terms).index(names[i]) for i in used]
        weights = np.array([self.terms[names[i]].weight for i in used])
        variance = weights @ self.correlations[np.ix_(places, places)] @ weights
        return standard[..., used] @ weights / (math.sqrt(variance) or math.nan)

    def cascade(
        self,
        stages: Sequence[Sequence[str]],
        standard: Callable[[int], Array],
        *,
        enrolled: int,
        conditions: Callable[[], Array] = lambda: np.ones(3),
    ) -> tuple[Array, Array]:
        """Score by the stages in turn, until sure. `standard(i)` gives a stage's evidence.

        The first stage cannot tell the photo's `conditions`, and so takes it for the clearest.
        Returns the scores, NaN where there was no evidence, and which pairs reached the last stage.
        """
        surely = _SURELY + _SURER_FOR_EACH_FOLD * math.log(max(enrolled / 100, 1))
        names: list[str] = []
        parts, scores, going = [], np.array(np.nan), np.array(True)
        reach: Array | float = sum(self.reach)
        for index, stage in enumerate(stages):
            if index:
                lowest = _SURELY_NOT / reach if index == len(stages) - 1 else -np.inf
                going = going & ~((scores <= lowest) | (scores >= surely))
                if not going.any():
                    break
                reach = conditions() @ self.reach
            names += stage
            parts.append(standard(index))
            found = self.summed(names, np.concatenate(parts, -1)) / reach
            if index == len(stages) - 1:
                found = np.where(np.isnan(found), scores, np.fmax(found, scores - _MOST_OVERRULED))
            scores = np.where(going, found, scores)
        return scores, going

    def to_dict(self) -> dict[str, Any]:
        terms = {name: [float(f"{x:.5g}") for x in term] for name, term in self.terms.items()}
        correlations, reach = self.correlations.round(4), np.round(self.reach, 4)
        return {"terms": terms, "correlations": correlations.tolist(), "reach": reach.tolist()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Fusion:
        terms = {name: Term(*values) for name, values in fields["terms"].items()}
        return cls(terms, np.array(fields["correlations"]), tuple(fields["reach"]))


type Fusions = dict[str, Fusion]
"""One for each of a probe's `SITUATIONS`."""
_UNUSED = Term(weight=0, lean=1, offset=0, trust=1, floor=1)
