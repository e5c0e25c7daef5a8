"""Fit a `Fusion` to the evidence of pairs whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit, softmax

from relit.arrays import Array
from relit.matching.engine.conditions import CONDITIONS
from relit.matching.engine.fusion import RESEMBLANCE, Evidence, Fusion, Mix, Term, standardised

# The loss is the number of genuine pairs below a soft threshold, in standard deviations.
_THRESHOLD, _SOFTNESS = 3.5, 0.6
_MARGIN_WORTH = 0.01
"""In misses for each standard deviation, so that easy photos too tell what evidence is useless."""
_BASE_RIDGE, _SLOPE_RIDGE = 0.1, 0.3
"""In misses for each squared logit. They spread the weight over evidence that is alike."""
_POOLED_IMPOSTORS = 60
"""A photo's own impostors are joined by this many that are usual for its sample."""
_REACH_RATE, _USUAL_REACH = 1.5e-3, 3.2
"""Scores are scaled so that this share of impostors reach this score, on any photo. A rarer share
would rest on a few pairs of people."""
_LEAST_REACH, _PINBALL_SOFTNESS, _REACH_RIDGE = 1.5, 0.05, 5.0
_MARGINS = {"any": 0.06, "damaged": -0.04, "doubtful": -0.04, "blurred": -0.05, "pooled": 0.03}
"""Added to the reach. A look-alike passes in every good photo, so few pairs of people rule how high
those reach, and it is known less surely. Their true photos can spare the margin."""
_LEAST_TRUST = 0.25
"""A cohort's spread always counts, so evidence that varies more than in the fit stays in bounds."""


@dataclass(frozen=True, eq=False)
class Sample:
    """P photos of one kind against N people, with their (P, C) `conditions`.

    (P, N) `genuine` pairs show one person. The `fair` ones were drawn whatever their scores.
    """

    cosines: Evidence | None
    drawings: Evidence
    conditions: Array
    genuine: Array
    fair: Array

    @cached_property
    def deviations(self) -> Array:
        """(P, N, E): the cosines less their cohort's."""
        assert self.cosines
        return (self.cosines.people - self.cosines.moments()[0]).astype(np.float32)


def fit_fusion(samples: Sequence[tuple[Sample, Array]], start: Fusion | None = None) -> Fusion:
    """Each sample comes with the (P, N) pairs that may take part, and counts alike.

    Where the samples say little, the weights stay near those of any `start`, whose reach is kept.
    """
    samples = [(x, pairs) for x, pairs in samples if (pairs & x.genuine).any()]
    first, terms, cosines = samples[0][0], dict[str, Term](), None
    fair = [(x, pairs & x.fair) for x, pairs in samples]
    standard: list[list[Array]] = []
    if first.cosines:
        names, deviations = first.cosines.names, [x.deviations for x, _ in samples]
        cosines = _mix(names, deviations, samples, start.cosines if start else None)
        summed = [
            x.cosines.summed(cosines.weights(names, x.conditions)) for x, _ in samples if x.cosines
        ]
        terms |= _terms(summed, samples)
        standard.append([standardised(terms, each) for each in summed])
    terms |= _terms([x.drawings for x, _ in samples], fair)
    standard.append([standardised(terms, x.drawings) for x, _ in samples])
    names = [*[RESEMBLANCE] * bool(cosines), *first.drawings.names]
    parts = [np.concat(each, -1) for each in zip(*standard, strict=True)]
    whole = _mix(names, parts, fair, start.whole if start else None)
    return Fusion(cosines, terms, whole, start.reach if start else np.zeros(len(CONDITIONS)))


def _terms(
    evidence: Sequence[Evidence], samples: Sequence[tuple[Sample, Array]]
) -> dict[str, Term]:
    rows, shares = [], []
    for each, (sample, pairs) in zip(evidence, samples, strict=True):
        found = np.stack([each.people, *each.moments()], -1)[pairs & ~sample.genuine]
        rows.append(found := found[np.isfinite(found).all((1, 2))])
        shares.append(np.ones(len(found)) / (len(found) * len(samples) or 1))
    columns = np.concat(rows).transpose(1, 2, 0)
    levels = (_level(*each, shares=np.concat(shares)) for each in columns)
    return dict(zip(evidence[0].names, levels, strict=True))


def _level(evidence: Array, mean: Array, variance: Array, *, shares: Array) -> Term:
    """Where impostors lie and how widely, by least squares on what their cohorts show."""
    root, ones = np.sqrt(shares), np.ones(len(shares))
    (lean, offset), *_ = np.linalg.lstsq(np.c_[mean, ones] * root[:, None], evidence * root)
    squares = (evidence - lean * mean - offset) ** 2
    # A wide spread is known less exactly, so it gets less say.
    root = root / (variance + shares @ variance + 1e-12)
    (trust, floor), _ = nnls(np.c_[variance, ones] * root[:, None], squares * root)
    return Term(lean, offset, max(trust, _LEAST_TRUST), max(floor, 0.1 * shares @ squares, 1e-8))


