"""What a poor camera in poor light does to a portrait, on batches of (B, 3, H, W) sRGB tensors."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

_GAMMA = 2.2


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


def shadow_gain(like: Tensor) -> Tensor:
    """A random cast shadow, as the (B, 3, H, W) share of linear light that it leaves."""
    x, y = coordinates(like)
    angle = uniform(like, 0, 2 * math.pi)
    slope = (x * angle.cos() + y * angle.sin()) * uniform(like, 0, 3)
    shape = slope + noise_field(like, 4) + noise_field(like, 9) * uniform(like, 0, 0.6)
    shape = shape + noise_field(like, 20) * uniform(like, 0, 0.15) + uniform(like, -0.5, 0.5)
    inside = torch.sigmoid(shape * 10 ** uniform(like, 0.5, 1.6))
    blue = torch.linspace(-1, 1, 3, device=like.device).view(1, 3, 1, 1)
    depth = 10 ** uniform(like, -1.15, -0.25) * torch.exp(blue * uniform(like, -0.1, 0.4))
    return 1 + inside * (depth - 1)


def frame_mask(like: Tensor, probability: float) -> Tensor:
    """One inside the photo's edge, which cuts through the window of a tightly cropped face."""
    x, y = coordinates(like)
    angle, tight = uniform(like, -0.25, 0.25), 0.5 + uniform(like, 0, 0.8) ** 2
    across = x * angle.cos() + y * angle.sin() + uniform(like, -0.1, 0.1)
    down = y * angle.cos() - x * angle.sin() + uniform(like, -0.1, 0.1)
    room = torch.minimum(tight - across.abs(), tight * uniform(like, 1, 1.3) - down.abs())
    return 1 - chance(like, probability) * (1 - (room * 40 + 0.5).clamp(0, 1))


def photograph(images: Tensor, widths: list[int], *, share_spoiled: float) -> Tensor:
    """Expose, sample at each of `widths` pixels in turn, add noise, compress, and enlarge again."""
    spoiled = chance(images, share_spoiled)
    light = images.clamp(0, 1) ** _GAMMA
    light = light * (1 + spoiled * chance(images, 0.6) * (shadow_gain(images) - 1))
    exposure = 10 ** (spoiled * uniform(images, -1.3, 0.2) + uniform(images, -0.2, 0.25))
    light = light * exposure * torch.exp(uniform(images, -0.15, 0.15, 3))
    coded = light ** (torch.exp(uniform(images, -0.2, 0.25)) / _GAMMA)
    grey = chance(images, 0.22)
    coded = coded.lerp(coded.mean(1, keepdim=True).expand_as(coded), grey)
    parts = zip(coded.chunk(len(widths)), grey.chunk(len(widths)), widths, strict=True)
    return torch.cat([_sense(*part) for part in parts])


def _sense(images: Tensor, grey: Tensor, width: int) -> Tensor:
    soft, sharp = resize(images, width, "bilinear"), resize(images, width)
    small = soft.lerp(sharp, uniform(soft, -0.5, 0.7))
    noise = torch.randn_like(small)
    noise = noise.lerp(noise[:, :1].expand_as(noise), grey)
    # Between noise that is even in sRGB, and noise that grows with the signal.
    spread = 10 ** uniform(small, -2.9, -1.55) * (small + 0.02).clamp(min=0) ** uniform(
        small, 0, 0.3
    )
    small = (small + noise * spread).clamp(0, 1)
    small = small.lerp(_compress(small), chance(small, 0.55))
    return resize((small.clamp(0, 1) * 255).round() / 255, images.shape[-1]).clamp(0, 1)


def _compress(images: Tensor) -> Tensor:
    """The artefacts of JPEG: quantised cosine blocks, and colour at half the resolution."""
    size = images.shape[-1]
    luma = images.mean(1, keepdim=True)
    chroma = resize(resize(images - luma, size // 2, "bilinear"), size)
    index = torch.arange(8, device=images.device)
    basis = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16) / 2
    basis[0] /= math.sqrt(2)
    blocks = functional.pad(luma, (0, -size % 8) * 2, mode="replicate")
    count = blocks.shape[-1] // 8
    blocks = blocks.view(-1, count, 8, count, 8).transpose(2, 3)
    step = (11 + 7 * (index + index[:, None])) / 255 * uniform(images, 0.05, 0.5)[..., None]
    blocks = basis.T @ ((basis @ blocks @ basis.T / step).round() * step) @ basis
    return blocks.transpose(2, 3).reshape(-1, 1, 8 * count, 8 * count)[..., :size, :size] + chroma
