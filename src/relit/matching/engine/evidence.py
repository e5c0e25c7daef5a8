"""What the fusion weighs: signs that a pair is alike, and the conditions in which they were seen.

Each function returns named numbers. Higher evidence is always more alike.
"""

from functools import cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.matching.engine.likeness import Likeness
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import aligned_render
from relit.matching.engine.probe import Probe
from relit.matching.engine.registration import register, register_restored
from relit.matching.gs import global_similarity
from relit.networks.embedding import Embedder
from relit.shape.face import Face
from relit.shape.surface import MESH_SIZE

Figures = dict[str, float]
_FEWEST_PIXELS = 60
_MIDDLE = np.s_[22:50, 20:44]
_of_probe: WeakKeyDictionary[Probe, dict[str, Figures]] = WeakKeyDictionary()


def photo_conditions(pair: Pair) -> Figures:
    """How large, noisy, dark, unevenly lit, turned and cropped the face is."""
    known = _of_probe.setdefault(pair.probe, {})
    if "photo" not in known:
        found, portrait = pair.probe.found, pair.probe.small
        light = portrait.blur(portrait.grey, 6)[_MIDDLE] + portrait.noise
        across, up, _ = found.view.pose.to_camera
        known["photo"] = {
            "size": float(np.log(min(found.window.side, 200))),
            "noise": float(np.log(portrait.noise / np.median(light) + 0.01)),
            "uneven light": float(np.log(light).std()),
            "landmark error": float(np.log(found.error_mm)),
            "yaw": float(across**2),
            "pitch": float(abs(up)),
            "in frame": float(portrait.usable.mean()),
            "smile": float(found.view.expression[0]),
        }
    return known["photo"]


def embedded(pair: Pair) -> Figures:
    """The embedding of the photo as it is."""
    return _cosines("plain", pair.probe.embedding(pair.probe.engine.embedders[-1]), pair)


def restored_embedded(pair: Pair) -> Figures:
    """The embedding of the photo without its cast shadows and noise."""
    probe = pair.probe
    change = np.log((probe.restored.grey + 0.02) / (probe.small.grey + 0.02))[_MIDDLE].std()
    return _cosines("restored", probe.restored_embedding, pair) | {
        "restored change": float(change),
        "restored steadiness": float(
            probe.embedding(probe.engine.embedders[-1]) @ probe.restored_embedding
        ),
    }


def relit(pair: Pair) -> Figures:
    """The person relit to match the photo; as a yardstick, the same for the mean face."""
    known = _of_probe.setdefault(pair.probe, {})
    if "relit" not in known:
        known["relit"] = _agreement("mean relit", register(pair.probe, Face.average()))
    return known["relit"] | _agreement("relit", pair.likeness)


def posed(pair: Pair) -> Figures:
    """The person posed against the restored photo; as a yardstick, the same for the mean face."""

    def figures(name: str, face: Face) -> Figures:
        likeness = register_restored(pair.probe, face)
        return _agreement(name, likeness) | {f"{name} colour": _colour(likeness, face)}

    known = _of_probe.setdefault(pair.probe, {})
    if "posed" not in known:
        known["posed"] = figures("mean posed", Face.average())
    return known["posed"] | figures("posed", pair.person.face)


def _cosines(name: str, vector: Array, pair: Pair) -> Figures:
    embed = pair.probe.engine.embedders[-1]
    enrolled = pair.person.embeddings[embed.identity]
    anybody = _anybody(embed)
    return {
        f"{name} cosine": float(vector @ enrolled.overall),
        f"{name} view cosine": float(
            vector @ enrolled.seen_from(pair.probe.found.view.pose.to_camera)
        ),
        f"{name} blandness": float(vector @ anybody),
        "person blandness": float(enrolled.overall @ anybody),
        "person photos": float(np.log1p(min(len(enrolled.photos), 3))),
    }


@cache
def _anybody(embed: Embedder) -> Array:
    """A blurred mean face. Poor photos of anyone drift towards it, and so towards each other."""
    return embed(cv2.GaussianBlur(aligned_render(Face.average()), (0, 0), 2.5))


def _agreement(name: str, likeness: Likeness) -> Figures:
    """All NaN if too little of the face shows."""
    weights, trusted = likeness.weights, floats(likeness.weights > 0)
    solid = trusted * (likeness.cover > 0.9)
    area = float(solid.sum()) * (64 / len(solid)) ** 2
    if area < _FEWEST_PIXELS:
        solid = weights = trusted = solid * np.nan
    fine = likeness.smoothed(1.2)
    seen, drawn = cv2.split(fine - likeness.smoothed(10))
    log_gain = cv2.log(likeness.gain)
    creases = np.sqrt(np.abs(cv2.Laplacian(log_gain, -1, ksize=3)))
    spread = np.abs(log_gain - _mean(log_gain, solid))
    return {
        f"{name} correlation": float(np.arctanh(0.99 * _correlation(seen, drawn, weights * solid))),
        f"{name} residual": -_log(_mean(np.abs(seen - drawn) * np.sqrt(weights), trusted)),
        f"{name} gs": global_similarity(fine[..., 0], fine[..., 1], trusted),
        f"{name} smoothness": -_log(_mean(creases, solid)),
        f"{name} evenness": -_log(_mean(spread, solid)),
        f"{name} area": _log(area),
        f"{name} contrast": _log(_mean(np.abs(drawn) * np.sqrt(weights), solid)),
    }


def _colour(likeness: Likeness, face: Face) -> float:
    """Whether the same parts are redder and bluer than the rest. White balance plays no part."""
    chosen = np.flatnonzero((likeness.weights > 0) & (likeness.cover > 0.9))
    if len(chosen) < _FEWEST_PIXELS:
        return np.nan
    seen = likeness.portrait.image.reshape(-1, 3).take(chosen, 0)
    drawn = face.colours(MESH_SIZE).reshape(-1, 3).take(likeness.texels.take(chosen), 0)
    tints = [np.diff(np.log(each + 0.1), axis=1) for each in (seen, drawn)]
    first, second = (each - each.mean(0) for each in tints)
    faint = 1e-4 * len(chosen)  # so that grey pictures agree with nothing
    return float(
        np.vdot(first, second)
        / np.sqrt((np.vdot(first, first) + faint) * (np.vdot(second, second) + faint))
    )


def _correlation(first: Array, second: Array, weights: Array) -> float:
    energy = np.vdot(first * weights, first) * np.vdot(second * weights, second)
    return float(np.vdot(first * weights, second) / np.sqrt(energy + 1e-12))


def _mean(values: Array, weights: Array) -> float:
    return float(np.vdot(values, weights) / weights.sum())


def _log(value: float) -> float:
    return float(np.log(value + 1e-3))
