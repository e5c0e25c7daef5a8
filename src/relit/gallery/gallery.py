"""The gallery as users meet it."""

import builtins
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.gallery.entries import (
    Entry,
    UnknownSubjectError,
    consent_note,
    expiry_time,
    subject_name,
)
from relit.gallery.judge import Judge
from relit.gallery.models import models_in_use
from relit.gallery.people import People
from relit.gallery.pictures import Explanation, relit_in_frame
from relit.gallery.results import Identification, Verification
from relit.gallery.seal import find_key
from relit.gallery.shortlist import Shortlist
from relit.gallery.sources import CameraLike, Source, Sources, Upload, as_camera
from relit.gallery.store import Card, Store
from relit.io.files import PathLike
from relit.io.outputs import check_not_inputs
from relit.io.photo import PhotoLike, write_photo
from relit.io.scan import Scan, write_scan
from relit.matching.matchers import DEFAULT_MATCHER, score_scale
from relit.matching.pair import Pair
from relit.matching.person import Person, signature_kind
from relit.matching.probe import Probe, acquire
from relit.matching.thresholds import DEFAULT_FMR, DEFAULT_FPIR, Tail, check_rate, shipped_tails

SHORTLIST = 16
_LONGEST_SHORTLIST = 1000


class Gallery:
    """The people enrolled in one file, which the first enrolment makes.

    Threads may share one `Gallery`, and processes one file. With a `key` or a `key_file` (else
    `RELIT_KEY` or `RELIT_KEY_FILE`) a new gallery is encrypted. A photo is a path, bytes, a Pillow
    image or an RGB array. Failures raise `relit.errors.RelitError`.
    """

    def __init__(
        self, path: PathLike, *, key: str | bytes | None = None, key_file: PathLike | None = None
    ) -> None:
        self.path, self.key = Path(path), find_key(key, key_file)
        self._own_files = [self.path.absolute(), key_file or os.environ.get("RELIT_KEY_FILE")]
        self.store = Store(self.path, self.key)
        self.people = People(self.store)
        self._shortlist = Shortlist(self.store, self.people)

    def enroll(
        self,
        subject: str,
        *files: Source,
        texture: PhotoLike | None = None,
        depth: PathLike | bytes | Array | None = None,
        camera: CameraLike | None = None,
        shape_only: bool = False,
        face: int | None = None,
        replace: bool = False,
        consent: str | None = None,
        expires: datetime | date | str | None = None,
    ) -> Entry:
        """Enrol from a scan, from `depth` with its `camera` and photo, or from photos.

        `consent` is a note of how the person agreed. At `expires` they are erased.
        """
        subject, consent, expires = (
            subject_name(subject),
            consent_note(consent),
            expiry_time(expires),
        )
        if not replace:
            self.store.check_vacant(subject)
        person = Sources(files, texture, depth, as_camera(camera), shape_only, face).person()
        return self.add(subject, person, replace=replace, consent=consent, expires=expires)

    def enroll_bytes(
        self,
        subject: str,
        files: Sequence[tuple[str, bytes]],
        *,
        texture: bytes | None = None,
        depth: bytes | None = None,
        camera: CameraLike | None = None,
        shape_only: bool = False,
        face: int | None = None,
        replace: bool = False,
        consent: str | None = None,
        expires: datetime | date | str | None = None,
    ) -> Entry:
        """Enrol from (file name, content) pairs that may come from anyone. No file is opened."""
        contents = [content for _, content in files] + [texture or b"", depth or b""]
        if not all(isinstance(content, bytes) for content in contents):
            raise InputError("enroll_bytes takes the content of each file as bytes.")
        return self.enroll(
            subject,
            *(Upload(*file) for file in files),
            texture=texture,
            depth=depth,
            camera=camera,
            shape_only=shape_only,
            face=face,
            replace=replace,
            consent=consent,
            expires=expires,
        )

    def add(
        self,
        subject: str,
        person: Person,
        *,
        replace: bool = False,
        consent: str | None = None,
        expires: datetime | date | str | None = None,
    ) -> Entry:
        """Store a person whom `relit.gallery.enrolment` has made."""
        now, textured = datetime.now(UTC).replace(microsecond=0), person.face.texture is not None
        entry = Entry(
            subject_name(subject), now, textured, consent_note(consent), expiry_time(expires)
        )
        card = Card(entry, signature_kind(person), person.signature)
        self.store.add([(card, person.to_bytes())], models=models_in_use(), replacing=replace)
        return entry

    def verify(
        self,
        subject: str,
        photo: PhotoLike,
        *,
        fmr: float = DEFAULT_FMR,
        matcher: str = DEFAULT_MATCHER,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
        explain: PathLike | None = None,
    ) -> Verification:
        """Decide whether a photo shows `subject`, letting the share `fmr` of impostors through.

        `face` picks among several, from 0 at the left. `explain` names a picture to write.
        """
        if explain is not None:
            self.check_outputs([explain], [photo, landmarks])
        subject, person, judge = subject_name(subject), self.person(subject), self.judge(matcher)
        threshold = judge.threshold(score_scale(matcher, person), fmr)
        try:
            pair = Pair(acquire(photo, face=face, landmarks=landmarks), person)
            result = judge.verify(subject, pair, fmr)
            if explain is not None:
                write_photo(explain, Explanation.of(result, pair).picture())
        except NotAcquiredError as error:
            return Verification("not_acquired", subject, None, threshold, str(error))
        return result

    def identify(
        self,
        photo: PhotoLike,
        *,
        top: int = 5,
        fpir: float = DEFAULT_FPIR,
        shortlist: int = SHORTLIST,
        matcher: str = DEFAULT_MATCHER,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
    ) -> Identification:
        """Find who a photo shows, giving the share `fpir` of strangers somebody's name.

        The `top` nearest signatures are compared in 3D, and up to `shortlist` while none matches.
        """
        check_rate(fpir, "fpir")
        if not (0 < top <= _LONGEST_SHORTLIST and 0 < shortlist <= _LONGEST_SHORTLIST):
            raise InputError(f"--top and --shortlist are from 1 to {_LONGEST_SHORTLIST}.")
        judge = self.judge(matcher)
        try:
            probe = acquire(photo, face=face, landmarks=landmarks)
            cards, people = self._shortlist.search(probe, max(top, shortlist))
        except NotAcquiredError as error:
            return Identification("not_acquired", reason=str(error))
        return judge.identify(self._pairs(probe, cards), people=people, fpir=fpir, top=top)

    def explain(
        self,
        subject: str,
        photo: PhotoLike,
        *,
        fmr: float = DEFAULT_FMR,
        matcher: str = DEFAULT_MATCHER,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
    ) -> Explanation:
        """Verify, with pictures. A photo that gives none raises `NotAcquiredError`."""
        person, judge = self.person(subject), self.judge(matcher)
        pair = Pair(acquire(photo, face=face, landmarks=landmarks), person)
        return Explanation.of(judge.verify(subject_name(subject), pair, fmr), pair)

    def relight(
        self,
        subject: str,
        photo: PhotoLike,
        output: PathLike | None = None,
        *,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
    ) -> Array:
        """Draw `subject` in a photo's pose, light and frame, as uint8 RGB; also into `output`."""
        self.check_outputs([output] if output else [], [photo, landmarks])
        person = self.person(subject)
        picture = relit_in_frame(Pair(acquire(photo, face=face, landmarks=landmarks), person))
        if output:
            write_photo(output, picture)
        return picture

    def export(self, subject: str, output: PathLike | None = None) -> Scan:
        """A person's textured mesh; also written to `output`, as GLB or OBJ."""
        scan = self.person(subject).face.to_scan()
        if output:
            self.check_outputs([output, f"{output}.mtl", f"{output}.png"])
            write_scan(output, scan)
        return scan

    def remove(self, subject: str) -> None:
        """Erase a person's template and name from the file."""
        self.people.forget(self.store.remove(subject_name(subject)))

    def list(self) -> builtins.list[Entry]:
        """Everyone enrolled, by name."""
        self.store.purge()
        entries = (card.entry for card in self.store.cards(self.store.ids()))
        return sorted(entries, key=lambda entry: entry.subject)

    def person(self, subject: str) -> Person:
        return self.people.of(self.store.card(subject_name(subject)))

    def models(self) -> dict[str, str]:
        """The name of each model that has helped to enrol someone here, by its SHA-256."""
        return dict(self.store.setting("models"))

    def judge(self, matcher: str = DEFAULT_MATCHER) -> Judge:
        return Judge(matcher, shipped_tails() | self.calibration())

    def calibration(self) -> dict[str, Tail]:
        """The gallery's own impostor tails by score scale, which replace the shipped ones."""
        return {scale: Tail(**tail) for scale, tail in self.store.setting("tails").items()}

    def set_calibration(self, tails: Mapping[str, Tail]) -> None:
        self.store.change_setting("tails", {scale: asdict(tail) for scale, tail in tails.items()})

    def check_outputs(self, outputs: Sequence[PathLike], inputs: Sequence[object] = ()) -> None:
        """Refuse to write over the gallery, its key, or those of `inputs` that are files."""
        files = [*self._own_files, *inputs]
        check_not_inputs(outputs, (each for each in files if isinstance(each, str | os.PathLike)))

    def create(self) -> None:
        """Make the file now, with nobody in it, unless it exists."""
        self.store.database.create()

    def close(self) -> None:
        """Let go of the file. The next call opens it again."""
        self.store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _pairs(self, probe: Probe, cards: Sequence[Card]) -> Iterator[tuple[str, Pair]]:
        for card in cards:
            with suppress(UnknownSubjectError):  # Removed since the shortlist was drawn.
                yield card.entry.subject, Pair(probe, self.people.of(card))
