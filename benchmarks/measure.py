"""Measure a protocol's pairs once, for every matcher and every fit of the fusion to share.

Galleries and measurements are kept in `results/`, so a stopped run goes on. Delete that folder
after changing the engine.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
from protocols import RESULTS, Protocol

from relit import Gallery
from relit.arrays import Array
from relit.errors import NotAcquiredError
from relit.io.lists import ProbeRow, read_probe_list
from relit.io.photo import read_photo
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import Person, probe_signature, signature_kind
from relit.matching.engine.probe import acquire
from relit.matching.matchers import matcher_named
from relit.workflows.enrolling import enroll_list
from relit.workflows.parallel import Workers

Measure = Callable[[Pair], dict[str, float]]
Table = dict[str, Array]
"""(probes, people) figures by name; NaN where a pair was not acquired or not measured."""


@dataclass(frozen=True)
class Matchers:
    """A measure that scores with each of several matchers."""

    names: tuple[str, ...]

    def __call__(self, pair: Pair) -> dict[str, float]:
        return {name: matcher_named(name)(pair) for name in self.names}


@dataclass(frozen=True, eq=False)
class Trial:
    """A protocol with its gallery enrolled, and its probes in a seeded order."""

    protocol: Protocol
    data: Path
    workers: Workers
    most_probes: int | None = None

    @cached_property
    def gallery(self) -> Path:
        path = RESULTS / self.protocol.enrolment.replace("/", ".").replace(".csv", ".db")
        if not path.exists():
            RESULTS.mkdir(exist_ok=True)
            with Gallery(path.with_suffix(".part")) as gallery:
                listed = self.data / self.protocol.enrolment
                done = enroll_list(gallery, listed, replace=True, workers=self.workers)
            print(f"{self.protocol.enrolment}: {len(done.entries)} enrolled", *done.problems)
            path.with_suffix(".part").rename(path)
        return path

    @cached_property
    def subjects(self) -> list[str]:
        return list(people_of(self.gallery))

    @cached_property
    def probes(self) -> list[ProbeRow]:
        rows = read_probe_list(self.data / self.protocol.probes)
        order = np.random.default_rng(0).permutation(len(rows))
        return [rows[index] for index in order[: self.most_probes]]

    @cached_property
    def genuine(self) -> Array:
        return np.equal.outer([row.subject for row in self.probes], self.subjects)

    def first(self, count: int) -> Array:
        """The pairs of the first probes: a seeded sample."""
        return np.arange(len(self.probes))[:, None] + 0 * self.genuine < count

    def measure(
        self,
        label: str,
        measures: Sequence[Measure],
        wanted: Array,
        photos: Sequence[Path | Array] | None = None,
    ) -> Table:
        """Measure the `wanted` pairs that no earlier run under this label has."""
        photos = photos or [row.path for row in self.probes]
        file = RESULTS / f"{self.protocol.slug}.{label}.{len(wanted)}.npz"
        table: Table = defaultdict(lambda: np.full(wanted.shape, np.nan, np.float32))
        table.update(dict(np.load(file)) if file.exists() else {})
        left = wanted & (table["done"] != 1)
        rows = np.flatnonzero(left.any(1))
        tasks = [(self.gallery, measures, photos[row], left[row]) for row in rows]
        for count, found in enumerate(self.workers.map(_measure_probe, tasks), 1):
            row = rows[count - 1]
            for column, figures in found.items():
                for name, value in figures.items():
                    table[name][row, column] = value
            table["done"][row, left[row]] = 1
            if count % 100 == 0 or count == len(rows):
                np.savez(file, **table)
                print(f"{self.protocol.name}, {label}: {count} of {len(rows)}", flush=True)
        return {k: np.where(wanted, values, np.nan) for k, values in table.items() if k != "done"}


def nearness(pair: Pair) -> dict[str, float]:
    """What `identify` shortlists by."""
    signature = probe_signature(pair.probe, signature_kind(pair.person))
    return {"nearness": float(signature @ pair.person.signature)}


def disturbed(path: Path, seed: int) -> Array:
    """A photo shifted by up to a tenth, turned by 12 degrees, scaled by a quarter, and padded."""
    random, pixels = np.random.default_rng(seed), read_photo(path).pixels
    size = np.array(pixels.shape[1::-1])
    zoom = 1.25 ** random.uniform(-1, 1)
    padded = (size * zoom * random.uniform(1.1, 1.8, 2)).astype(int)
    move = cv2.getRotationMatrix2D(tuple(size / 2), random.uniform(-12, 12), zoom)
    move[:, 2] += (padded - size) / 2 + random.uniform(-0.1, 0.1, 2) * size
    return cv2.warpAffine(pixels, move, tuple(padded))


@cache
def people_of(path: Path) -> dict[str, Person]:
    with Gallery(path) as gallery:
        return {entry.subject: gallery.person(entry.subject) for entry in gallery.list()}


def _measure_probe(
    task: tuple[Path, Sequence[Measure], Path | Array, Array],
) -> dict[int, dict[str, float]]:
    gallery, measures, photo, wanted = task
    people = list(people_of(gallery).values())
    try:
        probe = acquire(photo)
    except NotAcquiredError:
        return {}
    found: dict[int, dict[str, float]] = {}
    for column in np.flatnonzero(wanted).tolist():
        pair, found[column] = Pair(probe, people[column]), {}
        for measure in measures:
            found[column] |= measure(pair)
    return found
