"""Refit the fusion and the thresholds that relit ships, on every protocol.

    python -m relit.evaluation.refit DATA RESULTS

Galleries and evidence are kept in RESULTS under the engine's identity, so a stopped run goes on.
"""

import argparse
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.evaluation.evidence_table import EvidenceTable
from relit.evaluation.fusion_fit import fit_fusion, with_reach
from relit.evaluation.protocols import PROTOCOLS, Protocol
from relit.gallery.gallery import Gallery
from relit.io.archive import open_arrays, write_arrays
from relit.io.lists import ProbeRow, read_probe_list
from relit.matching.engine import signatures
from relit.matching.engine.cohort import FEWEST_OWN, MOST_OWN, fusion_name
from relit.matching.engine.engine import FITTED_FILE, Engine
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.fusion import Fusion
from relit.matching.matchers import DEFAULT_MATCHER, score_scale
from relit.matching.thresholds import DEFAULT_FMR, Tail, fit_tail, highest_tail, supports
from relit.networks.embedding import STOCK, Embedder
from relit.workflows.enrolling import enroll_list
from relit.workflows.parallel import ALL_CORES, Workers

_KEPT = ("values", "drawn", "readings", "clarities")
_TWINS_ABOVE = 0.7
"""A cosine of signatures. No threshold tells twins apart, or one person under two names."""
_FEW_PEOPLE_MARGIN = 0.6
"""Drawings alone are tried against few people. This made their thresholds hold for others."""
_FEWEST_IMPOSTORS = 10_000
FOLDS = 3
EVERYONE = FOLDS
"""The number of the fit that leaves nobody out."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A protocol with its gallery enrolled. With `most_probes`, a seeded sample of it."""

    protocol: Protocol
    data: Path
    results: Path
    engine: Engine
    most_probes: int | None = None
    workers: Workers = ALL_CORES

    @cached_property
    def gallery(self) -> Gallery:
        protocol = self.protocol
        name = f"{protocol.folder}{'-shapes' * protocol.shape_only}.db"
        path = self.results / self.engine.measuring_identity / name
        if not path.exists():
            with Gallery(path.with_suffix(".part"), engine=self.engine) as gallery:
                done = enroll_list(
                    gallery,
                    self.data / protocol.folder / protocol.enrolment,
                    shape_only=protocol.shape_only,
                    replace=True,
                    allow_duplicate=True,
                    workers=self.workers,
                )
            if done.problems:
                raise InputError(f"Every person of a protocol must enrol. {done.problems[0]}")
            gallery.path.rename(path)
        return Gallery(path, engine=self.engine)

    @cached_property
    def subjects(self) -> list[str]:
        """In the order of their enrolment."""
        store = self.gallery.store
        return [card.entry.subject for card in sorted(store.cards(store.ids()), key=lambda c: c.id)]

    @cached_property
    def probes(self) -> list[ProbeRow]:
        rows = read_probe_list(self.data / self.protocol.folder / self.protocol.probes)
        order = np.random.default_rng(0).permutation(len(rows))
        return [rows[index] for index in order[: self.most_probes]]

    @cached_property
    def folds(self) -> tuple[Array, Array]:
        """The fold of each probe's person, (P, 1), and of each enrolled person, (N,)."""
        enrolled = np.arange(len(self.subjects)) % FOLDS
        return enrolled[self.table.genuine.argmax(1)][:, None], enrolled

    @cached_property
    def table(self) -> EvidenceTable:
        genuine = np.equal.outer([row.subject for row in self.probes], self.subjects)
        photos, textured = [row.path for row in self.probes], not self.protocol.shape_only
        table = EvidenceTable.blank(
            self.gallery, self.gallery.store.ids(), photos, genuine, textured
        )
        if self._file.exists():
            with open_arrays(self._file) as kept:
                for part in _KEPT:
                    getattr(table, part)[:] = kept[part]
        self._measure(table, table.basic_pairs())
        return table

    @cached_property
    def impostors(self) -> Array:
        """(P, N): the pairs that thresholds are fitted to."""
        if not self.table.textured:
            return ~self.table.genuine
        return self.likenesses(self.engine)[self.table.genuine.argmax(1)] < _TWINS_ABOVE

    def likenesses(self, engine: Engine) -> Array:
        """(N, N): the cosines of the enrolled people's signatures."""
        people = map(self.gallery.person, self.subjects)
        vectors = np.stack([signatures.of_person(each, engine) for each in people])
        return vectors @ vectors.T

    def draw(self, wanted: Array) -> None:
        self._measure(self.table, wanted)

    def _measure(self, table: EvidenceTable, wanted: Array) -> None:
        if (wanted & ~table.drawn[:, : wanted.shape[1]]).any():
            table.measure(wanted, self.workers, self.protocol.name)
            write_arrays(self._file, {part: getattr(table, part) for part in _KEPT})

    @property
    def _file(self) -> Path:
        listed = repr([(row.subject, row.key) for row in self.probes]), self.engine.exact
        digest = hashlib.sha256(repr(listed).encode()).hexdigest()[:8]
        return self.gallery.path.with_name(f"{self.protocol.slug}.{digest}.npz")


