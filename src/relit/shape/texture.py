"""One texture from several photos, with their marks aligned and their backdrops left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from relit.arrays import Array
from relit.shape.backdrop import backdrop
from relit.shape.lift import merge
from relit.shape.sight import Sight
from relit.shape.stereo import Marks, Slips

_REACHES_TEXELS = (7, 3)


def texture_from(sights: Sequence[Sight]) -> tuple[Array, Array]:
    """A texture and its visibility. Each photo is slid onto those before it."""
    first, *others = map(_without_backdrop, sights)
    layers = [first.lifted()]
    marks: list[Marks] = []
    for sight in others:
        marks.append(Marks.of(layers[-1]))
        earlier, lifted = reduce(Marks.joined, marks), sight.lifted()
        slips = np.zeros(2, np.float32)
        for reach in _REACHES_TEXELS:
            slips = slips + Slips.between(earlier, Marks.of(lifted), reach).everywhere()
            lifted = sight.lifted(slips)
        layers.append(lifted)
    return merge(layers)


def _without_backdrop(sight: Sight) -> Sight:
    usable = sight.image[..., 3] * ~backdrop(sight)
    return replace(sight, image=np.dstack([sight.image[..., :3], usable]))
