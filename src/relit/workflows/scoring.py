"""Scoring a list of probes into a file, with normalisation, and going on after a stop."""

import hashlib
import logging
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.errors import GalleryError, InputError, Option
from relit.gallery.gallery import Gallery
from relit.io.files import FileKind, PathLike, unwritable, write_file
from relit.io.lists import ProbeRow, read_probe_list
from relit.io.score_writer import SCORE_FILE, ScoreWriter
from relit.matching.attempts.footage import files_in
from relit.matching.decisions.judge import uncalibrated
from relit.matching.engine.pair import Matcher
from relit.matching.matchers import DEFAULT_MATCHER, is_own, name_of
from relit.matching.normalisation import e_descriptions, e_normalise, min_max_fusion, z_normalise
from relit.matching.thresholds import DEFAULT_FMR
from relit.workflows.comparing import Columns, Shown, compare, compare_by_each
from relit.workflows.parallel import ALL_CORES, Workers
from relit.workflows.progress import tracked

_MOST_PEOPLE_FOR_E = 3000
_MARKER = FileKind("the note of a stopped run", rb"[0-9a-f]{64}\n")
_NOT_IN_A_NAME = re.compile(r"[^\w.+-]+")
_log = logging.getLogger("relit")


@dataclass(frozen=True)
class ScoredList:
    """Counts of the whole file. `bad_rows` could not be read, and `resumed` were there already."""

    probes: int
    subjects: int
    not_acquired: int
    bad_rows: int
    resumed: int


def photos_of(rows: Sequence[ProbeRow]) -> list[Shown]:
    return [InputError(row.problem) if row.problem else row.path.absolute() for row in rows]


def score_list(
    gallery: Gallery,
    probes: PathLike,
    output: PathLike,
    *,
    matcher: str | Matcher = DEFAULT_MATCHER,
    norm: str = "none",
    fmr: float = DEFAULT_FMR,
    workers: Workers = ALL_CORES,
) -> ScoredList:
    """Write every probe's score against every subject, with the decision that `verify` gives.

    Until the file is complete, `<output>.resume` lies beside it, and the same call goes on where
    it stopped. If the gallery, the list, its photos, the models or the options differ, it restarts.
    So it does with a matcher of your own, whose code may have changed.
    """
    return score_by_each(gallery, probes, {output: matcher}, norm=norm, fmr=fmr, workers=workers)[0]


def score_by_each(
    gallery: Gallery,
    probes: PathLike,
    outputs: Mapping[PathLike, str | Matcher | Sequence[str | Matcher]],
    *,
    norm: str = "none",
    fmr: float = DEFAULT_FMR,
    workers: Workers = ALL_CORES,
) -> list[ScoredList]:
    """`score_list` for each file's matcher, in one run that shares the work.

    With the norm "minmax" a file may have several matchers, which are fused as in the thesis.
    """
    groups = [[x] if isinstance(x, str) or callable(x) else list(x) for x in outputs.values()]
    rows, matchers = read_probe_list(probes), [each for group in groups for each in group]
    markers = [Path(f"{output}.resume") for output in outputs]
    if len({marker.absolute() for marker in markers}) != max(len(markers), 1):
        raise InputError("Give one or more matchers, each with a file of its own.")
    gallery.check_outputs([*outputs, *markers], [probes, *(row.path for row in rows)])
    for output, marker in zip(outputs, markers, strict=True):
        _MARKER.check_replaces(marker)
        if not marker.exists():
            SCORE_FILE.check_replaces(output)
    plans = [_Plan.of(gallery, group, norm.lower(), fmr, workers) for group in groups]
    ids = plans[0].columns.ids
    if not all(np.array_equal(plan.columns.ids, ids) for plan in plans):
        raise GalleryError(f"{gallery.path} changed while it was being scored. Start again.")
    try:
        with ExitStack() as stack:
            files = [_File(*each, rows, stack) for each in zip(outputs, plans, strict=True)]
            first = min(file.resumed for file in files)
            scored = compare_by_each(gallery, ids, photos_of(rows[first:]), matchers, workers)
            progress = tracked(
                stack.enter_context(closing(scored)), "Scoring", total=len(rows), done=first
            )
            for index, found in enumerate(progress, first):
                if found[0].problem:
                    _log.error("%s", located(probes, rows[index], found[0].problem))
                each = iter(found)
                for file, group in zip(files, groups, strict=True):
                    own = list(islice(each, len(group)))
                    if index >= file.resumed:
                        file.append(np.array([row.scores for row in own]), own[0].problem)
        for marker in markers:
            marker.unlink()
    except OSError as error:
        raise unwritable(error.filename or markers[0], error) from error
    return [file.counts() for file in files]


def file_for(output: PathLike, matcher: str) -> Path:
    """Where one of several matchers' scores go: `scores.csv` becomes `scores-relit-gs.csv`."""
    path = Path(output)
    return path.parent / f"{path.stem}-{_NOT_IN_A_NAME.sub('-', name_of(matcher))}{path.suffix}"


