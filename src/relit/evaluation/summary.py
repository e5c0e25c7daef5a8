"""Every figure of a report, for one score file. A rate that the data cannot support is None."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from relit.arrays import Array
from relit.errors import InputError
from relit.evaluation import rates
from relit.evaluation.curves import Curves, trace
from relit.evaluation.intervals import Estimate, Resampled, ResampledCurve, Trials, draw_people
from relit.io.scores import Labels, Scores
from relit.matching.thresholds import rate_per_comparison, trials_needed

FMRS = (1e-2, 1e-3, 1e-4, 1e-5)
FPIRS = (1e-1, 1e-2, 1e-3)
LARGER_GALLERIES = (100, 1_000, 10_000)
EXTRAPOLATED_FPIR = 1e-2
_REVERSED_EER = 0.65
MOST_PARTS = 200
"""The most values that a column may have to be broken down by."""


@dataclass(frozen=True)
class Errors:
    """What one threshold, or the `match` column, gets wrong."""

    fmr: Estimate | None
    fnmr: Estimate | None
    fnmr_without_failures: Estimate | None


@dataclass(frozen=True)
class Part:
    """The rates of all pairs, of one condition or of one group."""

    people: int
    probes: int
    genuine_pairs: int
    impostor_pairs: int
    """Only those that were acquired."""
    failure_to_acquire: Estimate | None
    eer: Estimate | None
    rank_1: Estimate | None
    at_threshold: Errors | None
    """At the one threshold that gives the report's FMR over all pairs."""
    by_match_column: Errors | None


@dataclass(frozen=True)
class OperatingPoint:
    fmr: float
    supported: bool
    threshold: float | None
    fnmr: Estimate | None
    fnmr_without_failures: Estimate | None


@dataclass(frozen=True)
class OpenSetPoint:
    fpir: float
    gallery_size: int
    extrapolated: bool
    fnir: Estimate | None


@dataclass(frozen=True)
class Summary:
    """One system's figures. `conditions` and `groups` go from a column to a value to its rates."""

    name: str
    pairs_digest: str
    """Equal for files that hold the same pairs, in any order."""
    gallery_size: int
    threshold: float | None
    overall: Part
    verification: list[OperatingPoint]
    open_set: list[OpenSetPoint]
    conditions: dict[str, dict[str, Part]]
    groups: dict[str, dict[str, Part]]
    notes: list[str]
    curves: Curves


class _Slice(NamedTuple):
    """Masks of the pairs and of the probes that belong to a part."""

    pairs: Array
    probes: Array


def require_both_kinds(scores: Scores) -> None:
    """Refuse a file from which no error rate follows."""
    genuine, scored = scores.genuine, ~np.isnan(scores.score)
    where = f"{scores.name}, rows 2 to {len(genuine) + 1}"
    if not genuine.any():
        raise InputError(
            f"{where}: there are no genuine pairs, as probe_subject_id never equals "
            "bio_ref_subject_id. Name people exactly as they were enrolled: 001 is not 1."
        )
    if genuine.all():
        raise InputError(f"{where}: there are no impostor pairs. Score at least two people.")
    for kind, pairs in (("genuine", genuine), ("impostor", ~genuine)):
        if not (scored & pairs).any():
            raise InputError(f"{where}: every {kind} score is nan, so no such pair was acquired.")


def summarise(
    scores: Scores,
    *,
    name: str,
    fmr: float = 1e-3,
    by: Sequence[str] = (),
    groups: Mapping[str, Mapping[str, str]] | None = None,
) -> Summary:
    """Return the figures of `scores`, overall and broken down.

    `by` names columns of the probe list to break down by, besides `condition`. `groups` goes from
    a column to a subject to their group. All parts share the threshold that gives `fmr` overall.
    """
    if not 0 < fmr < 1:
        raise InputError(f"The false match rate must be a fraction between 0 and 1, not {fmr}.")
    require_both_kinds(scores)
    for column in by:
        if column not in scores.extra:
            raise InputError(f"{scores.name}: the header has no column probe_{column}.")
    study = _Study(scores, fmr)
    columns = dict.fromkeys(column for column in ("condition", *by) if column in scores.extra)
    conditions = {
        column: study.break_down(column, scores.extra[column], scores.extra[column])
        for column in columns
    }
    grouped = {
        column: study.break_down(column, *_group_labels(scores, group_of))
        for column, group_of in (groups or {}).items()
    }
    return Summary(
        name,
        _pairs_digest(scores),
        study.gallery_size,
        study.threshold,
        study.overall,
        [study.operating_point(rate) for rate in sorted({*FMRS, fmr}, reverse=True)],
        list(study.open_set()),
        conditions,
        grouped,
        study.notes,
        study.curves,
    )


def _pairs_digest(scores: Scores) -> str:
    digests = np.zeros(len(scores.score), np.uint64)
    for column in (scores.reference, scores.probe_subject, scores.probe_key):
        labels = np.array([label.replace("\\", "/") for label in column.labels], object)
        digests += pd.util.hash_array(labels, categorize=False)[column.codes]
        digests = pd.util.hash_array(digests)
    return f"{digests.sum():016x}"


def _group_labels(scores: Scores, group_of: Mapping[str, str]) -> tuple[Labels, Labels]:
    """Return the group of each pair's probe and of its reference; -1 for a person in none."""
    codes, names = pd.factorize(
        pd.Series([group_of.get(s) or None for s in scores.reference.labels])
    )
    codes = codes.astype(np.int32)
    return (
        Labels(codes[scores.probe_subject.codes], list(names)),
        Labels(codes[scores.reference.codes], list(names)),
    )


