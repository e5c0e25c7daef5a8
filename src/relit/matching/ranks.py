"""How often the right person comes first."""

import numpy as np

from relit.arrays import Array


def rank_one(scores: Array, genuine: Array) -> float:
    """The share of (P, N) rows in which a genuine pair beats every other. NaN and ties lose."""
    ranked = np.nan_to_num(scores, nan=-np.inf)
    own, others = (np.where(pairs, ranked, -np.inf).max(1) for pairs in (genuine, ~genuine))
    return float(np.mean(own > others))
