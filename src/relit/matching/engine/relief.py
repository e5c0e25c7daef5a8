"""How like a photo is to a bare shape, by the two-stream network that relit ships."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from relit.arrays import Array, unit
from relit.matching.engine.probe import Probe
from relit.networks.depth import DepthModels, both_ways
from relit.networks.runtime import ASSETS
from relit.shape.face import Face
from relit.shape.frontal import frontal_photo
from relit.shape.range import face_range, relief_of

_MODELS = DepthModels(ASSETS)
_described: WeakKeyDictionary[Face, Array] = WeakKeyDictionary()


def relief_likeness(probe: Probe, face: Face) -> float:
    """A cosine, in the space that photos and reliefs share."""

    def of_photo() -> Array:
        photo = frontal_photo(probe.photo.pixels, probe.found.landmarks, probe.found.view)
        return _shared(_MODELS.describe_photo, photo)

    if face not in _described:
        _described[face] = _shared(_MODELS.describe_relief, relief_of(face_range(face)))
    return float(probe.once(relief_likeness, of_photo) @ _described[face])


def _shared(describe: Callable[[Array], list[Array]], image: Array) -> Array:
    return unit(both_ways(lambda each: describe(each)[1], image))
