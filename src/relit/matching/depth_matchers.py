"""Matchers of a photo to a face's shape (thesis, sections 2.3.1, 4.2.4 and 4.3.3).

Each describes a probe once and a person once, and scores the two descriptions from 0 to 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import cv2

from relit.arrays import Array
from relit.errors import IncomparableError
from relit.matching.baselines import cca_features
from relit.matching.baselines.cca_features import BASELINES, read_baseline
from relit.matching.descriptors import DESCRIPTORS, chi_square
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import Probe
from relit.networks.depth import DepthModels, both_ways
from relit.shape.face import Face
from relit.shape.frontal import frontal_photo, frontal_render
from relit.shape.range import face_range, mean_range, range_mask, relief_of

Describe = Callable[[DepthModels, Array], Array]


def _cosine(one: Array, other: Array) -> float:
    """Moved to run from 0 to 1."""
    lengths = math.sqrt(float(one @ one) * float(other @ other))
    return (1 + float(one @ other) / max(lengths, 1e-30)) / 2


@dataclass(frozen=True)
class Method:
    """How to describe a frontal photo and a relief, and compare the descriptions.

    A method with no `of_relief` compares photos, so the gallery needs a texture.
    """

    of_photo: Describe
    of_relief: Describe | None
    compare: Callable[[Array, Array], float] = _cosine


def _depth_lbp(_: DepthModels, relief: Array) -> Array:
    # A scan has detail and noise that no recovered depth has.
    heights = mean_range() + cv2.GaussianBlur(relief, (0, 0), 1.5)
    return DESCRIPTORS["lbp"].describe(heights, grid=(8, 8), mask=range_mask())


def _depth_feature(models: DepthModels, relief: Array) -> Array:
    return models.describe_relief(relief * range_mask())[0]


def _baseline(name: str, side: int, models: DepthModels, image: Array) -> Array:
    describe = cca_features.relief_features if side else cca_features.photo_features
    projection = read_baseline(models.file(f"{name}.npz", "cca"))[side]
    return projection(describe(name.partition("-")[0], image))


METHODS = {
    "ce-2d": Method(lambda models, photo: models.cross_encode(photo)[1], None),
    "ce-2.5d": Method(
        lambda models, photo: _depth_lbp(models, models.cross_encode(photo)[0] * range_mask()),
        _depth_lbp,
        lambda one, other: 1 - float(chi_square(one, other[None])[0]) / 2,
    ),
    "cgan-2d": Method(lambda models, photo: models.describe_photo(photo)[0], None),
    "cgan-2.5d": Method(
        lambda models, photo: _depth_feature(models, models.generate(photo)), _depth_feature
    ),
    "cgan-2d/2.5d": Method(
        lambda models, photo: models.describe_photo(photo)[1],
        lambda models, relief: models.describe_relief(relief)[1],
    ),
    **{
        name: Method(partial(_baseline, name, 0), partial(_baseline, name, 1)) for name in BASELINES
    },
}
FUSIONS = {
    "ce-fusion": ("ce-2d", "ce-2.5d"),
    "cgan-fusion": ("cgan-2d", "cgan-2.5d", "cgan-2d/2.5d"),
}


@dataclass(frozen=True, eq=False)
class DepthMatcher:
    """The sum rule, as a mean, over those of the named `METHODS` that the person allows."""

    names: tuple[str, ...]
    models: DepthModels
    # Weak keys: a description goes when its probe or its person does.
    _known: WeakKeyDictionary[Probe | Face, dict[str, Array]] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __call__(self, pair: Pair) -> float:
        probe, face = pair.probe, pair.person.face
        if face not in self._known:
            self._known[face] = self._of_face(face)
        if probe not in self._known:
            self._known[probe] = self._of_probe(probe)
        shown, enrolled = self._known[probe], self._known[face]
        scores = [METHODS[name].compare(shown[name], enrolled[name]) for name in enrolled]
        return sum(scores) / len(scores)

    def _of_probe(self, probe: Probe) -> dict[str, Array]:
        found = probe.found
        photo = frontal_photo(probe.photo.pixels, found.landmarks, found.view, self.models.crop)
        return {name: self._both_ways(METHODS[name].of_photo, photo) for name in self.names}

    def _of_face(self, face: Face) -> dict[str, Array]:
        models, described = self.models, {}
        relief = relief_of(face_range(face, models.crop))
        for name in self.names:
            if of_relief := METHODS[name].of_relief:
                described[name] = self._both_ways(of_relief, relief)
            elif face.texture is not None:
                photo = frontal_render(face, models.crop)
                described[name] = self._both_ways(METHODS[name].of_photo, photo)
        if not described:
            raise IncomparableError(
                f"{self.names[0]} compares photos, so it cannot match a face that was enrolled by "
                "shape alone; try cgan-fusion"
            )
        return described

    def _both_ways(self, describe: Describe, image: Array) -> Array:
        return both_ways(partial(describe, self.models), image)


@lru_cache(maxsize=32)
def depth_matcher(name: str, models: DepthModels) -> DepthMatcher:
    """The matcher of one of the names in `DEPTH_MATCHERS`."""
    return DepthMatcher(FUSIONS.get(name, (name,)), models)


def _score(name: str, pair: Pair) -> float:
    return depth_matcher(name, pair.probe.engine.depth)(pair)


DEPTH_MATCHERS = {name: partial(_score, name) for name in (*METHODS, *FUSIONS)}
"""Each matcher, with the engine's depth networks."""
