"""A pool of portraits on the training device, which worker processes keep renewing."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from skimage import data as sample_images
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from relit.arrays import floats
from relit.training.portraits import SIZE, Studio

_SCENERY = ("brick", "cat", "coffee", "coins", "grass", "gravel", "moon", "page", "rocket", "text")
_CHUNK = 16


@dataclass(frozen=True)
class Batch:
    """`lit` and `even` (B, 3, H, W) over black, `alpha` (B, 1, H, W), `landmarks` (B, N, 2) from
    -1 to 1 across the image, and `coloured` (B,)."""

    lit: Tensor
    even: Tensor
    alpha: Tensor
    landmarks: Tensor
    coloured: Tensor

    def seen_through(self, windows: Tensor, size: int) -> "Batch":
        """Resample by (B, 2, 3) maps from the new images' coordinates to these images'."""
        grid = functional.affine_grid(windows, [len(windows), 1, size, size], align_corners=False)
        layers = torch.cat([self.lit, self.even, self.alpha], 1)
        lit, even, alpha = functional.grid_sample(layers, grid, align_corners=False).split(3, 1)
        inverse = torch.linalg.inv_ex(windows[:, :, :2]).inverse
        landmarks = (self.landmarks - windows[:, None, :, 2]) @ inverse.transpose(1, 2)
        return Batch(lit, even, alpha, landmarks, self.coloured)


class _Stream(IterableDataset):
    def __init__(self, studio: Studio, size: int, photo_share: float, seed: int) -> None:
        self.studio, self.size, self.photo_share, self.seed = studio, size, photo_share, seed

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
        worker = get_worker_info()
        os.nice(2)  # the process that feeds the GPU must never wait for a core
        random = np.random.default_rng([self.seed, worker.id if worker else 0])
        while True:
            one = self.studio.portrait(random, photo_share=self.photo_share)
            full = one.lit, one.even, one.alpha
            shape = self.size, self.size
            layers = np.dstack(
                [cv2.resize(each, shape, interpolation=cv2.INTER_AREA) for each in full]
            )
            yield layers, floats((one.landmarks + 0.5) / SIZE * 2 - 1), one.coloured


class Pool:
    """Drawing a portrait takes far longer than learning from it, so each is used many times."""

    def __init__(
        self,
        studio: Studio,
        device: torch.device,
        *,
        size: int,
        capacity: int,
        photo_share: float,
        seed: int,
    ) -> None:
        cv2.setNumThreads(0)
        capacity += -capacity % _CHUNK
        first = studio.portrait(np.random.default_rng(seed), photo_share=0)  # compiles the loops
        workers = max((os.cpu_count() or 1) - 2, 1)
        self._chunks = iter(
            DataLoader(_Stream(studio, size, photo_share, seed), _CHUNK, num_workers=workers)
        )
        self._store = (
            torch.empty(capacity, size, size, 7, dtype=torch.uint8, device=device),
            torch.empty(capacity, *first.landmarks.shape, device=device),
            torch.empty(capacity, dtype=torch.bool, device=device),
        )
        self.scenery = _scenery(size=min(size, 128)).to(device)
        self.made = 0
        self._renew()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_renewing, daemon=True)
        self._thread.start()

    def draw(self, count: int) -> Batch:
        filled = min(self.made, len(self._store[0]))
        chosen = torch.randint(filled, (count,), device=self.scenery.device)
        layers, landmarks, coloured = (part[chosen] for part in self._store)
        lit, even, alpha = (layers.permute(0, 3, 1, 2) / 255).split(3, 1)
        return Batch(lit, even, alpha, landmarks, coloured)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _renew(self) -> None:
        start = self.made % len(self._store[0])
        for stored, fresh in zip(self._store, next(self._chunks), strict=True):
            stored[start : start + _CHUNK] = fresh.to(stored.device)
        self.made += _CHUNK

    def _keep_renewing(self) -> None:
        # On a CPU, a full pool leaves the cores to the learning.
        while not self._closing.is_set() and (
            self.scenery.is_cuda or self.made < len(self._store[0])
        ):
            self._renew()


def _scenery(*, size: int, count: int = 600) -> Tensor:
    """Random crops of the faceless public-domain photos that scikit-image ships."""
    random, crops = np.random.default_rng(0), []
    photos = [np.atleast_3d(getattr(sample_images, name)()) for name in _SCENERY]
    for index in range(count):
        photo = photos[index % len(photos)]
        side = int(min(photo.shape[:2]) * random.uniform(0.2, 1))
        top, left = (random.integers(extent - side + 1) for extent in photo.shape[:2])
        cut = cv2.resize(photo[top : top + side, left : left + side], (size, size))
        crops.append(np.rot90(np.broadcast_to(np.atleast_3d(cut), (size, size, 3)), index // 10))
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2) / 255
