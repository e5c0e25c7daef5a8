"""Random numbers, fields, backgrounds and frames for batches of (B, C, H, W) tensors."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """A random number for each image, shaped to broadcast over it."""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def chance(like: Tensor, probability: float) -> Tensor:
    return (uniform(like, 0, 1) < probability).float()


def noise_field(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    coarse = torch.randn(len(like), channels, cells, cells, device=like.device)
    return resize(coarse, like.shape[-1])


def resize(images: Tensor, size: int, mode: str = "bicubic") -> Tensor:
    """Resize as two matrix products, several times faster than `interpolate` on a CPU."""
    matrix = _resizing(images.shape[-1], size, mode, images.device)
    return matrix @ (images @ matrix.T)


@cache
def _resizing(before: int, after: int, mode: str, device: torch.device) -> Tensor:
    pixels = torch.eye(before, device=device)[None, None]
    shrinking = mode == "bilinear"
    return functional.interpolate(pixels, (after, before), mode=mode, antialias=shrinking)[0, 0]


def coordinates(like: Tensor) -> tuple[Tensor, Tensor]:
    """x and y from -1 to 1, shaped to broadcast over a batch."""
    line = torch.linspace(-1, 1, like.shape[-1], device=like.device)
    return line.view(1, 1, 1, -1), line.view(1, 1, -1, 1)


def backgrounds(like: Tensor, scenery: Tensor) -> Tensor:
    """Plain, black, blotchy or photographed; `scenery` is (S, 3, H, W)."""
    plain = (uniform(like, 0, 1) + uniform(like, -0.1, 0.1, 3)).expand_as(like[:, :3])
    blotches = torch.tanh(noise_field(like, 6) * 6) * uniform(like, -0.3, 0.3, 3)
    busy = plain + blotches + noise_field(like, 24, 3) * uniform(like, 0, 0.12)
    busy = busy + torch.randn_like(busy) * uniform(like, 0, 0.5) * chance(like, 0.15)
    picked = scenery[torch.randint(len(scenery), (len(like),), device=like.device)]
    photographed = resize(picked, like.shape[-1]) * uniform(like, 0.6, 1.2, 3)
    mixed = plain.lerp(busy.lerp(photographed, chance(like, 0.5)), chance(like, 0.55))
    return (mixed * chance(like, 0.8)).clamp(0, 1)


def frame_mask(like: Tensor, probability: float) -> Tensor:
    """One inside the photo's edge, which cuts through the window of a tightly cropped face."""
    x, y = coordinates(like)
    angle, tight = uniform(like, -0.25, 0.25), 0.5 + uniform(like, 0, 0.8) ** 2
    across = x * angle.cos() + y * angle.sin() + uniform(like, -0.1, 0.1)
    down = y * angle.cos() - x * angle.sin() + uniform(like, -0.1, 0.1)
    room = torch.minimum(tight - across.abs(), tight * uniform(like, 1, 1.3) - down.abs())
    return 1 - chance(like, probability) * (1 - (room * 40 + 0.5).clamp(0, 1))
