"""The evidence of many pairs, measured once, to fit fusions to and to try them on."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.evaluation.fusion_fit import Sample
from relit.gallery.gallery import Gallery
from relit.matching.engine.cohort import Cohort
from relit.matching.engine.conditions import READINGS, conditions
from relit.matching.engine.evidence import (
    Drawing,
    Lineup,
    Stage,
    clarities,
    readings,
    soundnesses,
    stages_for,
)
from relit.matching.engine.fusion import Evidence, Fusion
from relit.matching.engine.looks import like_looks, looks_of
from relit.matching.engine.person import Person
from relit.networks.embedding import Embedder
from relit.workflows.comparing import Shown, cards_of, probe_of
from relit.workflows.parallel import Workers
from relit.workflows.progress import tracked

_PROBES_A_TASK = 16
_Measured = tuple[Array, Array | float, Array | float]
"""A probe's values, readings and clarities."""


@dataclass(frozen=True, eq=False)
class EvidenceTable:
    """P probes against N enrolled people of one kind, in the order of their enrolment.

    Attributes:
        genuine: (P, N), whether a probe shows a person.
        values: (P, N + S, E) evidence by `names`, NaN where there is none. The last S columns are
            the synthetic cohort's.
        drawn: (P, N + S), whether a pair's drawing has been tried, which takes most of the time.
        readings: (P, R), each probe's `READINGS`.
        clarities: (P, M), each probe's by each of the engine's embeddings.
        looks: (N + S, 2), each person's `looks_of`.
        soundnesses: (N, M), each enrolled person's by each embedding.
    """

    gallery: Gallery
    ids: Array
    probes: Sequence[Shown]
    genuine: Array
    textured: bool
    names: list[str]
    values: Array
    drawn: Array
    readings: Array
    clarities: Array
    looks: Array
    soundnesses: Array

    @classmethod
    def blank(
        cls, gallery: Gallery, ids: Array, probes: Sequence[Shown], genuine: Array, textured: bool
    ) -> EvidenceTable:
        stages = stages_for(gallery.engine.embedders, textured=textured)
        names = [name for stage in stages[-2:] for name in stage.names]
        people = _people(gallery, ids, textured)
        looks = np.array([looks_of(each) for each in people])
        sound = np.array(
            [soundnesses(each, gallery.engine.embedders) for each in people[: len(ids)]]
        )
        shape = len(probes), len(looks)
        values = np.full((*shape, len(names)), np.nan, np.float32)
        drawn, read = np.zeros(shape, bool), np.zeros((len(probes), len(READINGS)))
        clear = np.full((len(probes), len(gallery.engine.embedders)), np.nan)
        measured = values, drawn, read, clear
        return cls(gallery, ids, probes, genuine, textured, names, *measured, looks, sound)

    def basic_pairs(self) -> Array:
        """The drawings that a fit needs: of the genuine pairs, and of both cohorts."""
        wanted, people = np.zeros_like(self.drawn), len(self.ids)
        wanted[:, :people] = self.genuine
        for cohort in (np.arange(people), np.arange(people, wanted.shape[1])):
            wanted[:, cohort[: Drawing.most_others + 1]] = True
        return wanted

    def measure(self, wanted: Array, workers: Workers, label: str) -> None:
        """Draw the (P, N or more) `wanted` pairs. A probe's first turn gives all its cosines."""
        left = np.zeros_like(self.drawn)
        left[:, : wanted.shape[1]] = wanted
        left &= ~self.drawn
        rows = np.flatnonzero(left.any(1)).tolist()
        jobs = [(self.probes[row], left[row], not self.drawn[row].any()) for row in rows]
        tasks = [jobs[at : at + _PROBES_A_TASK] for at in range(0, len(jobs), _PROBES_A_TASK)]
        measure = _Measure(self.ids, self.textured, len(self.names))
        with closing(workers.map_gallery(measure, self.gallery, tasks)) as results:
            each = (result for task in results for result in task)
            for row, (values, read, clear) in zip(
                rows, tracked(each, label, total=len(rows)), strict=True
            ):
                self.values[row] = np.where(np.isnan(values), self.values[row], values)
                self.drawn[row] |= left[row]
                self.readings[row] = read
                self.clarities[row] = np.fmax(self.clarities[row], clear)

    def evidence(self, stage: Stage, own: int, rows: Array | slice = np.s_[:]) -> Evidence:
        """The cohort is the first `own` people, or with none the synthetic one.

        It leaves out the probe's owner, so that an impostor is a stranger to the gallery, which is
        the worst case.
        """
        people = len(self.ids)
        values = self.values[rows][..., [self.names.index(name) for name in stage.names]]
        members = np.arange(min(own, people)) if own else np.arange(people, values.shape[1])
        members = members[: stage.most_others + 1]
        is_owner = np.pad(self.genuine[rows], [(0, 0), (0, values.shape[1] - people)])[:, members]
        counted = (members != np.arange(people)[:, None]) & ~is_owner[:, None]
        like = like_looks(self.looks[:people], self.looks[members])
        return Evidence(stage.names, values[:, :people], values[:, members], counted, like)

    def conditions(self, embedders: Sequence[Embedder]) -> Array:
        """(P, C), as an engine with only these embeddings would find them."""
        return conditions(self.readings, self.clarities[:, self._among(embedders)])

    def sample(self, embedders: Sequence[Embedder], own: int) -> Sample:
        *cheap, drawing = stages_for(tuple(embedders), textured=self.textured)
        cosines = self.evidence(cheap[-1], own) if cheap else None
        fair = self.basic_pairs()[:, : len(self.ids)]
        drawings = self.evidence(drawing, own)
        return Sample(cosines, drawings, self.conditions(embedders), self.genuine, fair)

    def scores(
        self, fusion: Fusion, embedders: Sequence[Embedder], own: int, rows: Array
    ) -> tuple[Array, Array]:
        """Some rows' (R, N) scores, and which of them still lack a drawing that they need."""
        stages = stages_for(tuple(embedders), textured=self.textured)
        scores, reached = fusion.cascade(
            [partial(self.evidence, stage, own, rows) for stage in stages],
            lambda: self.conditions(embedders)[rows],
            enrolled=len(self.ids),
            soundness=self.soundnesses[:, self._among(embedders)],
        )
        return scores, reached & ~self.drawn[rows, : len(self.ids)]

    def _among(self, embedders: Sequence[Embedder]) -> list[bool]:
        return [each in embedders for each in self.gallery.engine.embedders]


