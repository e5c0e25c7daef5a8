"""The evidence of many pairs, measured once, to fit fusions to and to try them on."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.gallery.gallery import Gallery
from relit.matching.engine.cohort import Cohort, skin_of
from relit.matching.engine.evidence import (
    Drawing,
    Stage,
    clarities,
    known_mean,
    soundnesses,
    stages_for,
)
from relit.matching.engine.fusion import Fusions, conditions, like_skins, moments_among_like
from relit.matching.engine.person import Person
from relit.matching.engine.probe import SITUATIONS
from relit.networks.embedding import Embedder
from relit.workflows.comparing import Shown, cards_of, probe_of
from relit.workflows.parallel import Workers
from relit.workflows.progress import tracked

_PROBES_A_TASK = 16
_Measured = tuple[Array, int, float, Array | float]
"""A probe's values, situation, turn and clarities."""


@dataclass(frozen=True, eq=False)
class EvidenceTable:
    """P probes against N enrolled people of one kind, in the order of their enrolment.

    Attributes:
        genuine: (P, N), whether a probe shows a person.
        values: (P, N + S, E) evidence by `names`, NaN where there is none. The last S columns are
            the synthetic cohort's.
        drawn: (P, N + S), whether a pair's drawing has been tried, which takes most of the time.
        situations: (P,), each probe's place in `SITUATIONS`.
        clarities: (P, M), each probe's by each of the engine's embeddings.
        turns: (P,), degrees from straight ahead.
        skins: (N + S,), each person's `skin_of`.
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
    situations: Array
    clarities: Array
    turns: Array
    skins: Array
    soundnesses: Array

    @classmethod
    def blank(
        cls, gallery: Gallery, ids: Array, probes: Sequence[Shown], genuine: Array, textured: bool
    ) -> EvidenceTable:
        stages = stages_for(gallery.engine.embedders, textured=textured)
        names = [name for stage in stages for name in stage.names]
        people = _people(gallery, ids, textured)
        skins = np.array([skin_of(each) for each in people])
        sound = np.array(
            [soundnesses(each, gallery.engine.embedders) for each in people[: len(ids)]]
        )
        shape = len(probes), len(skins)
        values = np.full((*shape, len(names)), np.nan, np.float32)
        drawn, situations = np.zeros(shape, bool), np.zeros(len(probes), int)
        clear = np.full((len(probes), len(gallery.engine.embedders)), np.nan)
        measured = values, drawn, situations, clear, np.zeros(len(probes))
        return cls(gallery, ids, probes, genuine, textured, names, *measured, skins, sound)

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
            for row, (values, situation, turn, clear) in zip(
                rows, tracked(each, label, total=len(rows)), strict=True
            ):
                self.values[row] = np.where(np.isnan(values), self.values[row], values)
                self.drawn[row] |= left[row]
                self.situations[row], self.turns[row] = situation, turn
                self.clarities[row] = np.fmax(self.clarities[row], clear)

    def parts(
        self, stage: Stage, own: int, rows: Array | slice = np.s_[:]
    ) -> tuple[Array, Array, Array]:
        """A stage's (P, N, E) evidence, and its cohort's mean and variance.

        The cohort is the first `own` people, or with none the synthetic one. It leaves out the
        probe's owner, so that an impostor is a stranger to the gallery, which is the worst case.
        """
        people = len(self.ids)
        evidence = self.values[rows][..., [self.names.index(name) for name in stage.names]]
        members = np.arange(min(own, people)) if own else np.arange(people, evidence.shape[1])
        members = members[: stage.most_others + 1]
        is_owner = np.pad(self.genuine[rows], [(0, 0), (0, evidence.shape[1] - people)])[:, members]
        counted = (members != np.arange(people)[:, None]) & ~is_owner[:, None]
        like = like_skins(self.skins[:people], self.skins[members])
        return evidence[:, :people], *moments_among_like(evidence[:, members], counted, like)

    def conditions(self, embedders: Sequence[Embedder]) -> Array:
        """(P, N, 3), as an engine with only these embeddings would find it."""
        chosen = [each in embedders for each in self.gallery.engine.embedders]
        clarity, soundness = (known_mean(x[:, chosen]) for x in (self.clarities, self.soundnesses))
        return conditions(clarity[:, None], self.turns[:, None], soundness)

    def scores(
        self, fusions: Fusions, embedders: Sequence[Embedder], own: int, rows: Array
    ) -> tuple[Array, Array]:
        """Some rows' (R, N) scores, and which of them still lack a drawing that they need."""
        stages = stages_for(tuple(embedders), textured=self.textured)
        of_photos = self.conditions(embedders)[rows]
        scores = np.full((len(rows), len(self.ids)), np.nan)
        reached, names = np.zeros(scores.shape, bool), [stage.names for stage in stages]
        for index, situation in enumerate(SITUATIONS):
            fusion, here = fusions[situation], self.situations[rows] == index
            standard = [
                fusion.standardised(x.names, *self.parts(x, own, rows[here])) for x in stages
            ]
            scores[here], reached[here] = fusion.cascade(
                names,
                standard.__getitem__,
                enrolled=len(self.ids),
                conditions=partial(of_photos.__getitem__, here),
            )
        return scores, reached & ~self.drawn[rows, : len(self.ids)]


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
        *cosines, drawing = stages_for(gallery.engine.embedders, textured=self.textured)
        people = _people(gallery, self.ids, self.textured)
        safe = np.array([not person.defect for person in people])
        results: list[_Measured] = []
        for shown, wanted, is_first in jobs:
            values = np.full((len(people), self.count), np.nan, np.float32)
            try:
                probe = probe_of(gallery, shown)
            except InputError, NotAcquiredError:
                results.append((values, 0, 0.0, np.nan))
                continue
            situation = SITUATIONS.index(probe.situation)
            clear = clarities(probe) if cosines and is_first else np.nan
            results.append((values, situation, probe.found.view.pose.turn, clear))
            if is_first and cosines:
                found = np.hstack([stage(probe, people) for stage in cosines])
                values[safe, : found.shape[1]] = found[safe]
            for column in np.flatnonzero(wanted & safe):
                values[column, -len(drawing.names) :] = drawing(probe, [people[column]])[0]
        return results
