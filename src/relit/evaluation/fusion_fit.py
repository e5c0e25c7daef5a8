"""Fit a `Fusion` to the evidence of pairs whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit

from relit.arrays import Array
from relit.evaluation.evidence_table import EvidenceTable
from relit.matching.engine.evidence import Drawing, stages_for
from relit.matching.engine.fusion import Fusion, Fusions, Term
from relit.matching.engine.probe import SITUATIONS

# The loss is the share of genuine pairs below a soft threshold, in standard deviations.
_THRESHOLD, _SOFTNESS = 3.8, 0.6
_FEWEST_GENUINE = 30
_REACH_RATE, _USUAL_REACH = 3e-3, 2.85
"""Scores are scaled so that this share of impostors reach this score, on any photo. A rarer share
would rest on a few pairs of people."""
_LEAST_REACH, _PINBALL_SOFTNESS = 1.5, 0.05
_LEAST_TRUST = 0.25
"""A cohort's spread always counts, so evidence that varies more than in the fit stays in bounds."""
_RIDGE = 0.05
"""Spreads the weight over evidence that is alike, so that any of it can stand in for the rest."""


@dataclass(frozen=True)
class Sample:
    """(M, E) evidence of M pairs under one set of conditions, with its cohorts' moments.

    `situations` holds each pair's place in `SITUATIONS`, and `share` is the sample's say in a fit.
    """

    evidence: Array
    mean: Array
    variance: Array
    genuine: Array
    situations: Array
    share: float = 1.0

    @classmethod
    def of(cls, table: EvidenceTable, own: int, allowed: Array | bool = True) -> Sample:
        """The `allowed` pairs that were drawn whatever their scores, so that none is favoured."""
        stages = stages_for(table.gallery.engine.embedders, textured=table.textured)
        parts = zip(*(table.parts(stage, own) for stage in stages), strict=True)
        evidence, mean, variance = (np.concatenate(each, -1) for each in parts)
        chosen = table.genuine | (np.arange(len(table.ids)) <= Drawing.most_others)
        chosen &= allowed & np.isfinite(evidence + mean + variance).all(-1)
        situations = np.broadcast_to(table.situations[:, None], chosen.shape)
        return cls(evidence, mean, variance, table.genuine, situations)._where(chosen)

    def within(self, situation: int) -> Sample:
        chosen = self.situations == situation
        return replace(self._where(chosen), share=chosen.sum() / max(len(chosen), 1))

    def _where(self, chosen: Array) -> Sample:
        parts = "evidence", "mean", "variance", "genuine", "situations"
        return replace(self, **{part: getattr(self, part)[chosen] for part in parts})


def fit_fusions(names: Sequence[str], samples: Sequence[Sample]) -> Fusions:
    """A situation that the samples hardly show gets the fit to all of them."""
    fusions = {}
    for index, situation in enumerate(SITUATIONS):
        parts = [each.within(index) for each in samples]
        enough = sum(each.genuine.sum() for each in parts) >= _FEWEST_GENUINE
        fusions[situation] = fit_fusion(names, parts if enough else samples)
    return fusions


def fit_fusion(names: Sequence[str], samples: Sequence[Sample]) -> Fusion:
    """Each sample counts by its share, however many pairs it has."""
    samples = [each for each in samples if each.genuine.any() and (~each.genuine).sum() > 9]
    evidence, mean, variance = (
        np.concatenate([getattr(each, part)[~each.genuine] for each in samples])
        for part in ("evidence", "mean", "variance")
    )
    shares = np.concatenate([np.full(n := (~x.genuine).sum(), x.share / n) for x in samples])
    shares /= shares.sum()
    levels = [
        _level(*columns, shares) for columns in zip(evidence.T, mean.T, variance.T, strict=True)
    ]
    unweighted = Fusion(dict(zip(names, levels, strict=True)), np.eye(len(names)))
    impostors = unweighted.standardised(names, evidence, mean, variance)
    correlations = _no_constants((impostors.T * shares) @ impostors)
    standard = [unweighted.standardised(names, x.evidence, x.mean, x.variance) for x in samples]
    weights = _weights(
        [each[x.genuine] for each, x in zip(standard, samples, strict=True)],
        [each[~x.genuine] for each, x in zip(standard, samples, strict=True)],
        [each.share for each in samples],
    )
    terms = (level._replace(weight=w) for level, w in zip(levels, weights.tolist(), strict=True))
    return Fusion(dict(zip(names, terms, strict=True)), correlations)


