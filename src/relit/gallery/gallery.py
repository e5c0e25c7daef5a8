"""The gallery as users meet it."""

import builtins
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError, Option
from relit.gallery.calibration import StoredCalibration
from relit.gallery.entries import (
    DuplicateFaceError,
    Entry,
    Expiry,
    Terms,
    subject_name,
)
from relit.gallery.pictures import Explanation, LightLike, portrait, relit_in_frame
from relit.gallery.recognition import Claim, Search
from relit.gallery.roster import Roster
from relit.gallery.seal import find_key
from relit.gallery.shortlist import Shortlist
from relit.gallery.sources import CameraLike, Source, Sources, as_camera
from relit.gallery.store import Card, Store
from relit.io.files import PathLike, Upload
from relit.io.outputs import check_not_inputs
from relit.io.photo import PhotoLike, write_photo
from relit.io.scan import Scan, write_scan
from relit.matching.attempts.attempt import Attempt, Footage
from relit.matching.decisions.judge import Judge
from relit.matching.decisions.results import Identification, Verification
from relit.matching.engine import signatures
from relit.matching.engine.engine import Engine
from relit.matching.engine.pair import Matcher, Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import (
    DEFAULT_FMR,
    DEFAULT_FPIR,
    rate_per_comparison,
)
from relit.threads import one_thread

SHORTLIST = 16
_NEWCOMERS_REFUSED = 3e-4
"""The share of new people who may be taken for someone enrolled, whatever the gallery's size."""
_ONLY_TWINS_ABOVE = 0.85
"""A cosine of signatures. The tail would pass 1 in a large gallery, and then refuse nobody."""