@dataclass(frozen=True, eq=False)
class _Plan:
    """How (matchers, N) scores become a row. A run goes on only with the same `settings`."""

    columns: Columns
    thresholds: Array
    normalise: Callable[[Array], Array]
    settings: object

    @classmethod
    def of(
        cls,
        gallery: Gallery,
        matchers: Sequence[str | Matcher],
        norm: str,
        fmr: float,
        workers: Workers,
    ) -> _Plan:
        if len(matchers) != 1 and not (matchers and norm == "minmax"):
            raise InputError("A file has one matcher, or several with ", Option("norm"), " minmax.")
        columns = Columns.of(gallery, matchers[0])
        thresholds = np.full(len(columns.ids), np.inf)
        if norm != "minmax":
            thresholds = _thresholds(gallery, columns, matchers[0], fmr)
        normalise = _normaliser(norm, gallery, columns, matchers[0], workers)
        names = [secrets.token_hex() if is_own(x) else x for x in map(name_of, matchers)]
        settings = names, norm, columns.ids.tolist(), thresholds.tolist()
        return cls(columns, thresholds, normalise, (gallery.engine.identity, settings))


class _File:
    """A score file and its marker, which notes each probe that has no scores, and why."""

    def __init__(
        self, output: PathLike, plan: _Plan, rows: Sequence[ProbeRow], stack: ExitStack
    ) -> None:
        marker, fingerprint = Path(f"{output}.resume"), _fingerprint(rows, plan.settings)
        notes = marker.read_text(errors="replace").splitlines() if marker.exists() else []
        resume = notes[:1] == [fingerprint]
        if notes and not resume:
            _log.warning("%s was begun with other inputs or options; starting again", output)
            marker.unlink()
        writer = ScoreWriter(output, plan.columns.subjects, rows, resume=resume)
        self._plan, self._writer, self.resumed = plan, stack.enter_context(writer), writer.done
        self._notes = [note for note in notes[1:] if _noted_probe(note) < self.resumed]
        write_file(marker, "".join(f"{line}\n" for line in [fingerprint, *self._notes]).encode())
        self._marker = stack.enter_context(marker.open("a", buffering=1))

    def append(self, scores: Array, problem: str | None) -> None:
        if np.isnan(scores).any(0).all():
            self._notes.append(f"{self._writer.done} {'bad' if problem else 'missed'}")
            print(self._notes[-1], file=self._marker)
        self._writer.append(self._plan.normalise(scores), scores[0] >= self._plan.thresholds)

    def counts(self) -> ScoredList:
        bad, subjects = sum(x.endswith("bad") for x in self._notes), len(self._plan.columns.ids)
        return ScoredList(self._writer.done, subjects, len(self._notes) - bad, bad, self.resumed)


def located(path: PathLike, row: ProbeRow, problem: str) -> str:
    return row.problem or f"{path}, line {row.line}: {problem}"


def _thresholds(gallery: Gallery, columns: Columns, matcher: str | Matcher, fmr: float) -> Array:
    judge, thresholds = gallery.judge(matcher), np.full(len(columns.ids), np.inf)
    for scale, members in columns.by_scale().items():
        if (threshold := judge.threshold(scale, fmr)) is None:
            _log.warning("%s", uncalibrated(scale))
        else:
            thresholds[members] = threshold
    return thresholds


def _normaliser(
    norm: str, gallery: Gallery, columns: Columns, matcher: str | Matcher, workers: Workers
) -> Callable[[Array], Array]:
    """Scores on different scales, such as those of bare shapes, are normalised apart."""
    if norm == "none":
        return lambda scores: scores[0]
    if norm == "minmax":
        return min_max_fusion
    if norm not in ("z", "e"):
        raise InputError(f"--norm is none, z, e or minmax, not {norm!r}.")
    groups, descriptions = columns.by_scale(), {}
    for scale, members in groups.items():
        if len(members) < 2 or (norm == "e" and len(members) > _MOST_PEOPLE_FOR_E):
            raise InputError(
                f"--norm z takes 2 or more people and --norm e 2 to {_MOST_PEOPLE_FOR_E:,}; "
                f"{gallery.path} has {len(members):,} on the scale {scale}."
            )
        if norm == "e":
            ids = columns.ids[members]
            among = compare(gallery, ids, ids.tolist(), matcher, workers)
            rows = tracked(among, "Describing the gallery", total=len(ids))
            descriptions[scale] = e_descriptions(np.array([row.scores for row in rows]))

    def normalise(scores: Array) -> Array:
        result = np.empty_like(scores[0])
        for scale, members in groups.items():
            own = scores[0, members]
            result[members] = (
                z_normalise(own) if norm == "z" else e_normalise(own, descriptions[scale])
            )
        return result

    return normalise


def _fingerprint(rows: Sequence[ProbeRow], settings: object) -> str:
    digest = hashlib.sha256(repr((version("relit"), settings)).encode())
    for row in rows:
        digest.update(repr((row.subject, row.key, row.extra)).encode())
        with suppress(OSError, ValueError):
            for file in files_in(row.path) if row.path.is_dir() else [row.path]:
                status = file.stat()
                digest.update(b"%d %d" % (status.st_size, status.st_mtime_ns))
    return digest.hexdigest()


def _noted_probe(note: str) -> float:
    """A note that a stop cut short belongs to a probe that was never written."""
    index, _, kind = note.partition(" ")
    return int(index) if kind in ("bad", "missed") else np.inf
