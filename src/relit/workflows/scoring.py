"""Scoring a list of probes into a file, with normalisation, and going on after a stop."""

import hashlib
import logging
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.errors import InputError
from relit.gallery.gallery import Gallery
from relit.io.files import FileKind, PathLike, unwritable, write_file
from relit.io.lists import ProbeRow, read_probe_list
from relit.io.score_writer import SCORE_FILE, ScoreWriter
from relit.matching.decisions.judge import uncalibrated
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.normalisation import e_descriptions, e_normalise, z_normalise
from relit.matching.thresholds import DEFAULT_FMR
from relit.workflows.comparing import Columns, Shown, compare
from relit.workflows.parallel import ALL_CORES, Workers
from relit.workflows.progress import tracked

_MOST_PEOPLE_FOR_E = 3000
_MARKER = FileKind("the note of a stopped run", rb"[0-9a-f]{64}\n")
_log = logging.getLogger("relit")


@dataclass(frozen=True)
class ScoredList:
    """Counts of the whole file. `bad_rows` could not be read, and `resumed` were there already."""

    probes: int
    subjects: int
    not_acquired: int
    bad_rows: int
    resumed: int


def read_probes(path: PathLike) -> list[ProbeRow]:
    """Read a probe list, with its labels in the Unicode form that a gallery's names have."""
    rows = read_probe_list(path)
    return [replace(row, subject=unicodedata.normalize("NFC", row.subject)) for row in rows]


def photos_of(rows: Sequence[ProbeRow]) -> list[Shown]:
    return [InputError(row.problem) if row.problem else row.path.absolute() for row in rows]


def score_list(
    gallery: Gallery,
    probes: PathLike,
    output: PathLike,
    *,
    matcher: str = DEFAULT_MATCHER,
    norm: str = "none",
    fmr: float = DEFAULT_FMR,
    workers: Workers = ALL_CORES,
) -> ScoredList:
    """Write every probe's score against every subject, with the decision that `verify` gives.

    Until the file is complete, `<output>.resume` lies beside it, and the same call goes on where
    it stopped. If the gallery, the list, its photos, the models or the options differ, it restarts.
    """
    rows, columns = read_probes(probes), Columns.of(gallery, matcher)
    marker = Path(f"{output}.resume")
    gallery.check_outputs([output, marker], [probes, *(row.path for row in rows)])
    _MARKER.check_replaces(marker)
    if not marker.exists():
        SCORE_FILE.check_replaces(output)
    thresholds = _thresholds(gallery, columns, matcher, fmr)
    normalise = _normaliser(norm.lower(), gallery, columns, matcher, workers)
    settings = matcher.lower(), norm.lower(), columns.ids.tolist(), thresholds.tolist()
    fingerprint = _fingerprint(rows, (gallery.engine.identity, settings))
    try:
        notes = marker.read_text(errors="replace").splitlines() if marker.exists() else []
        resume = notes[:1] == [fingerprint]
        if notes and not resume:
            _log.warning("%s was begun with other inputs or options; starting again", output)
            marker.unlink()
        with ScoreWriter(output, columns.subjects, rows, resume=resume) as writer:
            resumed = writer.done
            # Below the fingerprint, the marker notes each probe that has no scores, and why.
            notes = [note for note in notes[1:] if _noted_probe(note) < resumed]
            write_file(marker, "".join(f"{line}\n" for line in [fingerprint, *notes]).encode())
            scored = compare(gallery, columns.ids, photos_of(rows[resumed:]), matcher, workers)
            with closing(scored), marker.open("a", buffering=1) as log:
                for row in tracked(scored, "Scoring", total=len(rows), done=resumed):
                    if row.problem:
                        _log.error("%s", located(probes, rows[writer.done], row.problem))
                    if np.isnan(row.scores).all():
                        notes.append(f"{writer.done} {'bad' if row.problem else 'missed'}")
                        print(notes[-1], file=log)
                    writer.append(normalise(row.scores), row.scores >= thresholds)
        marker.unlink()
    except OSError as error:
        raise unwritable(marker, error) from error
    bad = sum(note.endswith("bad") for note in notes)
    return ScoredList(len(rows), len(columns.ids), len(notes) - bad, bad, resumed)


def located(path: PathLike, row: ProbeRow, problem: str) -> str:
    return row.problem or f"{path}, line {row.line}: {problem}"


def _thresholds(gallery: Gallery, columns: Columns, matcher: str, fmr: float) -> Array:
    judge, thresholds = gallery.judge(matcher), np.full(len(columns.ids), np.inf)
    for scale, members in columns.by_scale().items():
        if (threshold := judge.threshold(scale, fmr)) is None:
            _log.warning("%s", uncalibrated(scale))
        else:
            thresholds[members] = threshold
    return thresholds


def _normaliser(
    norm: str, gallery: Gallery, columns: Columns, matcher: str, workers: Workers
) -> Callable[[Array], Array]:
    """Scores on different scales, such as those of bare shapes, are normalised apart."""
    if norm == "none":
        return lambda scores: scores
    if norm not in ("z", "e"):
        raise InputError(f"--norm is none, z or e, not {norm!r}.")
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
        result = np.empty_like(scores)
        for scale, members in groups.items():
            own = scores[members]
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
            status = row.path.stat()
            digest.update(b"%d %d" % (status.st_size, status.st_mtime_ns))
    return digest.hexdigest()


def _noted_probe(note: str) -> float:
    """A note that a stop cut short belongs to a probe that was never written."""
    index, _, kind = note.partition(" ")
    return int(index) if kind in ("bad", "missed") else np.inf
