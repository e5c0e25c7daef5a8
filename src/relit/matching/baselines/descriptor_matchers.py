"""The thesis's 2D matchers: shadow removal, a grey normaliser and a descriptor, in any mix."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.geometry.window import Window, crop, transform_points
from relit.io.colour import to_grey
from relit.lighting.deshadow import DEFAULT_METHOD, remove_shadows
from relit.lighting.normalisers import NORMALISERS
from relit.matching.descriptors import DESCRIPTORS
from relit.matching.engine.pair import Pair
from relit.matching.engine.probe import Probe
from relit.networks import embedding
from relit.shape.face import Face
from relit.shape.finder import FoundFace
from relit.shape.picture import frontal_portrait

SIZE = 128
OVAL = cv2.ellipse(np.zeros((SIZE, SIZE), np.uint8), (64, 56), (68, 74), 0, 0, 360, (1,), -1) > 0
"""The part of a tight crop that is described: its corners hold hair and background."""
NAMING = "[deshadow-|chromaticity-|published-][NORMALISER-]lbp|lpq|lgbp[-4x4]"

_METHODS = {"deshadow": DEFAULT_METHOD, "chromaticity": "chromaticity", "published": "published"}
_NAME = re.compile(
    rf"(?:({'|'.join(_METHODS)})-)?(?:({'|'.join(NORMALISERS)})-)?"
    rf"({'|'.join(DESCRIPTORS)})(?:-([2-8])x\4)?"
)


def tight_grey(pixels: Array, found: FoundFace) -> Array:
    """The (128, 128) grey face from brow to chin, aligned by its eyes, nose and mouth."""
    aligned = embedding.aligned_window(found.landmarks.points)
    x, y = transform_points(aligned.to_photo(embedding.SIZE), np.array([56, 69])).tolist()
    return to_grey(crop(pixels, Window(x, y, 0.66 * aligned.side, aligned.angle), SIZE))


@dataclass(frozen=True, eq=False)
class DescriptorMatcher:
    """Scores a probe against the person's frontal render, by minus their descriptors' distance."""

    method: str | None
    normaliser: str | None
    descriptor: str
    cells: int
    # Weak keys: a description goes when its probe or its person does.
    _known: WeakKeyDictionary[Probe | Face, Array] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __call__(self, pair: Pair) -> float:
        probe, face = pair.probe, pair.person.face
        if probe not in self._known:
            self._known[probe] = self._describe(probe.photo.pixels, probe.found, probe.photo.name)
        if face not in self._known:
            self._known[face] = self._describe(*frontal_portrait(face), "the enrolled face")
        distances = DESCRIPTORS[self.descriptor].distances
        return -float(distances(self._known[probe], self._known[face][None])[0])

    def _describe(self, pixels: Array, found: FoundFace, name: str) -> Array:
        if self.method:
            try:
                pixels, _ = remove_shadows(pixels, [found], self.method)
            except InputError as error:
                raise NotAcquiredError(f"{name}: {error}") from error
        grey = tight_grey(pixels, found)
        grey = NORMALISERS[self.normaliser](grey) if self.normaliser else grey
        return DESCRIPTORS[self.descriptor].describe(grey, grid=(self.cells,) * 2, mask=OVAL)


@lru_cache(maxsize=16)
def descriptor_matcher(name: str) -> DescriptorMatcher | None:
    """The matcher of a name such as "lbp", "tt-lbp" or "deshadow-tt-lgbp-4x4", if it is one."""
    if not (parts := _NAME.fullmatch(name)):
        return None
    return DescriptorMatcher(_METHODS.get(parts[1]), parts[2], parts[3], int(parts[4] or 1))
