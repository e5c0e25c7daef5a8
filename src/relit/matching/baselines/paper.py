"""The comparisons of Toderici et al. 2010: raw, unlit and relit textures, by GS and CW-SSIM."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from relit.arrays import Array
from relit.io.colour import to_grey
from relit.lighting.reflectance import STRAIGHT_AHEAD
from relit.lighting.relight import estimate_albedo
from relit.matching.cwssim import cw_ssim
from relit.matching.engine.pair import Matcher, Pair
from relit.matching.engine.references import aligned_render
from relit.matching.gs import global_similarity
from relit.networks.embedding import SIZE
from relit.shape.face import Face

# The face inside the aligned crop, without the hair and background that could give it away.
_OVAL = cv2.ellipse(np.zeros((SIZE, SIZE), np.float32), (56, 68), (36, 42), 0, 0, 360, 1.0, -1)


def _while_the_face_lives(describe: Callable[[Face], Array]) -> Callable[[Face], Array]:
    known: WeakKeyDictionary[Face, Array] = WeakKeyDictionary()
    return lambda face: known[face] if face in known else known.setdefault(face, describe(face))


@_while_the_face_lives
def _albedo(face: Face) -> Array:
    return to_grey(estimate_albedo(face.colours(), face.weights(), face.surface, STRAIGHT_AHEAD))


@_while_the_face_lives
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


PAPER_MATCHERS: dict[str, Matcher] = {
    "image-gs": _image_gs,
    **{
        f"{name}-{metric_name}": _in_uv(textures, metric)
        for name, textures in (("raw", _raw), ("unlit", _unlit), ("relit", _relit))
        for metric_name, metric in (("gs", _smooth_gs), ("cwssim", cw_ssim))
    },
}
