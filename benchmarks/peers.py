"""A 2D peer's decisions on the protocols, at one threshold for all of them, with its best chance.

The peer detects on the plain and the gamma-lifted photo at four scales, so tight crops are padded
and small ones enlarged, and accepts a confidence of 0.02. A person's enrolment photos are averaged.
That gives four ways: plain or lifted input, aligned by the three coarse scales or by the fine one.
Each is tried with raw cosines, and with cosines standardised on the other enrolled people. Each
protocol then keeps the best of the eight, in hindsight and in the peer's favour.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from folders import RESULTS
from peer_models import BARELY_CONFIDENT, ArcFace, Dlib, FivePointPeer

from relit.arrays import Array, unit
from relit.evaluation.rates import threshold_at_fmr
from relit.evaluation.refit import Trial
from relit.io.lists import read_enrolment_list
from relit.matching.engine.fusion import cohort_moments
from relit.matching.thresholds import DEFAULT_FMR

__all__ = ["DEFAULT_WEIGHTS", "ArcFace", "Dlib", "decisions"]

DEFAULT_WEIGHTS = RESULTS / "weights"
LEAST_SPREAD = 0.04
COARSE_FILLS = (1.0, 0.6, 0.4)
FINE_FILL, FINE_SIDE = 0.85, 256
LIFTED_MEAN = 0.45
CACHE_VERSION = b"2"
"""Raise it when a change alters the embeddings."""


def lift(image: Array) -> Array:
    """Brighten a dark image with the gamma that takes its mean to mid grey."""
    gamma = np.log(LIFTED_MEAN) / np.log(np.clip(image.mean() / 255, 0.002, LIFTED_MEAN))
    return cv2.LUT(image, np.round(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def agreed_landmarks(detections: Sequence[tuple[float, Array]]) -> Array:
    """Average the landmarks of the detections that agree with the most confident one."""
    confidence, points = map(np.array, zip(*detections, strict=True))
    best = points[confidence.argmax()]
    radius = np.linalg.norm(best - best.mean(axis=0), axis=1).mean()
    agrees = np.linalg.norm(points - best, axis=2).mean(axis=1) < radius / 2
    return np.average(points, axis=0, weights=agrees * confidence**2)


def embed_every_way(peer: FivePointPeer, path: Path) -> Array:
    """Return (4, D) embeddings: two alignments of the plain and lifted photo. NaN if no face.

    A folder gives the mean of its frames.
    """
    if path.is_dir():
        frames = np.array([embed_every_way(peer, each) for each in sorted(path.iterdir())])
        total = unit(np.nansum(frames, 0))
        return np.where(np.isnan(frames).all(0), np.nan, total)
    plain = cv2.imread(str(path))
    versions = [plain, lift(plain)] if plain.mean() < 255 * LIFTED_MEAN else [plain]
    coarse = [peer.find(image, fill=fill) for image in versions for fill in COARSE_FILLS]
    fine = [peer.find(image, fill=FINE_FILL, side=FINE_SIDE) for image in versions]
    embeddings = np.full((2, 2, peer.dimensions), np.nan)
    for row, detections in zip(embeddings, (coarse, fine), strict=True):
        if max(confidence for confidence, _ in detections) >= BARELY_CONFIDENT:
            points = agreed_landmarks(detections)
            row[:] = [peer.embed_face(image, points) for image in versions]
    return embeddings.reshape(4, -1)


def embed_all(peer: FivePointPeer, paths: Sequence[Path]) -> Array:
    """Return the (4, photos, D) embeddings, cached by the content of the photos."""
    digest = hashlib.sha256(CACHE_VERSION)
    for path in paths:
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            digest.update(file.read_bytes())
    cache = RESULTS / "embeddings" / f"{peer.name}-{digest.hexdigest()[:16]}.npy"
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, np.stack([embed_every_way(peer, path) for path in paths], axis=1))
    return np.load(cache)


def eight_ways(peer: FivePointPeer, trial: Trial) -> tuple[Array, Array]:
    """(8, P, N) scores, and (P, N) which pairs are genuine."""
    rows = read_enrolment_list(trial.data / trial.protocol.folder / str(trial.protocol.photos))
    owners = np.array([row.subject for row in rows])
    subjects = list(dict.fromkeys(owners.tolist()))
    enrolled = embed_all(peer, [row.path for row in rows])
    gallery = unit(np.stack([np.nansum(enrolled[:, owners == name], 1) for name in subjects], 1))
    cosines = embed_all(peer, [row.path for row in trial.probes]) @ gallery.mT
    genuine = np.equal.outer([row.subject for row in trial.probes], subjects)
    others = ~genuine[:, None] & ~np.eye(len(subjects), dtype=bool)
    mean, variance = (
        x.transpose(2, 0, 1) for x in cohort_moments(cosines.transpose(1, 2, 0), others)
    )
    return np.concatenate(
        [cosines, (cosines - mean) / np.sqrt(variance + LEAST_SPREAD**2)]
    ), genuine


def decisions(peer: FivePointPeer, trials: Sequence[Trial]) -> dict[Trial, Array]:
    """Whether each probe matches its own person."""
    scored = {trial: eight_ways(peer, trial) for trial in trials}
    each = [
        [threshold_at_fmr(x[~same], DEFAULT_FMR) for x in ways] for ways, same in scored.values()
    ]
    thresholds = np.max(each, 0)[:, None]
    return {
        trial: max(ways[:, same] >= thresholds, key=np.sum)
        for trial, (ways, same) in scored.items()
    }
