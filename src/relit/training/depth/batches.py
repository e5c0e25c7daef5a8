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
from relit.training import degrade
from relit.training.depth.examples import Examples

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


def spoil_photos(photos: Tensor) -> Tensor:
    """Give every sixth photo a poor camera's shadows, blur and noise, and the rest its tone."""
    size, colour = photos.shape[-1], photos[:, :3].contiguous()
    colour = (colour + 1e-4) ** torch.exp(degrade.uniform(colour, -0.3, 0.3))
    colour = colour.lerp(colour.mean(1, keepdim=True), degrade.chance(colour, 0.25))
    colour[::6] = degrade.photograph(colour[::6], [size, size // 2], share_spoiled=0.5)
    return torch.cat([colour, photos[:, 3:]], 1)


def spoil_reliefs(batch: Batch) -> Tensor:
    """What scanners and the template's fit do to a relief: blur, bends, tilt and noise."""
    reliefs, size = batch.reliefs, batch.reliefs.shape[-1]
    soft = degrade.resize(degrade.resize(reliefs, size // 3, "bilinear"), size)
    x, y = degrade.coordinates(reliefs)
    tilt = sum(degrade.uniform(reliefs, -1, 1) * each for each in (x, y, 1))
    bends = degrade.noise_field(reliefs, 4) + degrade.noise_field(reliefs, 20) * 0.3
    errors = (tilt + bends) * degrade.uniform(reliefs, 0, 1)
    return (reliefs.lerp(soft, degrade.uniform(reliefs, 0, 1)) + errors) * batch.mask


class Feed:
    """Holds examples at the size that one network takes."""

    def __init__(self, examples: Examples, size: int, device: torch.device) -> None:
        def stored(images: np.ndarray) -> Tensor:
            return torch.from_numpy(images).to(device)

        self.person_count = examples.person_count
        self.digest = zlib.crc32(examples.shapes.data, zlib.crc32(examples.reliefs.data))
        self._photos = stored(np.stack([resample(each, size) for each in examples.photos]))
        reliefs = [resample(each.astype(np.float32), size) for each in examples.reliefs]
        self.reliefs = stored(np.stack(reliefs))[:, None]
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
        photos, reliefs = self._photos[chosen].permute(0, 3, 1, 2) / 255, self.reliefs[shapes]
        return Batch(photos, reliefs, self._mask.expand_as(reliefs), self._people[shapes])
