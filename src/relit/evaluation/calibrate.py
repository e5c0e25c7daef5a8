"""Refitting a gallery's thresholds on the user's own photos."""

import logging
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from relit.errors import InputError
from relit.gallery.gallery import Gallery
from relit.io.files import PathLike
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import DEFAULT_FMR, check_rate, check_support, fit_tail
from relit.workflows.comparing import Columns, compare
from relit.workflows.parallel import ALL_CORES, Workers
from relit.workflows.progress import tracked
from relit.workflows.scoring import located, photos_of, read_probes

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
    scales: list[CalibratedScale]
    bad_rows: int


def calibrate(
    gallery: Gallery,
    probes: PathLike,
    *,
    fmr: float = DEFAULT_FMR,
    matcher: str = DEFAULT_MATCHER,
    workers: Workers = ALL_CORES,
) -> Calibration:
    """Fit the impostor tails to a labelled probe list, and keep them in the gallery.

    A list too small to show the rate `fmr` is refused, and the gallery stays as it was.
    """
    check_rate(fmr, "fmr")
    rows, columns = read_probes(probes), Columns.of(gallery, matcher)
    if unlabelled := next((row for row in rows if not row.subject), None):
        raise InputError(
            located(probes, unlabelled, "no subject. Name each photo's person in a subject column.")
        )
    groups, subjects = columns.by_scale(), np.array(columns.subjects)
    labels = np.array([row.subject for row in rows])
    # Names spelt otherwise than in the gallery would make genuine pairs count as impostors.
    if not np.isin(labels, subjects).any():
        raise InputError(
            f"{probes} has no genuine pairs: none of its subjects, such as {rows[0].subject!r} on "
            f"line {rows[0].line}, is enrolled in {gallery.path}."
        )
    for scale, members in groups.items():
        most = len(rows) * len(members) - np.isin(labels, subjects[members]).sum()
        check_support(most, fmr, f"{probes} (for {scale})")

    genuine, impostors, bad_rows = defaultdict(list), defaultdict(list), 0
    with closing(compare(gallery, columns.ids, photos_of(rows), matcher, workers)) as scored:
        for row, result in zip(rows, tracked(scored, "Scoring", total=len(rows)), strict=True):
            if result.problem:
                _log.error("%s", located(probes, row, result.problem))
                bad_rows += 1
            for scale, members in groups.items():
                scores, same = result.scores[members], subjects[members] == row.subject
                genuine[scale].append(scores[same & (result.problem is None)])
                impostors[scale].append(scores[~same & ~np.isnan(scores)])

    tails, scales = {}, []
    for scale in groups:
        others, own = np.concatenate(impostors[scale]), np.concatenate(genuine[scale])
        check_support(len(others), fmr, f"{probes} (for {scale}, of the photos acquired)")
        tails[scale] = fit_tail(others)
        threshold = tails[scale].threshold(fmr)
        missed = len(own) - int((own >= threshold).sum())
        scales.append(CalibratedScale(scale, threshold, len(others), len(own), missed))
    gallery.set_calibration(gallery.calibration() | tails)
    return Calibration(scales, bad_rows)
