"""The 2D face embedding: SFace (Zhong et al. 2021), or the ONNX model in `RELIT_EMBEDDING`."""

import logging
import os
import time
from functools import cache
from pathlib import Path

import numpy as np

from relit.arrays import Array, unit
from relit.errors import ModelError
from relit.networks.crop import Window
from relit.networks.manifest import SFACE, checked_path, fetch, sha256_of
from relit.networks.runtime import Network

SIZE = 112
ANCHORS = np.array([[38.29, 51.7], [73.53, 51.5], [56.03, 71.74], [41.55, 92.37], [70.73, 92.2]])
"""Where face embeddings expect the eyes, the nose and the mouth's corners in their input."""

_RETRY_SECONDS = 24 * 3600
_log = logging.getLogger("relit")


class Embedder:
    """A model from an aligned RGB face to a unit vector. `identity` is its file's SHA-256."""

    def __init__(self, path: Path, identity: str) -> None:
        self.identity = identity
        self._network = Network(path, exact=False)
        shape = self._network.input_shape[1:]
        if shape not in ((3, SIZE, SIZE), (SIZE, SIZE, 3)):
            raise ModelError(f"{path} takes {shape}; an embedding takes a 112 by 112 RGB face")
        self._channels_first = shape[0] == 3

    def __call__(self, face: Array) -> Array:
        """Embed a (112, 112, 3) face from 0 to 1."""
        # SFace scales its own input; models in the manner of InsightFace take -1 to 1.
        scaled = face * 255 if self.identity == SFACE.sha256 else face * 2 - 1
        vector = self._network(scaled.transpose(2, 0, 1) if self._channels_first else scaled)[0]
        return unit(vector.ravel().astype(np.float32))


def embedder() -> Embedder | None:
    """The embedding in use, or None if it is switched off or SFace cannot be had."""
    return _embedder(os.environ.get("RELIT_EMBEDDING", ""), SFACE.path)


@cache
def _embedder(setting: str, sface: Path) -> Embedder | None:
    if setting.lower() == "none":
        return None
    if setting:
        if not Path(setting).is_file():
            raise ModelError(f"RELIT_EMBEDDING names {setting}, which is not a file")
        return Embedder(Path(setting), sha256_of(Path(setting)))
    if sface.exists() or _fetch_sface():
        return Embedder(checked_path(SFACE), SFACE.sha256)
    _log.warning(
        "Running without the embedding; to add it, run `relit models --fetch` or put %s in %s",
        SFACE.name,
        sface.parent,
    )
    return None


def _fetch_sface() -> bool:
    """Try once a day, so that a machine with no network does not wait on every command."""
    tried = SFACE.path.with_suffix(".tried")
    if tried.exists() and time.time() - tried.stat().st_mtime < _RETRY_SECONDS:
        return False
    try:
        tried.parent.mkdir(parents=True, exist_ok=True)
        tried.touch()
        fetch(SFACE)
    except (ModelError, OSError):
        return False
    tried.unlink(missing_ok=True)
    return True


def aligned_window(landmarks: Array, sideways: float = 0) -> Window:
    """The window whose crop puts landmarks that start with Multi-PIE's 68 nearest to the anchors.

    `sideways` is the x of the camera's direction in face space. Embeddings learn from detectors,
    which do not put hidden points where they truly are, so a turned face is framed as they would.
    """
    points = landmarks[:, :2] @ [1, 1j]
    found = np.array([points[36:42].mean(), points[42:48].mean(), *points[[30, 48, 54]]])
    wanted = ANCHORS @ [1, 1j]
    spread = found - found.mean()
    to_crop = np.vdot(spread, wanted - wanted.mean()) / np.vdot(spread, spread)
    centre = found.mean() + ((SIZE - 1) / 2 * (1 + 1j) - wanted.mean()) / to_crop
    centre -= 0.04 * sideways**3 * SIZE / to_crop
    side = SIZE / abs(to_crop) * (1 - 0.11 * sideways**6)
    return Window(centre.real, centre.imag, side, -float(np.angle(to_crop)) - 0.1 * sideways)