class Gallery:
    """The people enrolled in one file, which the first enrolment makes.

    Threads may share one `Gallery`, and processes one file. With a `key` or a `key_file` (else
    `RELIT_KEY` or `RELIT_KEY_FILE`) a new gallery is encrypted. The `engine` is by default
    the one that the environment names when the gallery is opened. A photo is a path, bytes, a
    Pillow image or an RGB array. Failures raise `relit.errors.RelitError`.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        key: str | bytes | None = None,
        key_file: PathLike | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.path, self.key = Path(path), find_key(key, key_file)
        self._own_files = [self.path.absolute(), key_file or os.environ.get("RELIT_KEY_FILE")]
        self.store = Store(self.path, self.key)
        self.engine = engine or Engine.from_environment()
        self.roster = Roster(self.store, self.engine)
        self._shortlist = Shortlist(self.store, self.roster, self.engine)
        self.calibration = StoredCalibration(self.store, self.engine)

    @one_thread()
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
        expires: Expiry = None,
        allow_duplicate: bool = False,
    ) -> Entry:
        """Enrol from a scan, from `depth` with its `camera` and photo, or from photos.

        `consent` is a note of how the person agreed. At `expires` they stop matching, and a day
        later they are erased. With `replace`, both stay as they were unless given. A face that is
        surely enrolled under another name is refused without `allow_duplicate`.
        """
        subject = subject_name(subject)
        Terms(consent, expires)
        if not replace:
            self.store.check_vacant(subject)
        person = Sources(files, texture, depth, as_camera(camera), shape_only, face).person(
            self.engine
        )
        return self.add(
            subject,
            person,
            replace=replace,
            consent=consent,
            expires=expires,
            allow_duplicate=allow_duplicate,
        )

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
        expires: Expiry = None,
        allow_duplicate: bool = False,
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
            allow_duplicate=allow_duplicate,
        )

    def add(
        self,
        subject: str,
        person: Person,
        *,
        replace: bool = False,
        consent: str | None = None,
        expires: Expiry = None,
        allow_duplicate: bool = False,
    ) -> Entry:
        """Store a person whom `relit.gallery.enrolment` has made."""
        subject = subject_name(subject)
        earlier = self.store.entry(subject) if replace else None
        entry = Terms(consent, expires).entry(subject, textured=person.textured, earlier=earlier)
        card = self.roster.signed(Card(entry, "", np.empty(0)), person)
        if not allow_duplicate and self.store.database.exists():
            self._check_new_face(card)
        self.store.add([(card, person.to_bytes())], models=self.engine.models, replacing=replace)
        return entry

    @one_thread()
    def verify(
        self,
        subject: str,
        photo: Footage,
        *more: Footage,
        live: bool = False,
        fmr: float = DEFAULT_FMR,
        matcher: str | Matcher = DEFAULT_MATCHER,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
        camera: CameraLike | None = None,
        explain: PathLike | None = None,
    ) -> Verification:
        """Decide whether one attempt shows `subject`, letting the share `fmr` of impostors through.

        `face` picks among several, from 0 at the left. `explain` names a picture to write.
        """
        attempt = Attempt((photo, *more), face, landmarks, as_camera(camera), live)
        if explain is None:
            return self._claim(subject, matcher, fmr).verify(attempt)
        self.check_outputs([explain], [*attempt.footage, landmarks])
        result = self._claim(subject, matcher, fmr).explain(attempt)
        if isinstance(result, Verification):
            return result
        write_photo(explain, result.picture(), private=True)
        return result.verification

    @one_thread()
    def identify(
        self,
        photo: Footage,
        *,
        live: bool = False,
        top: int = 5,
        fpir: float = DEFAULT_FPIR,
        shortlist: int = SHORTLIST,
        matcher: str | Matcher = DEFAULT_MATCHER,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
        camera: CameraLike | None = None,
    ) -> Identification:
        """Find who one attempt shows, giving the share `fpir` of strangers somebody's name.

        The `shortlist` people with the nearest signatures are compared, and the `top` are shown.
        """
        search = Search(self.judge(matcher), self.roster, self._shortlist, fpir)
        attempt = Attempt((photo,), face, landmarks, as_camera(camera), live)
        return search.identify(attempt, compared=shortlist, top=top)

    @one_thread()
    def explain(
        self,
        subject: str,
        photo: Footage,
        *more: Footage,
        live: bool = False,
        fmr: float = DEFAULT_FMR,
        matcher: str | Matcher = DEFAULT_MATCHER,
        face: int | None = None,
        landmarks: Array | PathLike | None = None,
        camera: CameraLike | None = None,
    ) -> Explanation:
        """Verify, with pictures. A photo that gives none raises `NotAcquiredError`."""
        attempt = Attempt((photo, *more), face, landmarks, as_camera(camera), live)
        result = self._claim(subject, matcher, fmr).explain(attempt)
        if isinstance(result, Verification):
            raise NotAcquiredError(result.reason or "")
        return result

    @one_thread()
    def render(
        self,
        subject: str,
        output: PathLike | None = None,
        *,
        yaw: float = 0,
        pitch: float = 0,
        light: LightLike | None = None,
    ) -> Array:
        """Draw `subject`, turned and lit from an azimuth and elevation in degrees, as uint8 RGB."""
        self.check_outputs([output] if output else [])
        picture = portrait(self.person(subject).face, yaw=yaw, pitch=pitch, light=light)
        if output:
            write_photo(output, picture, private=True)
        return picture

    @one_thread()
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
        picture = relit_in_frame(
            Pair(acquire(photo, self.engine, face=face, landmarks=landmarks), person)
        )
        if output:
            write_photo(output, picture, private=True)
        return picture

    def export(self, subject: str, output: PathLike | None = None) -> Scan:
        """A person's textured mesh; also written to `output`, as GLB, OBJ or PLY."""
        scan = self.person(subject).face.to_scan()
        if output:
            self.check_outputs([output, f"{output}.mtl", f"{output}.png"])
            write_scan(output, scan)
        return scan

    def remove(self, subject: str) -> None:
        """Erase a person's record and name from the file."""
        self._shortlist.forget(self.store.remove(subject_name(subject)))
        self.roster.catch_up()

    def list(self) -> builtins.list[Entry]:
        """Everyone enrolled, by name."""
        self.store.purge()
        entries = (card.entry for card in self.store.cards(self.store.ids()))
        return sorted(entries, key=lambda entry: entry.subject)

    def person(self, subject: str) -> Person:
        self.roster.catch_up()
        return self.roster.of(self.store.card(subject_name(subject)))

    def models(self) -> dict[str, str]:
        """The name of each model that has helped to enrol someone here, by its SHA-256."""
        return dict(self.store.setting("models"))

    def judge(self, matcher: str | Matcher = DEFAULT_MATCHER) -> Judge:
        self.roster.catch_up()
        fitted = self.engine.fitted | self.calibration.read()
        return Judge(matcher, self.engine, fitted, self.roster.cohort)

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

    def _check_new_face(self, card: Card) -> None:
        if not (tail := self.engine.fitted.tails.get(signatures.scale(card.kind))):
            return  # Without the stock embeddings, no likeness is sure enough.
        others, people = self._shortlist.likest(card)
        surely = tail.threshold(rate_per_comparison(_NEWCOMERS_REFUSED, max(people, 1)))
        surely = min(surely, _ONLY_TWINS_ABOVE)
        for other in others:
            name = other.entry.subject
            alike = other.kind == card.kind and other.signature @ card.signature > surely
            if alike and name != card.entry.subject:
                raise DuplicateFaceError(
                    f"This face is enrolled already, as {name!r}. If it is their twin's, give ",
                    Option("allow_duplicate"),
                    ".",
                )

    def _claim(self, subject: str, matcher: str | Matcher, fmr: float) -> Claim:
        person = self.person(subject)
        return Claim(self.judge(matcher), subject_name(subject), person, fmr)
