"""How well a face, posed and relit, agrees with a photo. Higher is always more alike."""

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.io.colour import to_grey
from relit.lighting.relight import Relighting
from relit.matching.engine.blur import blurred_to_match
from relit.matching.engine.likeness import smoothed
from relit.matching.engine.portrait import PORTRAIT_SIZE, Portrait
from relit.matching.engine.probe import Probe
from relit.matching.engine.registration import register
from relit.matching.gs import global_similarity
from relit.shape.face import Face

NAMES = (
    "broad detail",
    "own detail",
    "distinctness",
    "restored detail",
    "fine detail",
    "residual",
    "gs",
    "evenness",
    "colour",
)
# Detail is what lies between two Gaussians. These widths did best on the benchmark's protocols.
_FINEST_MM, _FINE_MM, _MIDDLING_MM, _BROAD_MM = 1.3, 5.0, 10.0, 14.0
_FEWEST_PIXELS = 60
_WIDE_BLUR_MM = 4.5
"""From here on the fitted blur's taps lie twice as far apart."""
_BLACK = 0.1
"""Added before a logarithm of an evenly lit picture, to keep its dark pixels from ruling."""


def measure(probe: Probe, face: Face) -> Array:
    """The figures of `NAMES`; all NaN if too little of the face shows."""
    if not probe.shows_features:
        return np.full(len(NAMES), np.nan)
    light, usual = probe.once(measure, lambda: _mean_face(probe))
    likeness = register(probe, face, light)
    portrait, weights = likeness.portrait, likeness.weights
    trusted = floats(weights > 0)
    solid = trusted * (likeness.cover > 0.9)
    if solid.sum() * (PORTRAIT_SIZE / portrait.size) ** 2 < _FEWEST_PIXELS:
        return np.full(len(NAMES), np.nan)

    # In the logarithm, what the light's fit has missed is an offset, which the bands take out.
    colours = cv2.remap(
        face.colours(portrait.size), likeness.uv * portrait.size - 0.5, None, cv2.INTER_LINEAR
    )
    layers = likeness.seen * likeness.gain, likeness.drawn, to_grey(colours) + _BLACK
    logs = cv2.log(cv2.merge([*layers, probe.restored_grey + _BLACK]))
    finest, fine, broad = (
        smoothed(portrait, logs, solid, mm) for mm in (_FINEST_MM, _FINE_MM, _BROAD_MM)
    )
    seen, drawn, _, _ = cv2.split(finest - broad)
    fine_seen, fine_drawn, plain, restored = cv2.split(finest - fine)
    # What every face shares says nothing, so the mean face's part is taken off both.
    own_seen, own_drawn = (
        _without(_evened(x, solid, portrait), usual, solid) for x in (fine_seen, fine_drawn)
    )

    # With the unexplained gain divided out instead, a hard shadow leaves no edge.
    unshadowed = likeness.smoothed(_FINEST_MM)
    flat_seen, flat_drawn = cv2.split(unshadowed - likeness.smoothed(_FINE_MM))
    errors = np.subtract(*cv2.split(unshadowed - likeness.smoothed(_MIDDLING_MM)))
    log_gain, spacing = cv2.log(likeness.gain), 1 + (probe.found.blur_mm > _WIDE_BLUR_MM)
    return np.array(
        [
            _blurred_correlation(seen, drawn, solid, spacing),
            _correlation(own_seen, own_drawn, solid),
            -_correlation(fine_drawn, usual, solid),
            _correlation(plain, restored, solid),
            _blurred_correlation(flat_seen, flat_drawn, weights * solid, spacing),
            -np.log(_mean(np.abs(errors) * np.sqrt(weights), trusted) + 1e-3),
            global_similarity(unshadowed[..., 0], unshadowed[..., 1], trusted),
            -np.log(_mean(np.abs(log_gain - _mean(log_gain, solid)), solid) + 1e-3),
            _colour(portrait.image, colours, solid),
        ]
    )


def _mean_face(probe: Probe) -> tuple[Relighting, Array]:
    """The photo's light as the mean face shows it, and that face's fine detail under it."""
    likeness = register(probe, Face.average())
    portrait, solid = likeness.portrait, floats(likeness.weights > 0) * (likeness.cover > 0.9)
    log = cv2.log(likeness.drawn)[..., None]
    detail = smoothed(portrait, log, solid, _FINEST_MM) - smoothed(portrait, log, solid, _FINE_MM)
    return likeness.light, _evened(detail[..., 0] * solid, solid, portrait)


def _evened(detail: Array, solid: Array, portrait: Portrait) -> Array:
    """Detail in units of the detail around it."""
    squares = detail * detail * solid
    return detail / np.sqrt(
        portrait.blur(squares, _MIDDLING_MM) + 0.15 * _mean(squares, solid) + 1e-12
    )


def _without(detail: Array, part: Array, weights: Array) -> Array:
    weighted = part * weights
    return detail - part * (np.vdot(detail, weighted) / (np.vdot(part, weighted) + 1e-9))


def _colour(seen: Array, drawn: Array, solid: Array) -> float:
    """Whether the same parts are redder and bluer than the rest. White balance plays no part."""
    chosen = np.flatnonzero(solid)
    logs = (np.log(each.reshape(-1, 3).take(chosen, 0).T + _BLACK) for each in (seen, drawn))
    first, second = (tint - tint.mean(1, keepdims=True) for tint in (x[1:] - x[:2] for x in logs))
    faint = 1e-4 * len(chosen)  # so that grey pictures agree with nothing
    energy = (np.vdot(first, first) + faint) * (np.vdot(second, second) + faint)
    return float(np.vdot(first, second) / np.sqrt(energy))


def _blurred_correlation(seen: Array, drawn: Array, weights: Array, spacing: int) -> float:
    step = len(seen) // PORTRAIT_SIZE
    seen, drawn, weights = (np.ascontiguousarray(x[::step, ::step]) for x in (seen, drawn, weights))
    chosen = weights > 0
    blurred = blurred_to_match(drawn, seen, weights, spacing)
    return _correlation(seen[chosen], blurred, weights[chosen])


def _correlation(first: Array, second: Array, weights: Array) -> float:
    """By Fisher's transform, whose spread is the same at any level."""
    weighted = first * weights
    energy = np.vdot(weighted, first) * np.vdot(second * weights, second)
    return float(np.arctanh(0.99 * np.vdot(weighted, second) / np.sqrt(energy + 1e-12)))


def _mean(values: Array, weights: Array) -> float:
    return float(np.vdot(values, weights) / (weights.sum() + 1e-9))
