"""Evidence into one score: weighted to suit the photo, and standardised on a cohort of other faces.

A score counts how many standard deviations a pair lies above the impostors of the same photo. The
functions here work on one photo or on arrays of them, so the fit runs this very code.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relit.arrays import Array
from relit.matching.engine.conditions import CLEAREST, caution

RESEMBLANCE = "resemblance"
"""Names the weighted sum of all the embeddings' cosines."""
# In standard deviations, chosen on the benchmark's protocols.
_SURELY = 5.0
"""Embeddings that score this high end the comparison. It lies above the threshold for 1e-4."""
_SURER_FOR_EACH_FOLD = 0.35
"""`identify` needs a higher score for each e-fold of the gallery beyond 100 people."""
_BEST_DRAWING, _WORTH_DRAWING = 3.6, 3.2
"""A face is drawn only if a drawing as good as the first would lift its score to the second."""
_MOST_OVERRULED = 0.5
"""How far the drawing can lower a score, so that a poor 3D fit overrules no clear photo."""
_LIKE_PRIOR = 1.0
"""The whole cohort counts as this many faces of like looks, for a person who has none there."""
_RARE_LOOKS = 0.8
"""What strangers who share a person's looks gain, in so far as the cohort has none to show it."""
_FEWEST_FOR_STUDENT = 8
"""A smaller cohort is of drawings, whose spread is mostly the `floor` of their terms."""


class Evidence(NamedTuple):
    """One stage's evidence for a photo: (..., N, E) of N `people`, and (..., K, E) of a `cohort`.

    (..., N, K) `counted` picks each person's cohort, and (N, K) `like` is by `looks.like_looks`.
    """

    names: Sequence[str]
    people: Array
    cohort: Array
    counted: Array
    like: Array

    def summed(self, weights: Array) -> Evidence:
        """The one evidence that (..., E) weights make of these."""
        people, cohort = (each @ weights[..., None] for each in (self.people, self.cohort))
        return Evidence([RESEMBLANCE], people, cohort, self.counted, self.like)

    def moments(self) -> tuple[Array, Array]:
        """`cohort_moments`, with the mean taken mostly over the faces that are like the person.

        Any two faces whose looks are rare in the gallery would else stand out as alike. The
        variance is Student's for one more face, so a small cohort lets no more impostors through.
        """
        mean, variance = cohort_moments(self.cohort, self.counted)
        known, weights = np.isfinite(self.cohort), self.counted * self.like
        total = weights @ np.where(known, self.cohort, 0) + _LIKE_PRIOR * mean
        count = np.maximum(self.counted @ known.astype(float), _FEWEST_FOR_STUDENT)
        widening = (1 + 1 / count) * (count - 1) / (count - 3)
        return total / (weights @ known + _LIKE_PRIOR), variance * widening


def cohort_moments(cohort: Array, counted: Array) -> tuple[Array, Array]:
    """The mean and variance of (..., K, E) evidence, over the faces that (..., N, K) counts."""
    known = np.isfinite(cohort)
    values = np.where(known, cohort, 0).astype(float)
    count, total, squares = np.split(counted @ np.concat([known, values, values**2], -1), 3, -1)
    count = np.where(count > 1, count, np.nan)
    return total / count, np.maximum(squares - total**2 / count, 0) / (count - 1)


class Term(NamedTuple):
    """How one evidence's impostors lie, given a cohort's mean and variance.

    They centre on `lean * mean + offset`, with the variance `trust * variance + floor`.
    """

    lean: float
    offset: float
    trust: float
    floor: float


def standardised(terms: dict[str, Term], evidence: Evidence) -> Array:
    """(..., N, E) evidence in standard deviations above the impostors."""
    lean, offset, trust, floor = np.array([terms[name] for name in evidence.names]).T
    mean, variance = evidence.moments()
    return (evidence.people - lean * mean - offset) / np.sqrt(trust * variance + floor)