def _level(evidence: Array, mean: Array, variance: Array, shares: Array) -> Term:
    """Where impostors lie and how widely, by least squares on what their cohorts show."""
    root, ones = np.sqrt(shares), np.ones(len(shares))
    (lean, offset), *_ = np.linalg.lstsq(np.c_[mean, ones] * root[:, None], evidence * root)
    squares = (evidence - lean * mean - offset) ** 2
    # A wide spread is known less exactly, so it gets less say.
    root = root / (variance + shares @ variance + 1e-12)
    (trust, floor), _ = nnls(np.c_[variance, ones] * root[:, None], squares * root)
    return Term(1, lean, offset, max(trust, _LEAST_TRUST), max(floor, 0.1 * shares @ squares, 1e-8))


def _no_constants(covariance: Array) -> Array:
    """Evidence that never varied, as colour in grey photos, must not seem free of noise."""
    return covariance + np.diag(covariance.diagonal() < 0.1)


def _weights(
    genuine: Sequence[Array], impostors: Sequence[Array], shares: Sequence[float]
) -> Array:
    """Positive weights, by which each sample's genuine pairs best stand out from its impostors."""
    moments = [(each.mean(0), _no_constants(np.atleast_2d(np.cov(each.T)))) for each in impostors]

    says = np.divide(shares, sum(shares))

    def loss(weights: Array) -> tuple[float, Array]:
        crowding = _RIDGE * (weights @ weights) / weights.sum() ** 2
        total, slope = crowding, 2 * crowding * (weights / (weights @ weights) - 1 / weights.sum())
        for pairs, (mean, covariance), say in zip(genuine, moments, says, strict=True):
            spread = np.sqrt(weights @ covariance @ weights + 1e-12)
            scores = (pairs - mean) @ weights / spread
            missed = expit((_THRESHOLD - scores) / _SOFTNESS)
            pulls = say * missed * (1 - missed) / (_SOFTNESS * len(pairs) * spread)
            total += say * missed.mean()
            slope -= pulls @ (pairs - mean) - (pulls @ scores) * (covariance @ weights) / spread
        return 100 * total, 100 * slope

    count = genuine[0].shape[1]
    found = minimize(
        loss, np.ones(count), jac=True, method="L-BFGS-B", bounds=[(0.02, None)] * count
    ).x
    return found / found.max()


def with_reach(fusions: Fusions, scores: Array, conditions: Array, situations: Array) -> Fusions:
    """Fit how high impostors reach, to their (M,) `scores` by fusions that have no reach yet.

    This is a regression of a high quantile on the (M, 3) `conditions`, with a level for each
    situation.
    """
    count, rare = len(SITUATIONS), scores > _LEAST_REACH
    design = np.c_[situations[:, None] == np.arange(count), conditions[:, 1:]]
    rare_scores, rare_design, pull = scores[rare], design[rare], _REACH_RATE * design.sum(0)

    def pinball(factors: Array) -> tuple[float, Array]:
        excess = (rare_scores - rare_design @ factors) / _PINBALL_SOFTNESS
        loss = _PINBALL_SOFTNESS * np.logaddexp(0, excess).sum() + pull @ factors
        return loss, pull - expit(excess) @ rare_design

    start = [_USUAL_REACH] * count + [0, 0]
    bounds = [(_LEAST_REACH, None)] * count + [(0, None)] * 2
    found = minimize(pinball, start, jac=True, method="L-BFGS-B", bounds=bounds).x / _USUAL_REACH
    return {
        name: replace(fusions[name], reach=tuple(found[[index, -2, -1]].tolist()))
        for index, name in enumerate(SITUATIONS)
    }
