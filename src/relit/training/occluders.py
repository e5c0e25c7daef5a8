"""The outlines of things that cast shadows, as about the distance inside them."""

import math

import torch
from torch import Tensor

from relit.training.degrade import chance, coordinates, noise_field, uniform


def outlines(like: Tensor) -> Tensor:
    """(B, 1, H, W): one or two random things, in units of half the image's side."""
    first, second = _one(like), _one(like)
    both = torch.maximum(first, second - 9 * chance(like, 0.8))
    rough = noise_field(like, 8) * 0.06 + noise_field(like, 22) * uniform(like, 0, 0.025)
    return both * (1 - 2 * chance(like, 0.1)) + rough * uniform(like, 0, 1) * chance(like, 0.45)


def _one(like: Tensor) -> Tensor:
    x, y = coordinates(like)
    kinds = _wall, _polygon, _polygon, _hand, _sticks, _slats, _blobs, _leaves
    parts = []
    for kind, part in zip(kinds, like.tensor_split(len(kinds)), strict=True):
        angle = uniform(part, 0, 2 * math.pi)
        moved = x + uniform(part, -0.4, 0.4), y + uniform(part, -0.45, 0.4)
        parts.append(kind(*_turned(*moved, angle)))
    return torch.cat(parts)[torch.rand(len(like), device=like.device).argsort()]


def _turned(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cosine, sine = angle.cos(), angle.sin()
    return x * cosine + y * sine, y * cosine - x * sine


def _wall(x: Tensor, y: Tensor) -> Tensor:
    return x + uniform(x, -1, 1) * chance(x, 0.5) * y**2


def _polygon(x: Tensor, y: Tensor) -> Tensor:
    """Four sides, of which some may lie far away and leave a corner or a bar."""
    square = torch.arange(4, device=x.device).view(1, 4, 1, 1) * (math.pi / 2)
    angles = square + uniform(x, -0.7, 0.7, 4) * chance(x, 0.6)
    reach = uniform(x, 0.04, 0.4, 4) + 2 * (uniform(x, 0, 1, 4) < 0.3)
    return (reach - x * angles.cos() - y * angles.sin()).amin(1, keepdim=True)


def _rods(x: Tensor, y: Tensor, length: Tensor, radius: Tensor) -> Tensor:
    """Round-ended rods, one a channel, from the origin along x."""
    return (radius - torch.hypot(x - x.clamp(min=0).minimum(length), y)).amax(1, keepdim=True)


def _hand(x: Tensor, y: Tensor) -> Tensor:
    size = uniform(x, 0.55, 1.15)
    x, y = x / size + 0.15, y / size
    fan = torch.linspace(-1, 1, 5, device=x.device).view(1, 5, 1, 1)
    angles = fan * uniform(x, 0, 0.7) + uniform(x, -0.1, 0.1, 5)
    lengths = (0.8 - 0.3 * fan**2) * uniform(x, 0.5, 1.15, 5)
    fingers = _rods(*_turned(x, y - 0.2 * fan, angles), lengths, uniform(x, 0.045, 0.085))
    palm = _rods(-x, y, uniform(x, 0.1, 2), uniform(x, 0.2, 0.3))
    return torch.maximum(fingers, palm) * size


def _sticks(x: Tensor, y: Tensor) -> Tensor:
    x, y = _turned(x + uniform(x, -0.3, 0.3, 3), y + uniform(x, -0.3, 0.3, 3), uniform(x, -1, 1, 3))
    y = y + uniform(x, -0.4, 0.4, 3) * x**2
    return _rods(x + 0.4, y, uniform(x, 0.2, 2.5, 3), uniform(x, -0.04, 0.13, 3))


def _slats(x: Tensor, y: Tensor) -> Tensor:
    """Blinds, or a fence where they cross."""
    pitch, width = uniform(x, 7, 36), uniform(x, -0.7, 0.6)
    crossing = torch.cos(x * pitch) - 3 * chance(x, 0.7)
    return (torch.maximum(torch.cos(y * pitch), crossing) + width) / pitch


def _blobs(x: Tensor, _: Tensor) -> Tensor:
    return (noise_field(x, 5) + uniform(x, -0.9, 0.7)) / 4


def _leaves(x: Tensor, y: Tensor) -> Tensor:
    return (noise_field(x, 13) + 4 * _blobs(x, y) + uniform(x, -0.5, 0.7)) / 11
