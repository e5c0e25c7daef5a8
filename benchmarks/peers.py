"""Score the protocols with the 2D peers, each given its best chance.

    python benchmarks/peers.py [--data FOLDER] [--peers FOLDER] [--systems arcface sface]

A peer detects on the plain and the gamma-lifted photo at four scales, so tight crops are padded
and small ones enlarged, and accepts a confidence of 0.02. A person's enrolment photos are
averaged and each probe's scores are Z-normalised. For each protocol the peer then keeps the best
of four ways: plain or lifted input, aligned by the three coarse scales or by the fine one. Its
`match` column uses the threshold that gives an FMR of 1e-3 on those very scores. Both choices
use hindsight, in the peer's favour.
"""

import argparse
import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from peer_models import BARELY_CONFIDENT, ArcFace, Dlib, FivePointPeer, SFace
from protocols import PROTOCOLS, RESULTS, add_protocol_options

from relit.arrays import Array, unit
from relit.evaluation.rates import fnmr_at_fmr, threshold_at_fmr
from relit.io.lists import read_enrolment_list, read_probe_list
from relit.io.scores import ScoreWriter

__all__ = ["DEFAULT_WEIGHTS", "PEERS", "ArcFace", "Dlib", "SFace", "score_protocol"]

PEERS = {peer.name: peer for peer in (ArcFace, SFace)}
DEFAULT_WEIGHTS = RESULTS / "weights"
FMR = 1e-3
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
    """Return (4, D) embeddings: two alignments of the plain and lifted photo. NaN if no face."""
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
        digest.update(path.read_bytes())
    cache = RESULTS / "embeddings" / f"{peer.name}-{digest.hexdigest()[:16]}.npy"
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, np.stack([embed_every_way(peer, path) for path in paths], axis=1))
    return np.load(cache)


def score_protocol(peer: FivePointPeer, enroll_csv: Path, probes_csv: Path, out_csv: Path) -> float:
    """Write the peer's score file, and return its FNMR at an FMR of 1e-3."""
    enrolments, probes = read_enrolment_list(enroll_csv), read_probe_list(probes_csv)
    owners = np.array([row.subject for row in enrolments])
    subjects = list(dict.fromkeys(owners.tolist()))
    enrolled = embed_all(peer, [row.path for row in enrolments])
    gallery = unit(np.stack([np.nansum(enrolled[:, owners == name], 1) for name in subjects], 1))
    cosines = embed_all(peer, [row.path for row in probes]) @ gallery.mT
    spread = np.maximum(cosines.std(axis=2, keepdims=True), 1e-12)
    ways = (cosines - cosines.mean(axis=2, keepdims=True)) / spread
    genuine = np.equal.outer([row.subject for row in probes], subjects)
    misses = [fnmr_at_fmr(scores[genuine], scores[~genuine], FMR) for scores in ways]
    scores = ways[np.argmin(misses)].astype(np.float64)
    threshold = threshold_at_fmr(scores[~genuine], FMR)
    with ScoreWriter(out_csv, subjects, probes) as writer:
        for row in scores:
            writer.append(row, row >= threshold)
    return min(misses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_protocol_options(parser)
    parser.add_argument("--peers", type=Path, default=DEFAULT_WEIGHTS, help="the weights' folder")
    parser.add_argument("--systems", nargs="+", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for peer in (PEERS[name](options.peers) for name in options.systems):
        for protocol in map(PROTOCOLS.get, options.protocols):
            if protocol.peer_enrolment:
                lists = options.data / protocol.peer_enrolment, options.data / protocol.probes
                fnmr = score_protocol(peer, *lists, protocol.score_file(peer.name))
                print(f"{peer.name:8} {protocol.name:12} FNMR {fnmr:6.1%}", flush=True)


if __name__ == "__main__":
    main()
