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
from relit.matching.engine.pair import Matcher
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
    def of(cls, gallery: Gallery, matcher: str | Matcher) -> Columns:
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
    matcher: str | Matcher,
    workers: Workers,
    fitted: Fitted | None = None,
) -> Generator[Row]:
    """Yield each probe's scores against the enrolments `ids`, in order.

    What is `fitted` takes the place of the gallery's own.
    """
    with closing(compare_by_each(gallery, ids, probes, [matcher], workers, fitted)) as results:
        yield from (row for (row,) in results)


def compare_by_each(
    gallery: Gallery,
    ids: Array,
    probes: Sequence[Shown],
    matchers: Sequence[str | Matcher],
    workers: Workers,
    fitted: Fitted | None = None,
) -> Generator[list[Row]]:
    """`compare`, with a row for each matcher. They share each probe and each pair's fit."""
    size = int(np.clip(len(probes) // _FEWEST_TASKS, 1, _MOST_PROBES_A_TASK))
    tasks = [probes[start : start + size] for start in range(0, len(probes), size)]
    job = _Job(ids, matchers, fitted or Fitted())
    with closing(workers.map_gallery(job, gallery, tasks)) as results:
        for task in results:
            yield from task


@dataclass(frozen=True, eq=False, repr=False)
class _Job:
    ids: Array
    matchers: Sequence[str | Matcher]
    fitted: Fitted

    def __call__(self, gallery: Gallery, shown: Sequence[Shown]) -> list[list[Row]]:
        """Probes are held together, so that each person is decoded once for all of them."""
        rows: list[list[Row]] = []
        held: list[tuple[Probe, Array]] = []
        for each in shown:
            scores, problem = np.full((len(self.matchers), len(self.ids)), np.nan), None
            try:
                with suppress(NotAcquiredError):
                    held.append((probe_of(gallery, each), scores))
            except InputError as error:
                problem = str(error)
            rows.append([Row(line, problem) for line in scores])
            if sum(probe.held_bytes for probe, _ in held) > _HELD_PIXEL_BYTES:
                self._fill(gallery, held)
                held = []
        if held:
            self._fill(gallery, held)
        return rows

    def _fill(self, gallery: Gallery, held: list[tuple[Probe, Array]]) -> None:
        first = gallery.judge(self.matchers[0])
        judges = [
            replace(first, matcher=x, fitted=first.fitted | self.fitted) for x in self.matchers
        ]
        columns = {each: column for column, each in enumerate(self.ids.tolist())}
        for card in cards_of(gallery, self.ids):
            person = gallery.roster.of(card)
            for probe, scores in held:
                pair = judges[0].pair(probe, person)
                for judge, line in zip(judges, scores, strict=True):
                    with suppress(NotAcquiredError, IncomparableError):
                        line[columns[card.id]] = judge.score(pair)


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