def _mix(
    names: Sequence[str],
    evidence: Sequence[Array],
    samples: Sequence[tuple[Sample, Array]],
    start: Mix | None,
) -> Mix:
    """The weights by which each genuine pair best stands out from its own photo's impostors.

    `evidence` is (P, N, E) for each sample.
    """
    gaps, scatters, pooled, conditions, says = [], [], [], [], []
    for values, (sample, pairs) in zip(evidence, samples, strict=True):
        known = pairs & np.isfinite(values).all(-1)
        others, (rows, own) = known & ~sample.genuine, (known & sample.genuine).nonzero()
        if not (others.any() and len(rows)):
            continue
        centred = values - values[others].mean(0)
        impostors = np.where(others[..., None], centred, 0)
        scatter, counts = impostors.mT @ impostors, others.sum(1)[:, None, None]
        pooled.append(scatter.sum(0) / counts.sum())
        scatter = (scatter + _POOLED_IMPOSTORS * pooled[-1]) / (counts + _POOLED_IMPOSTORS)
        gaps.append(centred[rows, own])
        scatters.append(scatter[rows])
        conditions.append(sample.conditions[rows])
        says.append(np.full(len(rows), 1 / len(rows)))
    covariance = np.mean(pooled, 0, dtype=float)
    # Evidence that never varied, as colour in grey photos, must not seem free of noise.
    usual = np.median(covariance.diagonal())
    padding = [np.diag(usual * (each.diagonal() < 0.1 * usual)) for each in (*pooled, covariance)]
    scatters = [each + more for each, more in zip(scatters, padding, strict=False)]
    known_logits = dict(zip(start.names, start.logits, strict=True)) if start else {}
    middle = np.median(start.logits, 0) if start else np.zeros(len(CONDITIONS))
    resting = np.array([known_logits.get(name, middle) for name in names])
    logits = _logits(*map(np.concat, (gaps, scatters, conditions, says)), resting=resting)
    return Mix(names, logits, covariance + padding[-1])


def _logits(
    gaps: Array, scatters: Array, conditions: Array, says: Array, *, resting: Array
) -> Array:
    """(E, C), from M genuine pairs' (M, E) `gaps` above impostors of the (M, E, E) `scatters`."""
    says = says * len(says) / says.sum()
    ridge = np.array([_BASE_RIDGE, *[_SLOPE_RIDGE] * (len(CONDITIONS) - 1)])

    def loss(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(resting.shape)
        weights = softmax(conditions @ (resting + change).T, 1)
        shared = np.matvec(scatters, weights)
        spreads = np.sqrt(np.vecdot(weights, shared))[:, None]
        scores = np.vecdot(weights, gaps)[:, None] / spreads
        missed = expit((_THRESHOLD - scores) / _SOFTNESS)
        pulls = says[:, None] * (missed * (1 - missed) / _SOFTNESS + _MARGIN_WORTH) / spreads
        slope = (pulls * weights * (scores * shared / spreads - gaps)).T @ conditions
        total = says @ (missed - _MARGIN_WORTH * scores)[:, 0] + (ridge * change**2).sum()
        return total, (slope + 2 * ridge * change).ravel()

    found = minimize(loss, np.zeros(resting.size), jac=True, method="L-BFGS-B", tol=1e-6)
    return resting + found.x.reshape(resting.shape)


def with_reach(fusion: Fusion, scores: Array, conditions: Array) -> Fusion:
    """Fit how high impostors reach, to their (M,) `scores` by a fusion that has no reach yet.

    This is a regression of a high quantile on the (M, C) `conditions`.
    """
    rare, ridge = scores > _LEAST_REACH, _REACH_RIDGE * (np.arange(len(CONDITIONS)) > 0)
    logs, design = np.log(scores[rare] / _USUAL_REACH), conditions[rare]
    pull, softness = _REACH_RATE * conditions.sum(0), _PINBALL_SOFTNESS / _USUAL_REACH

    def pinball(reach: Array) -> tuple[float, Array]:
        excess = (logs - design @ reach) / softness
        loss = softness * np.logaddexp(0, excess).sum() + pull @ reach + ridge @ reach**2
        return loss, pull - expit(excess) @ design + 2 * ridge * reach

    found = minimize(pinball, np.zeros(len(CONDITIONS)), jac=True, method="L-BFGS-B")
    return replace(fusion, reach=found.x + [_MARGINS.get(name, 0) for name in CONDITIONS])
