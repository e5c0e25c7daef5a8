"""The gallery as users meet it."""

import builtins
import os
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError, Option
from relit.gallery.backup import write_backup
from relit.gallery.calibration import StoredCalibration
from relit.gallery.entries import (
    Entry,
    Expiry,
    Terms,
    UnknownSubjectError,
    subject_name,
)
from relit.gallery.events import Action
from relit.gallery.log import Log
from relit.gallery.pictures import Explanation, LightLike, portrait, relit_in_frame
from relit.gallery.recognition import Claim, Search
from relit.gallery.registrar import Registrar
from relit.gallery.roster import Roster
from relit.gallery.seal import find_key
from relit.gallery.shortlist import Shortlist
from relit.gallery.sources import CameraLike, Source, Sources, as_camera
from relit.gallery.store import Store
from relit.gallery.tokens import Tokens
from relit.io.files import PathLike, Upload
from relit.io.outputs import check_not_inputs
from relit.io.photo import PhotoLike, write_photo
from relit.io.scan import Scan, write_scan
from relit.matching.attempts.attempt import Attempt, Footage
from relit.matching.decisions.judge import Judge
from relit.matching.decisions.results import Identification, Verification
from relit.matching.engine.engine import Engine
from relit.matching.engine.pair import Matcher, Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import acquire
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import (
    DEFAULT_FMR,
    DEFAULT_FPIR,
)
from relit.threads import one_thread

SHORTLIST = 16


class NoPicturesError(NotAcquiredError):
    """An attempt that gave `explain` nothing to draw. It was still decided: see `verification`."""

    verification: Verification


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
        self._registrar = Registrar(self.store, self.roster, self._shortlist, self.engine)
        self.tokens, self.log = Tokens(self.store.database), Log(self.store)
        weakref.finalize(self, self.log.close)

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
        add: bool = False,
        consent: str | None = None,
        expires: Expiry = None,
        allow_duplicate: bool = False,
    ) -> Entry:
        """Enrol from a scan, from `depth` with its `camera` and photo, or from photos.

        `consent` is a note of how the person agreed. At `expires` they stop matching, and a day
        later they are erased. With `replace`, both stay as they were unless given. A face that is
        surely enrolled under another name is refused without `allow_duplicate`. With `add`, the
        files improve someone who is enrolled, and must show them.
        """
        subject, terms = subject_name(subject), Terms(consent, expires)
        sources = Sources(files, texture, depth, as_camera(camera), shape_only, face)
        if add:
            if replace:
                raise InputError("Give ", Option("add"), " or ", Option("replace"), ", not both.")
            return self._registrar.improve(subject, sources, terms, self.judge(), allow_duplicate)
        if not replace:
            self.store.check_vacant(subject)
        person = sources.person(self.engine)
        return self._registrar.admit(subject, person, terms, replace, allow_duplicate)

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
        add: bool = False,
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
            add=add,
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
        terms = Terms(consent, expires)
        return self._registrar.admit(subject_name(subject), person, terms, replace, allow_duplicate)

    def edit(
        self,
        subject: str,
        *,
        name: str | None = None,
        consent: str | None = None,
        expires: Expiry = None,
    ) -> Entry:
        """Rename a person, or change their consent or expiry ("never" lifts it). No score moves."""
        if name is None and consent is None and expires is None:
            raise InputError(
                "Give ", Option("name"), ", ", Option("consent"), " or ", Option("expires"), "."
            )
        subject, terms = subject_name(subject), Terms(consent, expires)
        name = subject if name is None else subject_name(name)
        return self.store.edit(subject, lambda old: replace(terms.applied_to(old), subject=name))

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
            return self._logged(self._claim(subject, matcher, fmr).verify(attempt))
        self.check_outputs([explain], [*attempt.footage, landmarks])
        result = self._explained(self._claim(subject, matcher, fmr), attempt)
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
        return self._logged(search.identify(attempt, compared=shortlist, top=top))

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
        """Verify, with pictures. An attempt that gives none raises `NoPicturesError`."""
        attempt = Attempt((photo, *more), face, landmarks, as_camera(camera), live)
        result = self._explained(self._claim(subject, matcher, fmr), attempt)
        if isinstance(result, Verification):
            error = NoPicturesError(result.reason or "")
            error.verification = result
            raise error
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
        self.log.record("export", subject, "done", "render")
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
        self.log.record("export", subject, "done", "relight")
        if output:
            write_photo(output, picture, private=True)
        return picture

    def export(self, subject: str, output: PathLike | None = None) -> Scan:
        """A person's textured mesh; also written to `output`, as GLB, OBJ or PLY."""
        person = self.person(subject)
        scan = replace(person.face.to_scan(), size=person.size)
        if output:
            self.check_outputs([output, f"{output}.mtl", f"{output}.png"])
            write_scan(output, scan)
        self.log.record("export", subject, "done", "mesh")
        return scan

    def remove(self, subject: str) -> None:
        """Erase a person's record and name from the file."""
        self._shortlist.forget(self.store.remove(subject_name(subject)))
        self.roster.catch_up()

    def list(self) -> builtins.list[Entry]:
        """Everyone enrolled, by name."""
        self.store.purge()
        self.log.tidy()
        entries = (card.entry for card in self.store.cards(self.store.ids()))
        return sorted(entries, key=lambda entry: entry.subject)

    def backup(
        self,
        copy: PathLike,
        *,
        new_key: str | bytes | None = None,
        new_key_file: PathLike | None = None,
    ) -> None:
        """Write a consistent copy to a new file, under a new key or else the gallery's own."""
        is_same = new_key is None and new_key_file is None
        write_backup(
            self.store, Path(copy), self.key if is_same else find_key(new_key, new_key_file)
        )
        self.log.record("backup", None, "done", None if is_same else "new key")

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
        self.log.close()
        self.store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _claim(self, subject: str, matcher: str | Matcher, fmr: float) -> Claim:
        try:
            person = self.person(subject)
        except UnknownSubjectError:
            self.log.record("verify", subject, "not_enrolled")
            raise
        return Claim(self.judge(matcher), subject_name(subject), person, fmr)

    def _explained(self, claim: Claim, attempt: Attempt) -> Verification | Explanation:
        result = claim.explain(attempt)
        if isinstance(result, Verification):
            return self._logged(result)
        self._logged(result.verification, explained=True)
        return result

    def _logged[Decided: (Verification, Identification)](
        self, result: Decided, explained: bool = False
    ) -> Decided:
        action: Action = "verify" if isinstance(result, Verification) else "identify"
        notes = {"live": result.live, "not live": result.live is False, "explained": explained}
        detail = ", ".join(note for note, holds in notes.items() if holds)
        self.log.record(action, result.subject, result.decision, detail or None)
        return result
