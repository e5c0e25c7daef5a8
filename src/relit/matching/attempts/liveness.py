"""Whether a head turned in front of the camera, or a picture of one did.

A head must show three views, on a path with no jump, of which each two differ as a head's do. Two
pictures of a person differ in that way too, but two of any three frames would show the same one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from relit.matching.attempts.following import Sighting
from relit.matching.attempts.parallax import Parallax, parallax
from relit.shape.finder import FoundFace
from relit.shape.template import layout

TURN_YOUR_HEAD = "turn your head slowly to one side"
_MOST_SIGHTINGS, _MOST_KEPT, _MOST_TRIES = 300, 12, 6
_MOST_ERROR_MM = 2.5
# In degrees as the landmarks give them, which is a little less than the truth.
_NEW_POSE, _LEAST_APART, _BEST_APART, _LEAST_TURN, _JUMP, _MOST_FROM_FRONT = 4, 6, 14, 17, 35, 65
# Limits of `Parallax`, chosen on half of the people of `benchmarks/liveness.py`.
_LEAST_RELIEF, _SURELY_FLAT_RELIEF, _NOISY_MISFIT, _MOST_MISFIT = -0.08, -0.25, 0.7, 0.9
_HEADS_STRAIN, _HEADS_STRAIN_A_DEGREE, _SURELY_FLAT_STRAIN = 0.024, 0.003, 0.03


@dataclass(frozen=True)
class Verdict:
    """`live` is None where the frames cannot tell. If it is true, the `sightings` proved it."""

    live: bool | None
    sightings: Sequence[Sighting]
    reason: str | None = None


def watch(sightings: Iterable[Sighting]) -> Verdict:
    """It stops reading as soon as it knows."""
    path, tries, is_flat = _Path(), 0, False
    for each in islice(sightings, _MOST_SIGHTINGS):
        if views := path.add(each):
            found = [parallax(*pair) for pair in combinations(views, 2)]
            if all(map(_is_like_a_head, found)) and sum(x.relief for x in found) > 0:
                return Verdict(True, sorted(views, key=lambda view: view.doubt))
            tries += 1
            is_flat = min(x.relief for x in found) < _SURELY_FLAT_RELIEF
            if is_flat or tries == _MOST_TRIES:
                break
    if is_flat or path.is_stretched():
        return Verdict(False, path.best, "the face moves as a picture does, not as a head")
    if path.has_jumped and not tries:
        return Verdict(False, path.best, f"the face jumps between pictures; {TURN_YOUR_HEAD}")
    cause = "the face turns too little" if path.kept and not tries else "the turn is too unclear"
    return Verdict(None, path.best, f"{cause} to tell a head from a picture; {TURN_YOUR_HEAD}")


class _Path:
    """The few frames that stand for a face's path since its last jump."""

    def __init__(self) -> None:
        self.kept: list[Sighting] = []
        self.best: list[Sighting] = []
        self.has_jumped = False
        self._last: FoundFace | None = None
        self._squeezed: list[tuple[complex, Sighting]] = []

    def add(self, new: Sighting) -> tuple[Sighting, ...]:
        """Returns three views that are worth a try, if this frame completes any."""
        self.best = [min([*self.best, new], key=lambda each: each.doubt)]
        if new.face.error_mm > _MOST_ERROR_MM:
            return ()
        if self._last and self._last.degrees_from(new.face) > _JUMP:
            self.kept, self._squeezed, self.has_jumped = [], [], True
        self._last = new.face
        if new.face.view.pose.turn > _MOST_FROM_FRONT:
            return ()
        pairs = combinations([*self._squeezed, (_squeeze(new.face), new)], 2)
        widest = max(pairs, key=lambda pair: abs(pair[0][0] - pair[1][0]), default=None)
        self._squeezed = list(widest or [(_squeeze(new.face), new)])
        if any(new.face.degrees_from(each.face) < _NEW_POSE for each in self.kept):
            return ()
        triples = [(*pair, new) for pair in combinations(self.kept, 2)]
        self.kept = [*self.kept, new][-_MOST_KEPT:]
        views = min(triples, key=_unevenness, default=())
        return views if views and np.isfinite(_unevenness(views)) else ()

    def is_stretched(self) -> bool:
        """A flat picture keeps its pose as it turns, and is squeezed instead, as no head is."""
        if len(self._squeezed) < 2:
            return False
        found = parallax(*(sighting for _, sighting in self._squeezed))
        # Noise lets a warp stray too, but leaves a misfit.
        return found.misfit < _NOISY_MISFIT and _excess_strain(found) > _SURELY_FLAT_STRAIN


def _is_like_a_head(found: Parallax) -> bool:
    fits = found.misfit < _MOST_MISFIT and _excess_strain(found) < 0
    return fits and found.relief > _LEAST_RELIEF


def _excess_strain(found: Parallax) -> float:
    return found.strain - _HEADS_STRAIN - _HEADS_STRAIN_A_DEGREE * found.degrees


def _unevenness(views: Sequence[Sighting]) -> float:
    """How far three views are from the best spacing; infinite if they are too close to tell."""
    near, _, far = sorted(a.face.degrees_from(b.face) for a, b in combinations(views, 2))
    if near < _LEAST_APART or far < _LEAST_TURN:
        return np.inf
    return abs(near - _BEST_APART) + abs(far / 2 - _BEST_APART)


def _squeeze(face: FoundFace) -> complex:
    """How much wider, and how much more slanted, the landmarks lie than the pose explains."""
    dense = layout("dense")
    posed = face.view.pose.project(dense.mean + np.float32(face.view.expression) @ dense.expression)
    wanted, found = ((x - x.mean(0)) @ [1, 1j] for x in (posed[:, :2], face.landmarks.points))
    kept, squeezed = np.linalg.lstsq(np.column_stack([wanted, wanted.conj()]), found)[0]
    return complex(squeezed / kept * np.exp(-2j * face.window.angle))
