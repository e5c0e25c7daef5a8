"""Pairs of a photo and the relief of its face."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.io.archive import open_arrays, write_arrays
from relit.io.colour import to_integers
from relit.shape.grid import resample


@dataclass(frozen=True)
class Examples:
    """`photos` (N, n, n, 4) uint8 from `frontal_photo`, and `reliefs` (S, n, n) float16 mm.

    `shapes` (N,) gives each photo's relief, and `people` (S,) numbers each relief's person.
    """

    photos: Array
    reliefs: Array
    shapes: Array
    people: Array

    @classmethod
    def of(cls, sittings: Iterable[tuple[int, Array, list[Array]]], size: int) -> Examples:
        """From each shape's person, relief and frontal photos, kept at `size` pixels a side."""
        photos, reliefs, shapes, people = [], [], [], []
        for index, (person, relief, frontals) in enumerate(sittings):
            photos += [to_integers(resample(each, size)) for each in frontals]
            shapes += [index] * len(frontals)
            reliefs.append(resample(relief, size).astype(np.float16))
            people.append(person)
        return cls(np.stack(photos), np.stack(reliefs), np.array(shapes), np.array(people))

    @classmethod
    def load(cls, path: Path) -> Examples:
        with open_arrays(path) as stored:
            return cls(**stored)

    def save(self, path: Path) -> None:
        write_arrays(path, vars(self))

    @property
    def person_count(self) -> int:
        return int(self.people.max()) + 1

    def split(self, held_out: int, seed: int) -> tuple[Examples, Examples]:
        """Those to learn from, and those of `held_out` other people, each numbered from zero."""
        is_held = np.random.default_rng(seed).permutation(self.person_count) < held_out
        return self._only(~is_held[self.people]), self._only(is_held[self.people])

    def _only(self, kept: Array) -> Examples:
        shown = kept[self.shapes]
        people = np.unique(self.people[kept], return_inverse=True)[1]
        shapes = (np.cumsum(kept) - 1)[self.shapes[shown]]
        return Examples(self.photos[shown], self.reliefs[kept], shapes, people)
