"""Short unit vectors that shortlist a large gallery, by their dot products."""

import cv2
import numpy as np

from relit.arrays import Array, floats, unit
from relit.matching.engine.engine import Engine
from relit.matching.engine.evidence import WAYS
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe
from relit.shape.face import Face
from relit.shape.grid import resample
from relit.shape.landmarks import fit_identity
from relit.shape.photofit import lift_view
from relit.shape.template import face_mask, layout

TEXELS = 64
_SIDE = 22
_BROAD_MODES = 24


def kind_of(engine: Engine, *, textured: bool) -> str:
    """Signatures are comparable within a kind: "shape", "texture", or embeddings' hashes."""
    return (
        "+".join(each.identity for each in engine.embedders) or "texture" if textured else "shape"
    )


def scale(kind: str) -> str:
    """Names the tail of different people's signatures of a kind."""
    return "signature/" + "+".join(part[:8] for part in kind.split("+"))


def of_person(person: Person, engine: Engine) -> Array:
    if not person.textured:
        return of_shape(person.face.landmarks("dense"))
    if not engine.embedders:
        return of_texture(person.face.colours(TEXELS), person.face.weights(TEXELS))
    each = (person.embeddings[embed.identity] for embed in engine.embedders)
    return unit(
        np.concatenate([unit(unit(x.photos.sum(0)) + unit(x.renders.sum(0))) for x in each])
    )


def of_probe(probe: Probe, kind: str) -> Array:
    if kind == "shape":
        return of_identity(fit_identity([probe.found.landmarks], steps=2)[0])
    if kind == "texture":
        lifted = lift_view(probe.photo.pixels, Face.average().surface, probe.found.view, TEXELS)
        return of_texture(lifted.texture, lifted.facing * face_mask(TEXELS))
    both = (sum(probe.embedding(x, way) for way in WAYS) for x in probe.engine.embedders)
    return unit(np.concatenate([unit(np.asarray(each)) for each in both]))


def of_texture(texture: Array, weights: Array) -> Array:
    """Which parts of a (64, 64, 3) texture are darker than those around them, in any light."""
    log = np.log(texture.mean(2) + 0.02)
    around = cv2.GaussianBlur(np.dstack([log * weights, weights]), (0, 0), 3)
    detail = np.tanh(6 * (log - around[..., 0] / (around[..., 1] + 1e-4))) * np.sqrt(weights)
    # A turned face shows one half, so each half stands in for the other.
    half = (detail + detail[:, ::-1])[6:-6, 6:32]
    return unit(resample(floats(np.repeat(half, 2, axis=1)), _SIDE).ravel())


def of_identity(identity: Array) -> Array:
    """From the template's identity weights, of which a photo shows only the broadest."""
    return unit(floats(identity[:_BROAD_MODES]))


def of_shape(landmarks: Array) -> Array:
    """From a face's (N, 3) dense landmarks, whatever its size."""
    dense = layout("dense")
    modes = np.moveaxis(dense.identity, 1, 2).reshape(landmarks.size, -1)
    sized = landmarks * np.linalg.norm(dense.mean) / np.linalg.norm(landmarks)
    damped = modes.T @ modes + 25 * np.eye(modes.shape[1])
    return of_identity(np.linalg.solve(damped, modes.T @ (sized - dense.mean).ravel()))
