"""The matchers by name. Each scores a pair; higher is more alike."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError, ModelError
from relit.io.colour import to_grey
from relit.lighting.reflectance import STRAIGHT_AHEAD
from relit.lighting.relight import estimate_albedo
from relit.matching.cwssim import cw_ssim
from relit.matching.fusion import fuse
from relit.matching.gs import global_similarity
from relit.matching.pair import Pair
from relit.matching.person import Person, aligned_render
from relit.networks.depth import DepthModels
from relit.networks.embedding import SIZE, embedder
from relit.networks.manifest import SFACE
from relit.shape.face import Face

DEFAULT_MATCHER = "fusion"
Matcher = Callable[[Pair], float]

# The face inside the aligned crop, without the hair and background that could give it away.
_OVAL = cv2.ellipse(np.zeros((SIZE, SIZE), np.float32), (56, 68), (36, 42), 0, 0, 360, 1.0, -1)


@lru_cache(maxsize=256)
def _albedo(face: Face) -> Array:
    return to_grey(estimate_albedo(face.colours(), face.weights(), face.surface, STRAIGHT_AHEAD))


@lru_cache(maxsize=256)
def _frontal(face: Face) -> Array:
    return to_grey(aligned_render(face))


def _raw(pair: Pair) -> tuple[Array, Array]:
    return to_grey(pair.lifted.texture), to_grey(pair.person.face.colours())


def _unlit(pair: Pair) -> tuple[Array, Array]:
    face, to_camera = pair.person.face, pair.view.pose.to_camera
    probe = estimate_albedo(pair.lifted.texture, pair.weights, face.surface, to_camera)
    return to_grey(probe), _albedo(face)


def _relit(pair: Pair) -> tuple[Array, Array]:
    return to_grey(pair.lifted.texture), to_grey(pair.relit)


def _smooth_gs(first: Array, second: Array, weights: Array) -> float:
    """Gradients at the scale of a pixel are mostly noise."""
    blurred = [cv2.GaussianBlur(each, (0, 0), 0.8) for each in (first, second)]
    return global_similarity(blurred[0], blurred[1], weights)


def _in_uv(
    textures: Callable[[Pair], tuple[Array, Array]], metric: Callable[..., float]
) -> Matcher:
    return lambda pair: metric(*textures(pair), pair.weights)


def _image_gs(pair: Pair) -> float:
    return _smooth_gs(to_grey(pair.probe.aligned), _frontal(pair.person.face), _OVAL)


def _embedding(pair: Pair) -> float:
    vector, enrolled = pair.probe.embedding, pair.person.embeddings
    if enrolled is None:
        raise ModelError("the embedding cannot match a face that was enrolled by shape alone")
    return float(vector @ enrolled.overall)


MATCHERS: dict[str, Matcher] = {
    DEFAULT_MATCHER: fuse,
    "embedding": _embedding,
    "image-gs": _image_gs,
    **{
        f"{name}-{metric_name}": _in_uv(textures, metric)
        for name, textures in (("raw", _raw), ("unlit", _unlit), ("relit", _relit))
        for metric_name, metric in (("gs", _smooth_gs), ("cwssim", cw_ssim))
    },
}


def matcher_named(name: str) -> Matcher:
    if matcher := MATCHERS.get(name.lower()):
        return matcher
    # The research matchers take a quarter of a second to import.
    from relit.matching.depth_matchers import DEPTH_MATCHERS
    from relit.matching.descriptor_matchers import NAMING, descriptor_matcher

    if matcher := DEPTH_MATCHERS.get(name.lower()) or descriptor_matcher(name.lower()):
        return matcher
    names = ", ".join([*MATCHERS, *DEPTH_MATCHERS])
    raise InputError(f"there is no matcher {name!r}; choose from {names} or {NAMING}")


def score_scale(matcher: str, person: Person) -> str:
    """Name the scale of a matcher's scores for a person. Each scale has its own thresholds."""
    matcher = matcher.lower()
    if matcher.startswith(("ce-", "cgan-")) or matcher.endswith("cca"):
        matcher += f"/{DepthModels.chosen().identity[:16]}"
    if person.face.texture is None:
        return f"{matcher}/shape"
    if matcher not in (DEFAULT_MATCHER, "embedding"):
        return matcher
    embed = embedder()
    if embed is None:
        return f"{matcher}/no-embedding"
    return matcher if embed.identity == SFACE.sha256 else f"{matcher}/{embed.identity[:16]}"
