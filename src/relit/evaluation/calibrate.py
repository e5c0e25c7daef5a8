"""Refitting a gallery's thresholds, and the fusion for a user's own embedding, on their photos."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.evaluation.evidence_table import EvidenceTable
from relit.evaluation.fusion_fit import fit_fusion
from relit.gallery.gallery import Gallery
from relit.io.files import PathLike
from relit.io.lists import ProbeRow, read_probe_list
from relit.io.photo import read_photo
from relit.matching.engine.cohort import MOST_OWN
from relit.matching.engine.fitted import Fitted
from relit.matching.matchers import DEFAULT_MATCHER, other_cohorts_scale
from relit.matching.thresholds import DEFAULT_FMR, check_rate, check_support, fit_tail, highest_tail
from relit.workflows.comparing import Columns, Shown, Spoiled, compare
from relit.workflows.parallel import ALL_CORES, Workers
from relit.workflows.progress import tracked
from relit.workflows.scoring import located, photos_of

_FEWEST_PEOPLE, _FEWEST_GENUINE = 8, 30
_MOST_PEOPLE_IN_A_FIT = 300
_SUSPECT_SPREADS = 5.5
"""No impostor of the benchmark's protocols scores so many spreads above the rest."""
_log = logging.getLogger("relit")


@dataclass(frozen=True)
class CalibratedScale:
    """`missed` of the `genuine` pairs fail at the new threshold, those not acquired included."""

    scale: str
    threshold: float
    impostors: int
    genuine: int
    missed: int


@dataclass(frozen=True)
class Calibration:
    """`suspects` are the lines that look mislabelled, and were left out."""

    scales: list[CalibratedScale]
    bad_rows: int
    suspects: list[int] = field(default_factory=list)


def calibrate(
    gallery: Gallery,
    probes: PathLike,
    *,
    fmr: float = DEFAULT_FMR,
    matcher: str = DEFAULT_MATCHER,
    workers: Workers = ALL_CORES,
) -> Calibration:
    """Fit the impostor tails to a labelled probe list, and keep them in the gallery.

    A threshold never falls below the one that relit ships. Where there is none, it must also hold
    on spoiled copies of the photos, so easy photos cannot open the door to hard impostors. A list
    too small to show the rate `fmr` is refused, and the gallery stays as it was.
    """
    check_rate(fmr, "fmr")
    columns = Columns.of(gallery, matcher)
    rows = _usable_rows(probes, gallery, columns)
    groups, shipped = columns.by_scale(), gallery.engine.fitted.tails
    same = np.equal.outer([row.subject for row in rows], columns.subjects)
    for scale, members in groups.items():
        check_support((~same[:, members]).sum(), fmr, f"{probes} (for {scale}, of distinct photos)")
    sets: list[list[Shown]] = [photos_of(rows)]
    if not groups.keys() <= shipped.keys():
        sets.append([Spoiled(row.path.absolute(), row.line) for row in rows])
    fitted = Fitted()
    if matcher.lower() == DEFAULT_MATCHER and not all(e.stock for e in gallery.engine.embedders):
        fitted = _refitted_fusion(gallery, rows, sets, workers)

    tables = []
    problems: dict[int, str] = {}
    for photos in sets:
        with closing(compare(gallery, columns.ids, photos, matcher, workers, fitted)) as results:
            scored = list(tracked(results, "Scoring", total=len(rows)))
        tables.append(np.stack([each.scores for each in scored]))
        problems = problems or {i: each.problem for i, each in enumerate(scored) if each.problem}
    for index, problem in problems.items():
        _log.error("%s", located(probes, rows[index], problem))
    suspects = _suspects(tables[0], same, list(groups.values()))
    for index, column in suspects.items():
        words = (
            f"this looks like {columns.subjects[column]!r}, not {rows[index].subject!r}; left out."
        )
        _log.warning("%s", located(probes, rows[index], words))
    kept = ~np.isin(np.arange(len(rows)), [*suspects, *problems])

    scales = []
    for scale, members in groups.items():
        pairs = np.ix_(kept, members)
        others = [each[pairs][~same[pairs] & ~np.isnan(each[pairs])] for each in tables]
        check_support(len(others[0]), fmr, f"{probes} (for {scale}, of the photos acquired)")
        floor = [shipped[scale]] if scale in shipped else [fit_tail(others[1])]
        fitted.tails[scale] = highest_tail([fit_tail(others[0]), *floor])
        threshold, own = fitted.tails[scale].threshold(fmr), tables[0][pairs][same[pairs]]
        missed = len(own) - int((own >= threshold).sum())
        scales.append(CalibratedScale(scale, threshold, len(others[0]), len(own), missed))
        # A raised threshold must not drop when the gallery grows past, or shrinks below, a cohort.
        if (twin := other_cohorts_scale(scale)) in shipped:
            fitted.tails[twin] = highest_tail([fit_tail(others[0]), shipped[twin]])
    gallery.calibration.write(gallery.calibration.read() | fitted)
    return Calibration(scales, len(problems), [rows[index].line for index in suspects])


