"""Examples on the training device, and the augmentation of section 4.4.1."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from relit.shape.grid import resample
from relit.shape.range import range_mask
from relit.training.depth.examples import Examples
from relit.training.depth.spoiling import spoil_photos

_CHUNK = 100


@dataclass(frozen=True)
class Batch:
    """`photos` (B, 4, n, n), `reliefs` (B, 1, n, n), their `mask` and the (B,) `people`."""

    photos: Tensor
    reliefs: Tensor
    mask: Tensor
    people: Tensor

    def mean(self, errors: Tensor) -> Tensor:
        """The mean of (B, C, n, n) values over the face."""
        return (errors * self.mask).mean() / self.mask.mean()


def augment(batch: Batch, shift: int) -> Batch:
    """Mirror half of the pairs, and move all by up to `shift` pixels each way."""
    size, (left, top) = batch.photos.shape[-1], torch.randint(2 * shift + 1, (2,)).tolist()

    def changed(images: Tensor) -> Tensor:
        half = len(images) // 2
        images = torch.cat([images[:half].flip(3), images[half:]])
        return functional.pad(images, (shift,) * 4)[..., top : top + size, left : left + size]

    return Batch(changed(batch.photos), changed(batch.reliefs), changed(batch.mask), batch.people)


class Feed:
    """Holds examples at the size that one network takes."""

    def __init__(self, examples: Examples, size: int, device: torch.device) -> None:
        def stored(images: np.ndarray) -> Tensor:
            return torch.from_numpy(images).to(device)

        self.person_count = examples.person_count
        self.digest = zlib.crc32(examples.shapes.data, zlib.crc32(examples.reliefs.data))
        self._photos = stored(np.stack([resample(each, size) for each in examples.photos]))
        reliefs = [resample(each.astype(np.float32), size) for each in examples.reliefs]
        self._reliefs = stored(np.stack(reliefs))[:, None]
        self._mask = stored(resample(range_mask().astype(np.float32), size))
        self._shapes, self._people = stored(examples.shapes), stored(examples.people)

    def draw(self, count: int, shift: int) -> Batch:
        batch = augment(self._random(count), shift)
        photos = spoil_photos(batch.photos).contiguous(memory_format=torch.channels_last)
        return replace(batch, photos=photos)

    def in_order(self, most: int) -> Iterator[Batch]:
        """The first photo of each shape, then the others, unchanged: `most` in all."""
        is_later = torch.diff(self._shapes, prepend=self._shapes[:1] - 1) == 0
        return map(self._at, is_later.int().argsort(stable=True)[:most].split(_CHUNK))

    def _random(self, count: int) -> Batch:
        return self._at(torch.randint(len(self._photos), (count,), device=self._photos.device))

    def _at(self, chosen: Tensor) -> Batch:
        shapes = self._shapes[chosen]
        photos, reliefs = self._photos[chosen].permute(0, 3, 1, 2) / 255, self._reliefs[shapes]
        return Batch(photos, reliefs, self._mask.expand_as(reliefs), self._people[shapes])
