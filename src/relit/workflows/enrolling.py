"""Enrolling everyone in a list."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from relit.errors import InputError
from relit.gallery.entries import (
    AlreadyEnrolledError,
    Entry,
    Expiry,
    Terms,
    consent_note,
    expiry_time,
    subject_name,
)
from relit.gallery.gallery import Gallery
from relit.gallery.sources import CameraLike, Sources, as_camera
from relit.io.files import PathLike
from relit.io.lists import EnrolmentRow, read_enrolment_list
from relit.matching.engine.person import Person
from relit.workflows.parallel import ALL_CORES, Workers
from relit.workflows.progress import tracked

_log = logging.getLogger("relit")


@dataclass(frozen=True)
class EnrolledList:
    """Who was enrolled, and a message for each refusal that names its lines."""

    entries: list[Entry]
    problems: list[str]


def enroll_list(
    gallery: Gallery,
    path: PathLike,
    *,
    camera: CameraLike | None = None,
    shape_only: bool = False,
    replace: bool = False,
    consent: str | None = None,
    expires: Expiry = None,
    allow_duplicate: bool = False,
    workers: Workers = ALL_CORES,
) -> EnrolledList:
    """Enrol each subject from all of their rows, or not at all; the others go on.

    `consent` and `expires` serve those whose rows give none.
    """
    usual = Terms(consent, expires)
    result = EnrolledList([], [])

    def refuse(rows: Sequence[EnrolmentRow], problem: object) -> None:
        lines = f"line{'s' * (len(rows) > 1)} {', '.join(str(row.line) for row in rows)}"
        named = [row.problem for row in rows if row.problem]
        message = " ".join(named) or f"{path}, {lines}: {problem}"
        result.problems.append(f"Refused {rows[0].subject!r}: {message}")
        _log.error("%s", result.problems[-1])

    by_subject = defaultdict(list)
    for row in read_enrolment_list(path, camera=as_camera(camera)):
        try:
            by_subject[subject_name(row.subject)].append(row)
        except InputError as error:
            refuse([row], error)
    if gallery.store.database.exists():
        gallery.store.purge()  # A wrong key shows now, before any work.
    accepted, terms = {}, {}
    for subject, rows in by_subject.items():
        try:
            if any(row.problem for row in rows):
                raise InputError
            if not replace:
                gallery.store.check_vacant(subject)
            terms[subject] = _terms(rows, usual)
            accepted[subject] = _sources(rows, shape_only)
        except (InputError, AlreadyEnrolledError) as error:
            refuse(rows, error)

    add = partial(gallery.add, replace=replace, allow_duplicate=allow_duplicate)
    with closing(
        workers.map_gallery(_person_or_problem, gallery, list(accepted.values()))
    ) as people:
        made = tracked(people, "Enrolling", total=len(accepted))
        for subject, person in zip(accepted, made, strict=True):
            try:
                if isinstance(person, InputError):
                    refuse(by_subject[subject], person)
                else:
                    result.entries.append(add(subject, person, **vars(terms[subject])))
            except (InputError, AlreadyEnrolledError) as error:
                refuse(by_subject[subject], error)
    return result


def _terms(rows: Sequence[EnrolmentRow], usual: Terms) -> Terms:
    consents = {consent_note(row.consent) for row in rows if row.consent}
    expiries = {expiry_time(row.expires): row.expires for row in rows if row.expires}
    if len(consents) > 1 or len(expiries) > 1:
        raise InputError("their rows disagree on the consent or the expiry. Give each only once.")
    return Terms(next(iter(consents), usual.consent), next(iter(expiries.values()), usual.expires))


def _sources(rows: Sequence[EnrolmentRow], shape_only: bool) -> Sources:
    """The first depth image gives the shape, and every photo the texture."""
    first, *others = sorted(rows, key=lambda row: row.depth is None)
    files = [row.path.absolute() for row in (first, *others) if row.path]
    if first.depth is None:
        return Sources(files, shape_only=shape_only)
    return Sources(files, None, first.depth.absolute(), first.camera, shape_only)


def _person_or_problem(gallery: Gallery, sources: Sources) -> Person | InputError:
    try:
        return sources.person(gallery.engine)
    except InputError as error:
        return error
