"""Fit the stages of `relit.matching.engine.fusion` to pairs whose truth is known."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from relit.arrays import Array
from relit.io.files import write_file
from relit.matching.engine.fusion import FUSION_FILE, Stage, condition_terms

_EVIDENCE = ("cosine", "correlation", "residual", "gs", "smoothness", "evenness", "colour")
# Genuine pairs count for little in the loss, which makes it care about the impostors' far tail.
_PRIOR = 0.05
_RIDGE = 0.7
# Some genuine pairs are mislabelled, or their face was misplaced; they must not steer the fit.
_HOPELESS = 0.003


def is_evidence(name: str) -> bool:
    """Figures of the mean face, like all the others, only describe the conditions."""
    return name.endswith(_EVIDENCE) and not name.startswith("mean ")


def fit_stage(figures: Mapping[str, Array], genuine: Array, weights: Array) -> Stage:
    """Logistic regression on (N,) figures by name. Each class's `weights` add up to at most one.

    Pairs may be left out by their figures, as a cascade does, or at random within a class.
    """
    evidence = [name for name in figures if is_evidence(name)]
    conditions = [name for name in figures if not is_evidence(name)]
    found, seen = (np.column_stack([figures[name] for name in n]) for n in (evidence, conditions))
    usual, spread = seen.mean(0), seen.std(0) + 0.02
    terms = condition_terms(seen, usual, spread)
    others = terms[~genuine]
    damped = others.T @ others + 1e-3 * len(others) * np.diag(np.arange(terms.shape[1]) > 0)
    centres = np.linalg.solve(damped, others.T @ found[~genuine])
    above = found - terms @ centres
    units = above[~genuine].std(0) + 1e-3
    above /= units
    weights = weights * np.where(genuine, _PRIOR, 1 - _PRIOR)
    sign, shape = np.where(genuine, 1.0, -1.0), (terms.shape[1], len(evidence) + 1)
    ridge = np.full(shape, stiffness := _RIDGE / genuine.sum())
    ridge[0], ridge[1:, -1] = 1e-6, stiffness / 10

    def loss(flat: Array) -> tuple[float, Array]:
        values = flat.reshape(shape)
        mixed = terms @ values
        scores = (np.logaddexp(mixed[:, :-1], 0) * above).sum(1) + mixed[:, -1]
        margins = sign * (scores + np.log(_PRIOR / (1 - _PRIOR)))
        slopes = np.column_stack([expit(mixed[:, :-1]) * above, np.ones(len(above))])
        right = expit(margins)
        likelihood = right + _HOPELESS * genuine + 1e-300
        pulls = weights * sign * right * (1 - right) / likelihood
        gradient = -terms.T @ (slopes * pulls[:, None])
        total = -weights @ np.log(likelihood) + (ridge * values**2).sum() / 2
        return 100 * float(total), 100 * (gradient + ridge * values).ravel()

    start = np.zeros(shape)
    start[0] = -1
    fitted = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 80})
    values = fitted.x.reshape(shape)
    return Stage(evidence, conditions, usual, spread, centres, units, values[:, :-1], values[:, -1])


def write_stages(stages: Mapping[str, Stage], path: Path = FUSION_FILE) -> None:
    def rounded(values: Array) -> list[float]:
        return np.round(values, 5).tolist()

    lines = [
        f"{json.dumps(name)}: {json.dumps(asdict(stage), default=rounded)}"
        for name, stage in stages.items()
    ]
    write_file(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())