@dataclass(frozen=True, eq=False)
class Study:
    """Fits for one kind of face, of cohort and of engine, without each fold in turn."""

    trials: Sequence[Trial]
    own: bool
    embedders: Sequence[Embedder]
    """All that the fusion weighs. It is tried with any of them."""
    limits: Mapping[Trial, Array] = field(default_factory=dict)
    """For any trial, (P, 1): the only probes that may take part in a fit."""
    _finished: dict[object, Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def textured(self) -> bool:
        return not self.trials[0].protocol.shape_only

    @cached_property
    def fusions(self) -> list[Fusion]:
        """Without each fold, and then with everyone. Shapes have too few impostors for a reach."""
        if not self.textured:
            return self._weights
        _draw_lacking([self], [self.embedders], scaled=False)
        return [self._with_reach(fold) for fold in range(FOLDS + 1)]

    @cached_property
    def _weights(self) -> list[Fusion]:
        samples = {trial: trial.table.sample(self.embedders, size) for trial, size in self._sized}
        return [
            fit_fusion([(each, self._fitted_pairs(trial, fold)) for trial, each in samples.items()])
            for fold in range(FOLDS + 1)
        ]

    def _with_reach(self, without: int) -> Fusion:
        columns = []
        for trial, size in self._sized:
            scores = self.held_out(trial, self.embedders, size, scaled=False)
            pairs = self._fitted_pairs(trial, without) & trial.impostors & np.isfinite(scores)
            of_photos = trial.table.conditions(self.embedders)
            columns.append((scores[pairs], of_photos[pairs.nonzero()[0]]))
        return with_reach(self._weights[without], *map(np.concat, zip(*columns, strict=True)))

    @property
    def _sized(self) -> list[tuple[Trial, int]]:
        return [(trial, size) for trial in self.trials for size in self.sizes(trial)[:1]]

    def _fitted_pairs(self, trial: Trial, without: int) -> Array:
        probes, enrolled = trial.folds
        return (probes != without) & (enrolled != without) & self.limits.get(trial, True)

    def sizes(self, trial: Trial) -> tuple[int, ...]:
        """The cohorts that a threshold is for: the trial's own, and the smallest."""
        if not self.own:
            return (0,)
        return (MOST_OWN, FEWEST_OWN) if len(trial.subjects) >= FEWEST_OWN else ()

    def held_out(
        self, trial: Trial, embedders: Sequence[Embedder], size: int, *, scaled: bool = True
    ) -> Array:
        """(P, N): each probe's scores by the fusion that never saw its person, `scaled` by reach.

        A score is infinite if it waits for a drawing. With no embedding every pair would, so the
        cohort's pairs stand in for all impostors, and the others are NaN.
        """
        if (key := (trial, tuple(embedders), size, scaled)) in self._finished:
            return self._finished[key]
        table, scores = trial.table, np.empty(trial.table.genuine.shape)
        fusions = self.fusions if scaled else self._weights
        for fold in range(FOLDS):
            rows = np.flatnonzero(trial.folds[0] == fold)
            found, lacking = table.scores(fusions[fold], embedders, size, rows)
            scores[rows] = np.where(lacking, np.inf, found)
        if not (embedders and table.textured):
            scores[~table.basic_pairs()[:, : len(table.ids)]] = np.nan
        if not np.isinf(scores).any():
            self._finished[key] = scores
        return scores

    def tail(self, embedders: Sequence[Embedder], without: int = EVERYONE) -> Tail:
        """A trial's probes meet its cohorts by turns, so that no one cohort's luck decides."""
        scores = []
        for trial, _ in self._sized:
            pairs, sizes = self._fitted_pairs(trial, without) & trial.impostors, self.sizes(trial)
            by_turns = (
                self.held_out(trial, embedders, size)[turn :: len(sizes)][pairs[turn :: len(sizes)]]
                for turn, size in enumerate(sizes)
            )
            scores.append(np.concatenate([*by_turns]))
        margin = 0 if embedders else _FEW_PEOPLE_MARGIN
        return _highest([each[~np.isnan(each)] + margin for each in scores])


def studies_of(trials: Sequence[Trial]) -> dict[str, Study]:
    """By the names of their fusions."""
    return {
        fusion_name(embedders, own=own, textured=textured): Study(
            [each for each in trials if each.protocol.shape_only != textured], own, embedders
        )
        for own in (True, False)
        for textured, embedders in ((True, trials[0].engine.embedders), (True, ()), (False, ()))
    }


def complete(studies: Sequence[Study], choices: Sequence[Sequence[Embedder]]) -> None:
    """Draw every pair that any of these studies and embeddings takes to the last stage."""
    # The reach is fitted to finished scores. Nearly all the pairs that it needs are the same.
    for scaled in (False, True):
        _draw_lacking(studies, choices, scaled=scaled)


def _draw_lacking(
    studies: Sequence[Study], choices: Sequence[Sequence[Embedder]], *, scaled: bool
) -> None:
    for trial in dict.fromkeys(trial for study in studies for trial in study.trials):
        lacking = [
            np.isinf(study.held_out(trial, embedders, size, scaled=scaled))
            for study in studies
            for embedders in choices
            for size in study.sizes(trial) * (trial in study.trials)
        ]
        if np.any(lacking):
            trial.draw(np.any(lacking, 0))


def refit(trials: Sequence[Trial]) -> Fitted:
    """Fit on everyone. The thresholds come from the scores of people left out of the fit."""
    if {t.protocol for t in trials} != set(PROTOCOLS.values()) or any(
        t.most_probes for t in trials
    ):
        raise InputError("Thresholds from a sample would not hold. Give every protocol, whole.")
    engine, fusions, tails = trials[0].engine, {}, {}
    stock = engine.embedders
    choices = [each for count in range(len(stock)) for each in combinations(stock, count + 1)]
    studies = studies_of(trials)
    complete([study for study in studies.values() if study.embedders], choices)
    for name, study in studies.items():
        fusions[name] = study.fusions[EVERYONE]
        for embedders in choices if study.embedders else [()]:
            scale = score_scale(DEFAULT_MATCHER, embedders, textured=study.textured, own=study.own)
            tails[scale] = study.tail(embedders)
    textured_trials = [trial for trial in trials if not trial.protocol.shape_only]
    for embedders in choices:
        tails |= _plain_tails(textured_trials, Engine([each.name for each in embedders]))
    return Fitted(fusions, tails, engine.measuring_identity)


def _plain_tails(trials: Sequence[Trial], engine: Engine) -> dict[str, Tail]:
    """Of the `embedding` matcher, and of the signatures that tell a face enrolled twice."""
    name, cosines, alike = f"{engine.embedders[-1].name} plain photos", [], {}
    for trial in trials:
        table = trial.table
        scores = table.values[:, : len(table.ids), table.names.index(name)][trial.impostors]
        cosines.append(scores[~np.isnan(scores)])
        pairs = trial.likenesses(engine)[np.triu_indices(len(trial.subjects), 1)]
        alike[trial.protocol.folder] = pairs[pairs < _TWINS_ABOVE]
    return {
        score_scale("embedding", engine.embedders, textured=True, own=True): _highest(cosines),
        signatures.scale(signatures.kind_of(engine, textured=True)): fit_tail(
            np.concatenate([*alike.values()])
        ),
    }


def _highest(impostors: Sequence[Array]) -> Tail:
    """Small protocols count as one, since a single pair of look-alikes would rule their tails."""
    small = np.concatenate([[], *(x for x in impostors if len(x) < _FEWEST_IMPOSTORS)])
    groups = [small, *(x for x in impostors if len(x) >= _FEWEST_IMPOSTORS)]
    return highest_tail([fit_tail(x) for x in groups if supports(len(x), DEFAULT_FMR)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of face sets")
    parser.add_argument("results", type=Path, help="where to keep galleries and evidence")
    options = parser.parse_args()
    engine = Engine([model.name for model in STOCK])
    trials = [Trial(each, options.data, options.results, engine) for each in PROTOCOLS.values()]
    refit(trials).write(FITTED_FILE)
    print(f"Wrote {FITTED_FILE}")


if __name__ == "__main__":
    main()