def _usable_rows(probes: PathLike, gallery: Gallery, columns: Columns) -> list[ProbeRow]:
    """Each photo once, however often and under whatever name it is listed."""
    rows = read_probe_list(probes)
    if unlabelled := next((row for row in rows if not row.subject), None):
        raise InputError(
            located(probes, unlabelled, "no subject. Name each photo's person in a subject column.")
        )
    # Names spelt otherwise than in the gallery would make genuine pairs count as impostors.
    if not {row.subject for row in rows} & set(columns.subjects):
        raise InputError(
            f"{probes} has no genuine pairs: none of its subjects, such as {rows[0].subject!r} on "
            f"line {rows[0].line}, is enrolled in {gallery.path}."
        )
    distinct: dict[object, ProbeRow] = {}
    for row in rows:
        try:
            distinct.setdefault(
                hashlib.sha256(read_photo(row.path, max_side=64).pixels.data).digest(), row
            )
        except InputError:
            distinct[row.line] = row  # It is named when it is scored.
    if (repeats := len(rows) - len(distinct)) > 0:
        _log.warning("%s repeats photos on %d lines; each photo counts once", probes, repeats)
    if (people := len({row.subject for row in distinct.values()})) < _FEWEST_PEOPLE:
        raise InputError(
            f"A threshold needs distinct photos of {_FEWEST_PEOPLE} people or more, and {probes} "
            f"has those of {people}. They need not all be enrolled."
        )
    return list(distinct.values())


def _refitted_fusion(
    gallery: Gallery, rows: Sequence[ProbeRow], sets: Sequence[list[Shown]], workers: Workers
) -> Fitted:
    labels = {row.subject for row in rows}
    cards = sorted(gallery.store.cards(gallery.store.ids()), key=lambda card: card.id)
    cards = [card for card in cards if card.entry.textured]
    cards = [c for i, c in enumerate(cards) if i < MOST_OWN or c.entry.subject in labels]
    if not (cards := cards[:_MOST_PEOPLE_IN_A_FIT]):
        return Fitted()
    ids, cohort = np.array([card.id for card in cards]), gallery.roster.cohort(True)
    genuine = np.equal.outer([row.subject for row in rows], [card.entry.subject for card in cards])
    if genuine.sum() < _FEWEST_GENUINE:
        raise InputError(
            f"Weighing your embedding needs {_FEWEST_GENUINE} photos of enrolled people, and the "
            f"list has {genuine.sum()}."
        )
    samples = []
    for photos in sets:
        table = EvidenceTable.blank(gallery, ids, photos, genuine, textured=True)
        table.measure(table.basic_pairs(), workers, "Weighing the evidence")
        sample = table.sample(gallery.engine.embedders, MOST_OWN if cohort.own else 0)
        samples.append((sample, np.ones_like(genuine)))
    name = cohort.fusion_name(gallery.engine)
    return Fitted({name: fit_fusion(samples, gallery.engine.fitted.fusions[name])})


def _suspects(scores: Array, same: Array, groups: Sequence[Array]) -> dict[int, int]:
    """Rows whose best score is another person's, far above any impostor's, with its column."""
    suspects = {}
    for members in groups:
        table, own = np.nan_to_num(scores[:, members], nan=-np.inf), same[:, members]
        genuine, others = (table[pairs & np.isfinite(table)] for pairs in (own, ~own))
        if len(genuine) and len(others):
            middle, high = np.quantile(others, [0.5, 0.84])
            bar = max(np.quantile(genuine, 0.25), middle + _SUSPECT_SPREADS * (high - middle))
            best = table.argmax(1)
            for row in np.flatnonzero((table.max(1) >= bar) & ~own[np.arange(len(best)), best]):
                suspects[int(row)] = int(members[best[row]])
    return suspects
