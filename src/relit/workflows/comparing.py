"""Many probes against a whole gallery. Workers get photos and ids, never a probe's label."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.errors import GalleryError, IncomparableError, InputError, NotAcquiredError
from relit.gallery.gallery import Gallery
from relit.gallery.store import Card
from relit.geometry.window import crop
from relit.io.colour import to_integers
from relit.lighting.poor_camera import photograph
from relit.matching.attempts.attempt import Attempt
from relit.matching.engine.fitted import Fitted
from relit.matching.engine.probe import Probe, acquire
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import FACE_WINDOW_MM, Pose
from relit.workflows.parallel import Workers

_MOST_PROBES_A_TASK, _FEWEST_TASKS = 16, 32
_HELD_PIXEL_BYTES = 200_000_000
_RENDER_SIDE, _SPOILED_SIDE = 320, 192


@dataclass(frozen=True)
class Spoiled:
    """A photo as a poor camera would have taken it, synthetically."""

    path: Path
    seed: int


Shown = Path | Spoiled | int | InputError
"""A probe: a photo or clip, the id of an enrolled face to draw, or what is wrong with its row."""


@dataclass(frozen=True, eq=False)
class Row:
    """A probe's (N,) scores, NaN where not acquired. `problem` is set if it could not be read."""

    scores: Array
    problem: str | None = None


@dataclass(frozen=True, eq=False)
class Columns:
    """The N people of a gallery, by name, with their enrolments' ids and their score scales."""

    subjects: list[str]
    ids: Array
    scales: Array

    @classmethod
    def of(cls, gallery: Gallery, matcher: str) -> "Columns":
        judge = gallery.judge(matcher)
        gallery.store.purge()
        people = [
            (card.entry.subject, card.id, judge.scale(textured=card.entry.textured))
            for card in gallery.store.cards(gallery.store.ids())
        ]
        if not people:
            raise GalleryError(f"Nobody is enrolled in {gallery.path}.")
        subjects, ids, names = zip(*sorted(people), strict=True)
        return cls(list(subjects), np.array(ids), np.array(names))

    def by_scale(self) -> dict[str, Array]:
        """The columns of each scale."""
        return {str(each): np.flatnonzero(self.scales == each) for each in np.unique(self.scales)}


def as_probe(face: Face) -> Array:
    """The frontal render that stands in for an enrolled person in E-normalisation."""
    view = View(Pose.looking(_RENDER_SIDE, side_mm=300))
    return render(face, view, (_RENDER_SIDE, _RENDER_SIDE))


def compare(
    gallery: Gallery,
    ids: Array,
    probes: Sequence[Shown],
    matcher: str,
    workers: Workers,
    fitted: Fitted | None = None,
) -> Generator[Row, None, None]:
    """Yield each probe's scores against the enrolments `ids`, in order.

    What is `fitted` takes the place of the gallery's own.
    """
    size = int(np.clip(len(probes) // _FEWEST_TASKS, 1, _MOST_PROBES_A_TASK))
    tasks = [probes[start : start + size] for start in range(0, len(probes), size)]
    with closing(
        workers.map_gallery(_Job(ids, matcher, fitted or Fitted()), gallery, tasks)
    ) as results:
        for rows in results:
            yield from rows


@dataclass(frozen=True, eq=False, repr=False)
class _Job:
    ids: Array
    matcher: str
    fitted: Fitted

    def __call__(self, gallery: Gallery, shown: Sequence[Shown]) -> list[Row]:
        """Probes are held together, so that each person is decoded once for all of them."""
        rows: list[Row] = []
        held: list[tuple[Probe, Row]] = []
        for each in shown:
            row = Row(np.full(len(self.ids), np.nan))
            try:
                with suppress(NotAcquiredError):
                    held.append((probe_of(gallery, each), row))
            except InputError as error:
                row = Row(row.scores, str(error))
            rows.append(row)
            if sum(probe.held_bytes for probe, _ in held) > _HELD_PIXEL_BYTES:
                self._fill(gallery, held)
                held = []
        if held:
            self._fill(gallery, held)
        return rows

    def _fill(self, gallery: Gallery, held: list[tuple[Probe, Row]]) -> None:
        judge = gallery.judge(self.matcher)
        judge = replace(judge, fitted=judge.fitted | self.fitted)
        columns = {each: column for column, each in enumerate(self.ids.tolist())}
        for card in cards_of(gallery, self.ids):
            person = gallery.roster.of(card)
            for probe, row in held:
                with suppress(NotAcquiredError, IncomparableError):
                    row.scores[columns[card.id]] = judge.score(judge.pair(probe, person))


def probe_of(gallery: Gallery, shown: Shown) -> Probe:
    if isinstance(shown, InputError):
        raise shown
    if isinstance(shown, Path):
        return Attempt([shown]).probe(gallery.engine)
    if isinstance(shown, Spoiled):
        clean, reach = acquire(shown.path, gallery.engine), 1.6
        window = replace(clean.found.window, angle=0).scaled(reach)
        photo, _ = photograph(
            crop(clean.photo.pixels, window, _SPOILED_SIDE),
            np.random.default_rng(shown.seed),
            pixel_mm=reach * FACE_WINDOW_MM / _SPOILED_SIDE,
            harshness=0.8,
        )
        return acquire(to_integers(photo), gallery.engine)
    (card,) = cards_of(gallery, np.array([shown]))
    return acquire(as_probe(gallery.roster.of(card).face), gallery.engine)


def cards_of(gallery: Gallery, ids: Array) -> Iterator[Card]:
    count = 0
    for card in gallery.store.cards(ids):
        count += 1
        yield card
    if count != len(ids):
        raise GalleryError(f"Someone left {gallery.path} while it was being scored. Start again.")
