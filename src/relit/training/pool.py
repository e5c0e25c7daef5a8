"""Examples on the training device, which worker processes keep renewing."""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from queue import Queue

import cv2
import numpy as np
import torch
from numpy.random import Generator
from skimage import data as sample_images
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from relit.arrays import Array, floats
from relit.training.covers import covered
from relit.training.portraits import SIZE, Studio

_SCENERY = ("brick", "cat", "coffee", "coins", "grass", "gravel", "moon", "page", "rocket", "text")
_CHUNK, _MOST_WAITING = 16, 32
Maker = Callable[[Generator], tuple[Array, ...]]


@dataclass(frozen=True)
class Batch:
    """`lit` and `even` (B, 3, H, W) over black, `alpha` (B, 1, H, W), `landmarks` (B, N, 2) from
    -1 to 1 across the image, and (B, N) how `hidden` each of those is by a cover."""

    lit: Tensor
    even: Tensor
    alpha: Tensor
    landmarks: Tensor
    hidden: Tensor

    def seen_through(self, windows: Tensor, size: int) -> Batch:
        """Resample by (B, 2, 3) maps from the new images' coordinates to these images'."""
        grid = functional.affine_grid(windows, [len(windows), 1, size, size], align_corners=False)
        layers = torch.cat([self.lit, self.even, self.alpha], 1)
        lit, even, alpha = functional.grid_sample(layers, grid, align_corners=False).split(3, 1)
        inverse = torch.linalg.inv_ex(windows[:, :, :2]).inverse
        landmarks = (self.landmarks - windows[:, None, :, 2]) @ inverse.transpose(1, 2)
        return Batch(lit, even, alpha, landmarks, self.hidden)


class _Stream(IterableDataset):
    def __init__(self, make: Maker, seed: int) -> None:
        self.make, self.seed = make, seed

    def __iter__(self) -> Iterator[list[Array]]:
        worker = get_worker_info()
        os.nice(2)  # the process that feeds the GPU must never wait for a core
        random = np.random.default_rng([self.seed, worker.id if worker else 0])
        while True:
            chunk = [self.make(random) for _ in range(_CHUNK)]
            yield [np.stack(part) for part in zip(*chunk, strict=True)]


class Store:
    """Making an example takes far longer than learning from it, so each is used many times.

    There is a worker for each of PyTorch's threads but one, which `OMP_NUM_THREADS` sets.
    """

    def __init__(self, make: Maker, device: torch.device, *, capacity: int, seed: int) -> None:
        cv2.setNumThreads(0)
        random, self.device = np.random.default_rng(seed), device
        first, *_ = [make(random) for _ in range(_CHUNK)]  # compiles the loops once for all workers
        workers = max(torch.get_num_threads() - 1, 1)
        # Arrays travel by pipe. Tensors would need shared memory, of which containers have little.
        self._chunks = iter(
            DataLoader(_Stream(make, seed), None, num_workers=workers, collate_fn=list)
        )
        self._capacity, self.made = capacity + -capacity % _CHUNK, 0
        self._parts = [
            torch.empty(self._capacity, *x.shape, dtype=x.dtype, device=device)
            for x in map(torch.tensor, first)
        ]
        self._fresh: Queue[list[Array]] = Queue(_MOST_WAITING)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_fetching, daemon=True)
        self._thread.start()

    def draw(self, count: int) -> list[Tensor]:
        """Each of the arrays that `make` gives, for `count` random examples."""
        # On a CPU, a full store leaves the cores to the learning.
        while self.made < min(count, self._capacity) or (
            not self._fresh.empty() and (self.device.type != "cpu" or self.made < self._capacity)
        ):
            start = self.made % self._capacity
            for stored, fresh in zip(self._parts, self._fresh.get(), strict=True):
                stored[start : start + _CHUNK].copy_(torch.from_numpy(fresh), non_blocking=True)
            self.made += _CHUNK
        chosen = torch.randint(min(self.made, self._capacity), (count,), device=self.device)
        return [part[chosen] for part in self._parts]

    def close(self) -> None:
        self._closing.set()
        self._fresh.get()
        self._thread.join()

    def _keep_fetching(self) -> None:
        for chunk in self._chunks:
            self._fresh.put(chunk)
            if self._closing.is_set():
                return


class Pool:
    """A `Store` of whole portraits, of which a share is drawn with something over the face."""

    def __init__(
        self,
        studio: Studio,
        device: torch.device,
        *,
        size: int,
        capacity: int,
        photo_share: float,
        seed: int,
        share_covered: float = 0,
    ) -> None:
        make = partial(_portrait, studio, size, photo_share, share_covered)
        self._store = Store(make, device, capacity=capacity, seed=seed)
        self.scenery = scenery(size=min(size, 128)).to(device)

    def draw(self, count: int) -> Batch:
        layers, landmarks, hidden = self._store.draw(count)
        lit, even, alpha = (layers.permute(0, 3, 1, 2) / 255).split(3, 1)
        return Batch(lit, even, alpha, landmarks, hidden)

    def close(self) -> None:
        self._store.close()


def _portrait(
    studio: Studio, size: int, photo_share: float, share_covered: float, random: Generator
) -> tuple[Array, ...]:
    one = studio.portrait(random, photo_share=photo_share)
    hidden = np.zeros(len(one.landmarks), np.float32)
    if random.random() < share_covered:
        one, hidden = covered(one, random)
    full = one.lit, one.even, one.alpha
    layers = np.dstack([cv2.resize(x, (size, size), interpolation=cv2.INTER_AREA) for x in full])
    return layers, floats((one.landmarks + 0.5) / SIZE * 2 - 1), hidden


def scenery(*, size: int, count: int = 600) -> Tensor:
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