@dataclass(frozen=True)
class Mix:
    """Positive weights that follow a photo's conditions.

    `logits` (E, C) turn those into the weights' logarithms. `covariance` (E, E) is the impostors'.
    """

    names: Sequence[str]
    logits: Array
    covariance: Array

    def weights(self, names: Sequence[str], conditions: Array) -> Array:
        """(..., len(names)), which give impostors a spread of one. Unknown names get none."""
        chosen = np.equal.outer(names, self.names).astype(float)
        weights = np.exp(conditions @ self.logits.T) * chosen.any(0)
        variance = np.vecdot(weights @ self.covariance, weights)[..., None]
        return weights @ chosen.T / np.sqrt(np.where(variance > 0, variance, np.nan))

    def to_dict(self) -> dict[str, Any]:
        logits = dict(zip(self.names, self.logits.round(4).tolist(), strict=True))
        return {"logits": logits, "covariance": _short(self.covariance)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Mix:
        logits = fields["logits"]
        return cls([*logits], np.array([*logits.values()]), np.array(fields["covariance"]))


@dataclass(frozen=True)
class Fusion:
    """`cosines` sums the embeddings' evidence to the `RESEMBLANCE`, where there is any. `terms`
    standardise that and the drawing's evidence, and `whole` sums those, the resemblance first.

    An absent model only drops its evidence. A clear photo shows who is a look-alike, so its
    impostors reach higher: scores are divided by `exp(conditions @ reach)`, so that one threshold
    suits every photo.
    """

    cosines: Mix | None
    terms: dict[str, Term]
    whole: Mix
    reach: Array

    def resemblance(self, evidence: Evidence, conditions: Array) -> Array:
        """(..., N), in standard deviations."""
        assert self.cosines
        weights = self.cosines.weights(evidence.names, conditions)
        rarity = _LIKE_PRIOR / (np.vecdot(evidence.counted, evidence.like) + _LIKE_PRIOR)
        alike = standardised(self.terms, evidence.summed(weights))[..., 0]
        return alike - _RARE_LOOKS * rarity

    def cascade(
        self,
        stages: Sequence[Callable[[], Evidence]],
        conditions: Callable[[], Array],
        *,
        enrolled: int,
        soundness: Array,
    ) -> tuple[Array, Array]:
        """Score by the stages in turn, until sure: any of cosines, and then the drawing.

        The first cannot tell the photo's `conditions`, so it takes the strictest view of them.
        `soundness` is each enrolment's. Returns the (..., N) scores, NaN where there
        was no evidence, and which pairs reached the drawing.
        """
        *cheap, drawing = stages
        surely = _SURELY + _SURER_FOR_EACH_FOLD * math.log(max(enrolled / 100, 1))
        scores, going = np.array(np.nan), np.array(True)
        for index, stage in enumerate(cheap):
            of_photo = conditions() if index else CLEAREST
            alike = self.resemblance(stage(), of_photo)
            reach = self._reach(of_photo) * caution(soundness, of_photo if index else None)
            scores = np.where(going, alike / reach, scores)
            if not (going := going & ~(scores >= surely)).any():
                return scores, going

        of_photo = conditions()
        reach = self._reach(of_photo) * caution(soundness, of_photo)
        weights = self.whole.weights(self.whole.names, of_photo)
        if cheap:
            shared = (weights @ self.whole.covariance[:, :1]).clip(0, 1)
            best = shared * alike + np.sqrt(1 - shared**2) * _BEST_DRAWING
            if not (going := going & ~(best < _WORTH_DRAWING * reach)).any():
                return scores, going
        parts = standardised(self.terms, drawing())
        parts = np.concat([alike[..., None], parts], -1) if cheap else parts
        found = np.matvec(parts, weights) / reach
        found = np.where(np.isnan(found), scores, np.fmax(found, scores - _MOST_OVERRULED))
        return np.where(going, found, scores), going

    def _reach(self, conditions: Array) -> Array:
        return np.exp(conditions @ self.reach[:, None])

    def to_dict(self) -> dict[str, Any]:
        return {
            "cosines": self.cosines and self.cosines.to_dict(),
            "terms": {name: _short(np.array(term)) for name, term in self.terms.items()},
            "whole": self.whole.to_dict(),
            "reach": self.reach.round(4).tolist(),
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Fusion:
        return cls(
            fields["cosines"] and Mix.from_dict(fields["cosines"]),
            {name: Term(*values) for name, values in fields["terms"].items()},
            Mix.from_dict(fields["whole"]),
            np.array(fields["reach"]),
        )


def _short(values: Array) -> list[Any]:
    return np.strings.mod("%.5g", values).astype(float).tolist()
