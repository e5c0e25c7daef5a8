"""Fit the fusion on some people and score the others, and fit it on everyone to ship."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from measure import Table, Trial

from relit.arrays import Array
from relit.evaluation.fusion_fit import fit_stage
from relit.matching.engine.fusion import SURELY, SURELY_NOT, Stage

FOLDS = 3
EVERYONE = FOLDS
"""The number of the fit that leaves nobody out."""
Tables = Mapping[Trial, Table]


@dataclass(frozen=True)
class Fit:
    """A stage fitted without each fold, then on everyone, and each trial's (4, P, N) scores."""

    stages: list[Stage]
    scores: dict[Trial, Array]


def folds_of(trial: Trial) -> tuple[Array, Array]:
    """The fold of each probe's person, (P, 1), and of each enrolled person, (N,)."""
    enrolled = np.arange(len(trial.subjects)) % FOLDS
    return enrolled[trial.genuine.argmax(1)][:, None], enrolled


def fitted_pairs(trial: Trial, fold: int) -> Array:
    probes, enrolled = folds_of(trial)
    return (probes != fold) & (enrolled != fold)


def held_out(trial: Trial, scores: Array) -> Array:
    """(P, N): each probe's scores by the fit that never saw its person."""
    return scores[folds_of(trial)[0][:, 0], np.arange(scores.shape[1])]


def fit_folds(tables: Tables, allowed: Callable[[Trial], Array] | None = None) -> Fit:
    """Fit on the measured pairs. Each protocol counts alike, however many pairs it has."""
    stages = []
    for fold in range(FOLDS + 1):
        parts = []
        for trial, table in tables.items():
            pool = fitted_pairs(trial, fold) & (allowed(trial) if allowed else True)
            used = pool & np.isfinite(sum(table.values()))
            same = trial.genuine
            weights = np.where(same, 1 / (pool & same).sum(), 1 / (pool & ~same).sum())
            parts.append(({k: v[used] for k, v in table.items()}, same[used], weights[used]))
        figures, genuine, weights = zip(*parts, strict=True)
        joined = {name: np.concatenate([each[name] for each in figures]) for name in figures[0]}
        stages.append(
            fit_stage(joined, np.concatenate(genuine), np.concatenate(weights) / len(tables))
        )
    return Fit(stages, {t: np.stack([_score(s, tables[t]) for s in stages]) for t in tables})


def undecided(scores: Array) -> Array:
    return (scores > SURELY_NOT) & (scores < SURELY)


def cascade(fits: Sequence[Fit], trial: Trial) -> Array:
    """(4, P, N) scores, each from the first stage that is sure."""
    scores = fits[-1].scores[trial]
    for fit in reversed(fits[:-1]):
        scores = np.where(undecided(fit.scores[trial]), scores, fit.scores[trial])
    return scores


def _score(stage: Stage, table: Table) -> Array:
    parts = (np.stack([table[key] for key in k], -1) for k in (stage.evidence, stage.conditions))
    with np.errstate(invalid="ignore"):
        return stage(*parts)