def _people(gallery: Gallery, ids: Array, textured: bool) -> list[Person]:
    """Those enrolled, in that order, and then the synthetic cohort."""
    cards = sorted(cards_of(gallery, ids), key=lambda card: card.id)
    synthetic = Cohort.of([], gallery.engine, textured=textured).people
    return [*map(gallery.roster.of, cards), *synthetic]


@dataclass(frozen=True, eq=False)
class _Measure:
    ids: Array
    textured: bool
    count: int

    def __call__(
        self, gallery: Gallery, jobs: Sequence[tuple[Shown, Array, bool]]
    ) -> list[_Measured]:
        *cheap, drawing = stages_for(gallery.engine.embedders, textured=self.textured)
        people = _people(gallery, self.ids, self.textured)
        everyone, safe = Lineup(people), np.array([not person.defect for person in people])
        results: list[_Measured] = []
        for shown, wanted, is_first in jobs:
            values = np.full((len(people), self.count), np.nan, np.float32)
            try:
                probe = probe_of(gallery, shown)
            except InputError, NotAcquiredError:
                results.append((values, 0.0, np.nan))
                continue
            clear: Array | float = np.nan
            if is_first and cheap:
                found, clear = cheap[-1](probe, everyone), clarities(probe)
                values[safe, : found.shape[1]] = found[safe]
            for column in np.flatnonzero(wanted & safe):
                values[column, -len(drawing.names) :] = drawing(probe, Lineup([people[column]]))[0]
            results.append((values, readings(probe), clear))
        return results
