"""Enrolling everyone in a list or a folder."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from relit.errors import InputError, Option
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
from relit.workflows.folders import read_enrolment_folder
from relit.workflows.parallel import ALL_CORES, Workers
from relit.workflows.progress import tracked

_log = logging.getLogger("relit")


@dataclass(frozen=True)
class EnrolledList:
    """Who was enrolled, a message for each refusal that names its place, and who was skipped."""

    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def enroll_list(
    gallery: Gallery,
    path: PathLike,
    *,
    camera: CameraLike | None = None,
    shape_only: bool = False,
    replace: bool = False,
    skip_existing: bool = False,
    consent: str | None = None,
    expires: Expiry = None,
    allow_duplicate: bool = False,
    workers: Workers = ALL_CORES,
) -> EnrolledList:
    """Enrol each subject from all of their rows, or not at all; the others go on.

    `consent` and `expires` serve those whose rows give none.
    """

    def place(rows: Sequence[EnrolmentRow]) -> str:
        return f"{path}, line{'s' * (len(rows) > 1)} {', '.join(str(row.line) for row in rows)}"

    batch = _Batch(gallery, place, Terms(consent, expires), replace, skip_existing, allow_duplicate)
    return batch.enrol(read_enrolment_list(path, camera=as_camera(camera)), shape_only, workers)


def enroll_folder(
    gallery: Gallery,
    folder: PathLike,
    *,
    shape_only: bool = False,
    replace: bool = False,
    skip_existing: bool = False,
    consent: str | None = None,
    expires: Expiry = None,
    allow_duplicate: bool = False,
    workers: Workers = ALL_CORES,
) -> EnrolledList:
    """Enrol a person from the files of each subfolder, under its name, as `enroll_list` does."""

    def place(rows: Sequence[EnrolmentRow]) -> str:
        return str(Path(folder, rows[0].subject))

    batch = _Batch(gallery, place, Terms(consent, expires), replace, skip_existing, allow_duplicate)
    return batch.enrol(read_enrolment_folder(folder), shape_only, workers)


@dataclass(frozen=True)
class _Batch:
    gallery: Gallery
    place: Callable[[Sequence[EnrolmentRow]], str]
    usual: Terms
    replace: bool
    skip_existing: bool
    allow_duplicate: bool
    result: EnrolledList = field(default_factory=EnrolledList)

    def __post_init__(self) -> None:
        if self.replace and self.skip_existing:
            raise InputError(
                "Give ", Option("replace"), " or ", Option("skip_existing"), ", not both."
            )

    def enrol(
        self, rows: Sequence[EnrolmentRow], shape_only: bool, workers: Workers
    ) -> EnrolledList:
        accepted = list(self._accepted(rows))
        sources = [_sources(own, shape_only) for _, own, _ in accepted]
        add = partial(self.gallery.add, replace=self.replace, allow_duplicate=self.allow_duplicate)
        with closing(workers.map_gallery(_person_or_problem, self.gallery, sources)) as people:
            made = tracked(people, "Enrolling", total=len(accepted))
            for (subject, own, terms), person in zip(accepted, made, strict=True):
                with self._refusing(own):
                    if isinstance(person, InputError):
                        raise person
                    self.result.entries.append(add(subject, person, **vars(terms)))
        return self.result

    def _accepted(
        self, rows: Sequence[EnrolmentRow]
    ) -> Iterator[tuple[str, list[EnrolmentRow], Terms]]:
        """Each subject who is worth the work, with their rows and terms."""
        by_subject, store = defaultdict(list), self.gallery.store
        for row in rows:
            with self._refusing([row]):
                by_subject[subject_name(row.subject)].append(row)
        if store.database.exists():
            store.purge()  # A wrong key shows now, before any work.
        for subject, own in by_subject.items():
            if self.skip_existing and store.entry(subject):
                self.result.skipped.append(subject)
                continue
            with self._refusing(own):
                if any(row.problem for row in own):
                    raise InputError
                if not self.replace:
                    store.check_vacant(subject)
                yield subject, own, _terms(own, self.usual)

    @contextmanager
    def _refusing(self, rows: Sequence[EnrolmentRow]) -> Iterator[None]:
        try:
            yield
        except (InputError, AlreadyEnrolledError) as error:
            named = " ".join(row.problem for row in rows if row.problem)
            problem = f"Refused {rows[0].subject!r}: {named or f'{self.place(rows)}: {error}'}"
            self.result.problems.append(problem)
            _log.error("%s", problem)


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
