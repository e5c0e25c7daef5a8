"""Batches of (B, C, n, n) images in the frame of the range images."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from relit.shape.grid import resample
from relit.shape.range import SIDE_MM, mean_range
from relit.training.degrade import chance, coordinates, noise_field, uniform


@cache
def pixel_grid(size: int, device: torch.device) -> Tensor:
    """(size, size, 2): each pixel's x and y, as `grid_sample` takes them."""
    line = (torch.arange(size, device=device) + 0.5) * (2 / size) - 1
    return torch.stack(torch.meshgrid(line, line, indexing="xy"), -1)


def sampled(images: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def moved(images: Tensor, millimetres: Tensor) -> Tensor:
    """Move each pixel by (B, 2, n, n) x and y of face space."""
    steps = torch.stack([-millimetres[:, 0], millimetres[:, 1]], -1)
    return sampled(
        images, pixel_grid(images.shape[-1], images.device).add(steps, alpha=2 / SIDE_MM)
    )


def blurred(images: Tensor, millimetres: float) -> Tensor:
    matrix = _gaussian(images.shape[-1], millimetres, images.device)
    return matrix @ (images @ matrix.T)


def dot(vectors: Tensor, others: Tensor) -> Tensor:
    return (vectors * others).sum(1, keepdim=True)


def cropped(like: Tensor, probability: float) -> Tensor:
    """One inside the edge of a tightly cropped photo or scan."""
    (x, y), angle = coordinates(like), uniform(like, -0.08, 0.08)
    across = (x + y * angle + uniform(like, -0.08, 0.08)).abs() - uniform(like, 0.58, 0.9)
    down = (y - x * angle + uniform(like, -0.1, 0.1)).abs() - uniform(like, 0.68, 1)
    outside = torch.maximum(across, down) + 0.02 * noise_field(like, 4)
    return 1 - chance(like, probability) * (outside * 60 + 0.5).clamp(0, 1)


@cache
def mean_heights(size: int, device: torch.device) -> Tensor:
    return torch.from_numpy(resample(mean_range(), size)).to(device)[None, None]


@cache
def _gaussian(size: int, millimetres: float, device: torch.device) -> Tensor:
    places = torch.arange(size, device=device) * (SIDE_MM / size / millimetres)
    weights = (-(places - places[:, None]).square() / 2).softmax(1)
    return weights * (weights > 1e-6)  # denormal numbers slow a processor down
