"""What whole groups of strangers share, and so is no sign of who someone is: skin and glasses."""

from weakref import WeakKeyDictionary

import cv2
import numpy as np
from cachetools import cached

from relit.arrays import Array
from relit.matching.engine.person import Person

# Places in a texture of a quarter of the size, since a cohort's whole ones are slow to decode.
_CHEEKS, _BRIDGE = np.s_[30:40, 14:50], np.s_[14:26, 30:34]
_LIKE_SKIN = 0.08
"""Skins that differ by this much, from 0 to 1 in grey, are one unit apart."""
_UNITS_BY_BRIDGE = (0.05, 0.1), (0, 2.5)
"""A frame crosses the bridge of the nose, where a bare face is smooth."""
_BLACK = 12.0


@cached(WeakKeyDictionary(), key=lambda person: person)
def looks_of(person: Person) -> Array:
    """The skin's grey and whether they wear glasses. Bare shapes are all alike in both."""
    if not person.textured:
        return np.zeros(2)
    grey = np.asarray(cv2.imdecode(person.packed["texture"], cv2.IMREAD_REDUCED_GRAYSCALE_4))
    edges = np.abs(np.diff(np.log(grey[_BRIDGE] + _BLACK), 2, axis=0)).mean()
    skin = np.median(grey[_CHEEKS]) / 255
    return np.array([skin / _LIKE_SKIN, np.interp(edges, *_UNITS_BY_BRIDGE)])


def like_looks(looks: Array, cohorts: Array) -> Array:
    """(N, K): how like each of a cohort's K looks is to each of N `looks`, from 0 to 1."""
    return np.exp(-0.5 * ((looks[:, None] - cohorts) ** 2).sum(-1))