class _Study:
    """The searches, the draws and the threshold that all parts of one file share."""

    def __init__(self, scores: Scores, fmr: float) -> None:
        self._pairs = Trials(scores.score, scores.probe_subject.codes, scores.reference.codes)
        self._match = scores.match
        self._genuine = scores.genuine
        self._impostor = ~self._genuine & ~np.isnan(scores.score)
        people = len(scores.reference.labels)
        self._draws = draw_people(people)

        # One photo may be listed under two people, so the key alone does not name a probe.
        keys = scores.probe_key.codes.astype(np.int64) * people + scores.probe_subject.codes
        self._probe, keys = pd.factorize(keys)
        self._owner = (keys % people).astype(np.int32)
        self._searches = rates.search(scores.score, self._genuine, self._probe)

        self._impostor_scores = scores.score[self._impostor]
        self.threshold = self._threshold(fmr)
        self.curves = trace(scores.score[self._genuine], self._impostor_scores, self._searches)
        everything = _Slice(np.ones(len(scores.score), bool), np.ones(len(keys), bool))
        self.overall, self._curve = self._part(everything)
        self.gallery_size = int(np.count_nonzero(np.bincount(scores.reference.codes)))
        self.notes = list(self._cautions())

    def operating_point(self, fmr: float) -> OperatingPoint:
        threshold = self._threshold(fmr)
        return OperatingPoint(
            fmr,
            threshold is not None,
            threshold,
            self._curve.fnmr_at_fmr(fmr),
            self._curve.fnmr_at_fmr(fmr, count_failures=False),
        )

    def open_set(self) -> Iterator[OpenSetPoint]:
        searches = self._searches
        mated = self._owner[searches.mated]
        strangers = Trials(searches.rival, self._owner, self._owner)
        curve = ResampledCurve(
            Trials(searches.hits(), mated, mated),
            strangers.where(~np.isnan(searches.rival)),
            self._draws,
        )
        for fpir in FPIRS:
            yield OpenSetPoint(fpir, self.gallery_size, False, curve.fnmr_at_fmr(fpir))
        for size in LARGER_GALLERIES:
            if size > self.gallery_size:
                fnir = self._curve.fnmr_at_fmr(rate_per_comparison(EXTRAPOLATED_FPIR, size))
                yield OpenSetPoint(EXTRAPOLATED_FPIR, size, True, fnir)

    def break_down(self, column: str, probe: Labels, reference: Labels) -> dict[str, Part]:
        """Return the rates of each label, over the pairs in which both sides have it."""
        if len(probe.labels) > MOST_PARTS:
            self.notes.append(f"{column} has over {MOST_PARTS} values, too many to break down by.")
            return {}
        of_probe = np.empty(len(self._owner), np.int32)
        of_probe[self._probe] = probe.codes
        if missing := len(np.unique(self._owner[of_probe < 0])):
            self.notes.append(f"People with no {column} ({missing:,}) are left out of that table.")
        of_pair = np.where(probe.codes == reference.codes, probe.codes, -1)
        return {
            label: self._part(_Slice(of_pair == code, of_probe == code))[0]
            for code, label in enumerate(probe.labels)
        }

    def _threshold(self, fmr: float) -> float | None:
        supported = len(self._impostor_scores) >= trials_needed(fmr)
        return rates.threshold_at_fmr(self._impostor_scores, fmr) if supported else None

    def _part(self, part: _Slice) -> tuple[Part, ResampledCurve]:
        genuine_rows, impostor_rows = part.pairs & self._genuine, part.pairs & self._impostor
        genuine, impostor = self._pairs.where(genuine_rows), self._pairs.where(impostor_rows)
        curve = ResampledCurve(genuine, impostor, self._draws)
        scored = ~np.isnan(genuine.scores)
        acquired = Resampled(genuine.where(scored), self._draws)

        def errors(match: Array) -> Errors:
            missed = ~match[genuine_rows]
            false_matches = curve.impostor.share(match[impostor_rows])
            return Errors(
                false_matches, curve.genuine.share(missed), acquired.share(missed[scored])
            )

        searches = self._searches
        failed = np.isnan(searches.mate) & np.isnan(searches.rival)
        result = Part(
            people=len(np.unique(self._owner[part.probes])),
            probes=int(np.count_nonzero(part.probes)),
            genuine_pairs=len(genuine.scores),
            impostor_pairs=len(impostor.scores),
            failure_to_acquire=self._share_of_probes(failed, part.probes),
            eer=curve.equal_error_rate(),
            rank_1=self._share_of_probes(searches.rank == 1, part.probes & searches.mated),
            at_threshold=(
                None if self.threshold is None else errors(self._pairs.scores >= self.threshold)
            ),
            by_match_column=None if self._match is None else errors(self._match),
        )
        return result, curve

    def _share_of_probes(self, flags: Array, among: Array) -> Estimate | None:
        probes = Trials(self._searches.mate, self._owner, self._owner).where(among)
        return Resampled(probes, self._draws).share(flags[among])

    def _cautions(self) -> Iterator[str]:
        if (eer := self.overall.eer) and (eer.low > 0.5 or eer.value > _REVERSED_EER):
            yield (
                "Impostors score higher than genuine pairs, so the scores look reversed. If they "
                "are distances, negate them: higher must mean more alike."
            )
        if self.overall.people < 20:
            yield f"With probes of only {self.overall.people} people, the intervals are rough."
        if strangers := np.count_nonzero(~self._searches.mated):
            yield f"Probes with no genuine pair ({strangers:,}) count as strangers."
        if len(self._probe) != len(self._owner) * self.gallery_size:
            yield (
                "The file does not hold each probe once against each enrolled person, so ranks and "
                "open-set rates describe only the pairs that it lists."
            )
