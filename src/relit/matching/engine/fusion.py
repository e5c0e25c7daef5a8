"""The default matcher: evidence weighed by the photo's quality, cheapest first.

Every stage gives a log likelihood ratio on one scale, so a stage that is sure either way ends the
comparison. `benchmarks/recognition.py` fits the stages and the thresholds of the whole.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from relit.arrays import Array
from relit.matching.engine import evidence
from relit.matching.engine.evidence import Figures
from relit.matching.engine.pair import Pair
from relit.networks.runtime import ASSETS

FUSION_FILE = ASSETS / "fusion.json"
# The upper bound lies above the threshold that `identify` needs among 100,000 people.
SURELY_NOT, SURELY = -3.5, 19.5
_FARTHEST_CONDITION = 3.0

STAGES: dict[str, tuple[Callable[[Pair], Figures], ...]] = {
    "plain": (evidence.photo_conditions, evidence.embedded),
    "restored": (evidence.restored_embedded,),
    "relit": (evidence.relit, evidence.posed),
    "no embedding": (evidence.photo_conditions, evidence.relit, evidence.posed),
    "shape": (evidence.photo_conditions, evidence.relit),
}
"""What each stage measures, besides what the stages before it did."""
CASCADE = ("plain", "restored", "relit")


@dataclass(frozen=True)
class Stage:
    """A sum of evidence, each part less what an impostor would get, times a positive weight.

    The impostor's level, the weights and the offset all depend on the conditions: `centres` and
    `gains` are (1 + Q, E) and `offsets` (1 + Q,), over a one and the standardised conditions.
    """

    evidence: list[str]
    conditions: list[str]
    usual: Array
    spread: Array
    centres: Array
    units: Array
    gains: Array
    offsets: Array

    def __call__(self, evidence: Array, conditions: Array) -> Array:
        """Score (..., E) evidence under (..., Q) conditions."""
        terms = condition_terms(conditions, self.usual, self.spread)
        above = (evidence - terms @ self.centres) / self.units
        return (np.logaddexp(terms @ self.gains, 0) * above).sum(-1) + terms @ self.offsets


def condition_terms(conditions: Array, usual: Array, spread: Array) -> Array:
    """A one, then the standardised conditions, held to the range that the fit has seen."""
    standard = np.clip((conditions - usual) / spread, -_FARTHEST_CONDITION, _FARTHEST_CONDITION)
    return np.concatenate([np.ones((*standard.shape[:-1], 1)), standard], -1)


def stages_for(pair: Pair) -> tuple[str, ...]:
    if not pair.person.textured:
        return ("shape",)
    return CASCADE if pair.probe.engine.embedders else ("no embedding",)


def fuse(pair: Pair) -> float:
    """The log of how much likelier the evidence is for one person than for two; NaN if none."""
    figures: Figures = {}
    for name in stages_for(pair):
        for measure in STAGES[name]:
            figures |= measure(pair)
        if not np.isfinite(list(figures.values())).all():
            return np.nan
        stage = _shipped()[name]
        parts = ([figures[key] for key in keys] for keys in (stage.evidence, stage.conditions))
        score = float(stage(*map(np.array, parts)))
        if not SURELY_NOT < score < SURELY:
            break
    return score


@cache
def _shipped() -> dict[str, Stage]:
    return {
        name: Stage(
            stored.pop("evidence"),
            stored.pop("conditions"),
            **{key: np.array(value) for key, value in stored.items()},
        )
        for name, stored in json.loads(FUSION_FILE.read_text()).items()
    }
