"""2D face embeddings: SFace (Zhong et al. 2021), Intel's, and any ONNX model of the user's."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import Array, unit
from relit.errors import ModelError
from relit.geometry.window import Window
from relit.networks.exposure import lift_shadows
from relit.networks.manifest import INTEL_GRAPH, INTEL_WEIGHTS, SFACE, ModelFile
from relit.networks.runtime import ASSETS, Network

SIZE = 112
ANCHORS = np.array([[38.29, 51.7], [73.53, 51.5], [56.03, 71.74], [41.55, 92.37], [70.73, 92.2]])
"""Where face embeddings expect the eyes, the nose and the mouth's corners in their input."""

# How detectors frame a full profile, beside the true landmarks: the shift as a share of the crop,
# the zoom, and the turn in radians. They fade towards the front, and were chosen on the benchmarks.
_PROFILE_SHIFT, _PROFILE_ZOOM, _PROFILE_TURN = 0.04, 0.11, 0.1


@dataclass(frozen=True)
class StockModel:
    """An embedding that relit fetches.

    It sees the aligned face less `trimmed` columns on each side, stretched to `side` pixels square.
    """

    name: str
    files: tuple[ModelFile, ...]
    side: int = SIZE
    trimmed: int = 0
    channels: tuple[int, ...] = (0, 1, 2)

    def prepare(self, face: Array) -> Array:
        """The model's input for a (112, 112, 3) RGB face from 0 to 1."""
        seen = cv2.resize(face[:, self.trimmed : SIZE - self.trimmed], (self.side, self.side))
        return seen.transpose(2, 0, 1)[list(self.channels)] * np.float32(255)

    @property
    def adapter(self) -> Path:
        """relit's changes to the model's first layers, by `relit.training.adapter`."""
        return ASSETS / f"{self.name}-adapter.npz"


STOCK = (
    StockModel("intel", (INTEL_GRAPH, INTEL_WEIGHTS), 128, 8, (2, 1, 0)),
    StockModel("sface", (SFACE,)),
)


@dataclass(frozen=True)
class Embedder:
    """From an aligned RGB face to a unit vector. `identity` is the SHA-256 of the model's weights.

    Nothing is loaded until it is first used.
    """

    path: Path
    identity: str
    stock: StockModel | None
    exact: bool

    @property
    def name(self) -> str:
        return self.stock.name if self.stock else self.identity[:16]

    def __call__(self, face: Array) -> Array:
        """Embed a (112, 112, 3) face from 0 to 1."""
        if self.stock:
            return _vector(self._whole, self.stock.prepare(face))
        scaled = face * 2 - 1  # as InsightFace's models take it
        first = self._whole.input_shape[1] == 3
        return _vector(self._whole, scaled.transpose(2, 0, 1) if first else scaled)

    def adapted(self, face: Array) -> Array:
        """Embed a damaged or a restored face as its clear twin. A user's model only gains light."""
        face = lift_shadows(face)
        return _vector(self._adapted, self.stock.prepare(face)) if self.stock else self(face)

    @cached_property
    def _whole(self) -> Network:
        network = Network(self.path, exact=self.exact)
        shape = network.input_shape[1:]
        if not self.stock and shape not in ((3, SIZE, SIZE), (SIZE, SIZE, 3)):
            raise ModelError(f"{self.path} takes {shape}; an embedding takes a 112 by 112 RGB face")
        return network

    @cached_property
    def _adapted(self) -> Network:
        assert self.stock
        return Network(self.path, exact=self.exact, changes=self.stock.adapter)


shared_embedder = cache(Embedder)
"""One `Embedder` for each file, so that the engines of a process share what it has compiled."""


def _vector(network: Network, sample: Array) -> Array:
    return unit(network(sample)[0].ravel().astype(np.float32))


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
    centre -= _PROFILE_SHIFT * sideways**3 * SIZE / to_crop
    side = SIZE / abs(to_crop) * (1 - _PROFILE_ZOOM * sideways**6)
    return Window(
        centre.real, centre.imag, side, -float(np.angle(to_crop)) - _PROFILE_TURN * sideways
    )
